"""Where templates/, static/ and stimuli/ are: in an installed package, or beside a checkout's."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
