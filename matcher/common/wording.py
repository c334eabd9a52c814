"""Counts and lists of names, as messages and pages give them."""

from collections.abc import Collection
from itertools import islice

PLURALS = {"stimulus": "stimuli"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else PLURALS.get(noun, noun + 's')}"


def listed(names: Collection[str], longest: int = 40, most: int = 12) -> str:
    """Names for a message, which stays short however many and long they are."""
    shown = [n if len(n) <= longest else f"{n[: longest - 1]}…" for n in islice(names, most)]
    return ", ".join(shown) + f" and {len(names) - most:,} more" * (len(names) > most)
