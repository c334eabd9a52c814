"""The console's views. Importing a module adds its routes to the blueprint."""

from evalapp.console.pages import (
    accounts,
    builder,
    managing,
    metrics,
    results,
    sets,
    sittings,
    studies,
)

__all__ = ["accounts", "builder", "managing", "metrics", "results", "sets", "sittings", "studies"]
