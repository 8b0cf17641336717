"""Figures. Each function draws on the caller's axes, or on new ones, and returns them."""

import lazy_loader

# Maps need no JAX, and models need no shapely.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
