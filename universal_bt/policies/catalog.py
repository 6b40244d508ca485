"""Every policy that has a name on the command line."""

import importlib
import pkgutil
from pathlib import Path

from .protocol import Policy


def catalog() -> dict[str, type[Policy]]:
    """Policy classes by `key`: the package's own, and any other subclass of `Policy` that has been imported."""
    importlib.import_module("..analysis.basket", __package__)  # It lives with the dynamic programs that it runs on.
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    found, unvisited = {}, Policy.__subclasses__()
    while unvisited:
        policy = unvisited.pop()
        unvisited += policy.__subclasses__()
        if vars(policy).get("key"):
            found[policy.key] = policy
    return dict(sorted(found.items()))
