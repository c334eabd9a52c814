"""The experiments by name, and the options that each takes. Light enough for `--help`."""

from typing import NamedTuple

_SEARCH = frozenset({"algorithms", "settings", "runs", "evaluations", "seed"})
_FUNCTION = _SEARCH | {"all_rows"}
_MATCHING = _SEARCH | {"models", "frames", "window", "stimuli"}


class Experiment(NamedTuple):
    summary: str
    options: frozenset[str] = _FUNCTION
    runs: int = 30


EXPERIMENTS = {
    "multimodal": Experiment("25 peaks of falling height"),
    "multimodal-n": Experiment("The multimodal function in 3 to 10 dimensions", _SEARCH),
    "langermann": Experiment("One highest peak in a rugged landscape"),
    "mtq": Experiment("A narrow high peak beside a broad low one"),
    "mtq2": Experiment("MTQ with a higher broad peak"),
    "himmelblau": Experiment("Four equal peaks"),
    "waves": Experiment("Ten uneven peaks"),
    "sine": Experiment("Equal peaks in 2 to 6 dimensions", _SEARCH),
    "contrived": Experiment("Recovering random patches of each model", _MATCHING | {"all_rows"}),
    "tones": Experiment("Matching three additive-subtractive tones", _MATCHING, 5),
    "recordings": Experiment("Matching your own sounds", _MATCHING | {"sounds", "fundamental"}, 5),
    "landscapes": Experiment("How four error measures see one FM element", frozenset({"window"})),
}
