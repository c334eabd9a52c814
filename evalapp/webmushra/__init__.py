"""Turning a webMUSHRA config and its sounds into a study."""

from evalapp.webmushra.importing import Imported, import_webmushra

__all__ = ["Imported", "import_webmushra"]
