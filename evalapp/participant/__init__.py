"""The pages and endpoints that a participant meets. All are under a study's link."""

from evalapp.participant import entry, leaving, pages, prose
from evalapp.participant.visit import blueprint, locale

__all__ = ["blueprint", "entry", "leaving", "locale", "pages", "prose"]
