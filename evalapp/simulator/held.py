"""Hearing by a metric whose values a study holds. Needs an app context.

The values come from the data folder. A server that sent them would tell anyone which sound is
which.
"""

from functools import cache
from urllib.parse import urlsplit

from evalapp.errors import EvalappError
from evalapp.simulator.hearing import PLAIN_DIFFERENCE, HeldHearing, sound_key
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Study
from evalapp.studies import catalogue, links, metrics
from evalapp.studies.contents import flat
from matcher import METRICS
from matcher.common.errors import one_of

Values = dict[tuple[str | None, str], float]  # by the files of a target and a stimulus


def held_hearing(link: str, name: str) -> HeldHearing:
    """By the metric of this name in the study of this link."""
    study, *_ = links.follow(urlsplit(link.strip()).path.rstrip("/").rpartition("/")[2])
    if study is None:
        raise EvalappError(
            f"{name!r} is not a built-in metric, and the study of that link is not in the data "
            f"folder {data_folder().root}; name its folder with --data"
        )
    held = _held(study)
    values = held[one_of("metric", name, [*held, *METRICS])]
    least, most = min(values.values()), max(values.values())
    if least < 0:  # a score, not a distance: the target must still be closer than any stimulus
        zero = least - PLAIN_DIFFERENCE * (most - least)
        values = {files: value - zero for files, value in values.items()}
    key = cache(lambda file: file and sound_key((data_folder().sounds / file).read_bytes()))
    return HeldHearing({(key(target), key(file)): x for (target, file), x in values.items()})


def _held(study: Study) -> dict[str, Values]:
    """The study's metrics, all turned so that smaller is closer."""
    held: dict[str, Values] = {}
    directions = metrics.directions(study)
    added = {name: flat(metric["values"]) for name, metric in study.added_metrics.items()}
    for part, manifest in catalogue.contents(study).materials.parts.items():
        for trial in manifest.trials:
            for stimulus in trial.stimuli:
                spot = part, trial.name, stimulus.name
                later = {name: values[spot] for name, values in added.items() if spot in values}
                for name, value in (stimulus.metrics | later).items():
                    sign = -1 if directions.get(name) == "larger" else 1
                    held.setdefault(name, {})[trial.target, stimulus.file] = sign * value
    return held
