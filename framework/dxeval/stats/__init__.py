"""Statistics that several methods share. All work on batches, and no member affects another."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
