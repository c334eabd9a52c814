from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matcher.search.choosing import NoChoice, disagreement, ladder


@given(
    st.lists(st.integers(0, 40).map(lambda n: n * 0.03), min_size=1, max_size=10), st.integers(2, 5)
)
def test_a_ladder_has_the_widest_steps_that_trying_every_choice_finds(errors, rungs):
    choices = combinations(sorted(error for error in errors if error <= 1), rungs)
    widest = max((np.diff(choice).min() for choice in choices), default=0)
    if widest < 0.05:
        with pytest.raises(NoChoice, match="no ladder"):
            ladder(errors, rungs, 0.05)
    else:
        chosen = [errors[i] for i in ladder(errors, rungs, 0.05)]
        assert len(chosen) == rungs
        assert np.diff(chosen).min() == pytest.approx(widest)
        assert chosen[0] == min(errors)


def test_disagreement_finds_an_opposed_chain_among_sounds_that_agree():
    agreed = list(np.linspace(0, 1, 30))
    first, second = [*agreed, 0.1, 0.3, 0.5, 0.7, 0.9], [*agreed, 0.9, 0.7, 0.5, 0.3, 0.1]
    assert disagreement(first, second, 5) == [30, 31, 32, 33, 34]
    with pytest.raises(NoChoice, match="mostly agree"):
        disagreement(agreed, agreed, 5)
