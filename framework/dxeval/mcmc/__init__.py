"""Sample a log density. Nothing here imports JAX until a sampler runs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
