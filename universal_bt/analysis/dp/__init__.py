"""Online dynamic programming, after Rahmanian and Warmuth (2017): learn a program's solutions from trial to trial."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
