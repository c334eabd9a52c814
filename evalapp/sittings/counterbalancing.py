"""Counterbalancing: the orders and subsets that successive sittings are given."""

from math import gcd
from random import Random


def williams(size: int, turn: int, seed: str) -> list[int]:
    """Row `turn` of a Williams design.

    Every `size` turns put each index once in each place. Over a whole design (twice as many turns
    if `size` is odd) each index also follows each other equally often. The next design relabels
    the indices, so a large study does not go through the same few orders.
    """
    design, row = divmod(turn, size * (1 + size % 2))
    zigzag = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(size)]
    labels = Random(f"{seed}/{design}").sample(range(size), size)
    order = [labels[(row + step) % size] for step in zigzag]
    return order if row < size else order[::-1]


def deal(size: int, count: int, turn: int, seed: str) -> dict[int, int]:
    """`count` of `size` indices, each with the number of earlier turns that were dealt it.

    No index is ever more than one deal ahead of another. The pack is shuffled again whenever a
    turn ends on its last card, so that indices do not always go together.
    """
    pack = Random(f"{seed}/{turn // (size // gcd(size, count))}").sample(range(size), size)
    cards = range(turn * count, (turn + 1) * count)
    return dict(sorted((pack[card % size], card // size) for card in cards))
