from collections import Counter
from itertools import pairwise, permutations

from hypothesis import given
from hypothesis import strategies as st

from evalapp.sittings.counterbalancing import deal, williams


@given(st.integers(1, 12), st.integers(0, 3), st.text(max_size=5))
def test_a_williams_design_balances_places_and_neighbours(size, design, seed):
    turns = size * (1 + size % 2)
    rows = [williams(size, design * turns + turn, seed) for turn in range(turns)]

    for place in zip(*rows[:size], strict=True):
        assert sorted(place) == list(range(size))
    neighbours = Counter(pair for row in rows for pair in pairwise(row))
    assert neighbours == dict.fromkeys(permutations(range(size), 2), turns // size)


def test_later_designs_use_other_orders():
    assert len({tuple(williams(6, turn, "seed")) for turn in range(60)}) > 40


@given(st.integers(1, 40), st.data())
def test_subsets_stay_even_after_every_sitting(size, data):
    count = data.draw(st.integers(1, size))
    dealt = Counter(dict.fromkeys(range(size), 0))
    for turn in range(50):
        hand = deal(size, count, turn, "seed")
        assert len(hand) == count
        assert hand == {index: dealt[index] for index in hand}
        dealt.update(hand.keys())
        assert max(dealt.values()) - min(dealt.values()) <= 1
