"""From an experiment's name and options to its comparisons, checked before anything runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from matcher.common.errors import SettingError, suggest
from matcher.experiments import peaks, sounds
from matcher.experiments.comparison import Comparison, Contender
from matcher.experiments.options import Options
from matcher.search.algorithms import ALGORITHMS, check_algorithm

ON_FUNCTIONS: dict[str, Callable[[], list[Comparison]]] = {
    "multimodal": peaks.multimodal,
    "multimodal-n": peaks.multimodal_n,
    "langermann": peaks.langermann,
    "mtq": peaks.mtq,
    "mtq2": peaks.mtq2,
    "himmelblau": peaks.himmelblau,
    "waves": peaks.waves,
    "sine": peaks.sine,
}
ON_SOUNDS = {"contrived": sounds.contrived, "tones": sounds.tones, "recordings": sounds.recordings}


def plan(name: str, options: Options) -> list[Comparison]:
    comparisons = ON_FUNCTIONS[name]() if name in ON_FUNCTIONS else ON_SOUNDS[name](options)
    if options.algorithms:
        comparisons = _with_own_rows(comparisons, [_contender(each) for each in options.algorithms])
    elif options.all_rows:
        comparisons = [replace(each, contenders=each.all_rows) for each in comparisons]
    known = {key for each in comparisons for row in each.contenders for key in _settings_of(row)}
    for key in options.settings.keys() - known:
        hint = suggest(key, sorted(known))
        raise SettingError(f"no algorithm in this experiment has a setting {key!r}; {hint}")
    comparisons = [_with_settings(each, options) for each in comparisons]
    for comparison in comparisons:
        for contender in comparison.contenders:
            comparison.problems[0].check(contender)
            if options.stimuli and contender.settings.get("generations"):
                raise SettingError(
                    f"stimuli need one budget for all, but {contender.label} sets its generations"
                )
    return comparisons


def _contender(choice: str | tuple[str, dict]) -> Contender:
    name, settings = (choice, {}) if isinstance(choice, str) else choice
    return Contender(check_algorithm(name), settings)


def _with_own_rows(comparisons: Sequence[Comparison], rows: list[Contender]) -> list[Comparison]:
    """One table for each function or model, no longer any of the thesis's."""
    firsts: dict[str, Comparison] = {}
    for each in comparisons:
        firsts.setdefault(each.problems[0].name, replace(each, contenders=rows, source=""))
    return list(firsts.values())


def _settings_of(contender: Contender) -> set[str]:
    return set(ALGORITHMS[contender.algorithm].settings.model_fields)


def _with_settings(comparison: Comparison, options: Options) -> Comparison:
    """Shared settings and budgets overrule the thesis's rows, but not the user's own."""
    rows = {}
    for row in comparison.contenders:
        shared = {key: value for key, value in options.settings.items() if key in _settings_of(row)}
        if options.algorithms:
            settings = shared | dict(row.settings)
        else:
            overruled = {"generations"} if options.evaluations else set()
            settings = {k: v for k, v in row.settings.items() if k not in overruled} | shared
        row = Contender(row.algorithm, settings)
        rows[row.label] = row
    return replace(comparison, contenders=list(rows.values()))
