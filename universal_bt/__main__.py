"""`python -m universal_bt` is the universal-bt command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
