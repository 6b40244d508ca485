"""The command's subcommands, and how it ends."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence

import typer

from ..errors import UniversalBTError
from .output import warn

app = typer.Typer(
    help="Online portfolio selection, net of commission.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _root() -> None:
    """Online portfolio selection, net of commission."""


for _name in ("backtest", "tune", "orders", "analyze", "data", "strategies"):
    if importlib.util.find_spec(f"{__package__}.{_name}"):
        _command = getattr(importlib.import_module(f"{__package__}.{_name}"), _name)
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command(_name)(_command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. Bad input is one message on stderr."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        app(words, prog_name="universal-bt", obj=words)
    except UniversalBTError as error:
        warn(f"Error: {error}")
        return 1
    except SystemExit as end:
        return int(end.code or 0)
    return 0
