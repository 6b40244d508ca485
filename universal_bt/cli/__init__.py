"""The universal-bt command: argument parsing and printing.

`--help` loads no numpy, pandas or numba, so these modules import the rest of the package inside their functions.
"""

from .app import main

__all__ = ["main"]
