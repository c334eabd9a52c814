"""Finding the pictures and example sounds in a text."""

import pytest

from evalapp.studies.media import included


@pytest.mark.parametrize(
    ("written", "path"),
    [
        ("fm.png", "fm.png"),
        (" fm.png ", "fm.png"),
        ('fm.png "As in fig.png"', "fm.png"),
        ("my%20pairs.png", "my pairs.png"),
        ("<my pairs.png>", "my pairs.png"),
        ("my pairs.png", "my pairs.png"),
        ("Screenshot (3).PNG", "Screenshot (3).PNG"),
        ("Tom's notes/at 10.15.02.wav", "Tom's notes/at 10.15.02.wav"),
    ],
)
def test_a_path_is_found_as_people_type_it(written, path):
    text = f"See ![Three pairs]({written}) (or this.one), and ![A bell](big bell.wav)."
    assert included(text) == ((path, "Three pairs"), ("big bell.wav", "A bell"))
