"""The production server, and what every response shares.

`serve` is imported on first use, since it needs the app, which needs the rest of this package.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
