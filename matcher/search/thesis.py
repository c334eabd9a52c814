"""The populations and decompositions that Mitchell (2010, chapter 7) gives each FM model.

Offspring (seven a parent), clusters (one for five parents) and generations follow from the
algorithms' own defaults. Models past the thesis's take the settings of the nearest one in it.
"""

from typing import Any

from matcher.synth.models import Model

# The thesis gives none. Longer steps skip over FM's narrow basins, and shorter ones miss them.
FIRST_STEP = 0.07
# A subpopulation that holds one parameter can afford to scan the whole of its range.
SCANNING_STEP = 0.3

# For one, two and three elements: the parents in each subpopulation, and the subpopulations.
_STATIC_CCES = ((50, 4), (25, 8), (17, 12))
_DYNAMIC_CCES = ((20, 12), (10, 24), (6, 36))
_CCCES_PARENTS = (50, 50, 30)


def defaults(algorithm: str, model: Model | str) -> dict[str, Any]:
    """Settings for `matcher.evolution.optimise`; none for an algorithm that needs none."""
    if isinstance(model, str):
        model = Model.parse(model)
    size = min(model.elements, 3) - 1
    match algorithm:
        case "es" | "fces" | "ces":
            return {"parents": 200, "step": FIRST_STEP}
        case "mses":
            return {"step": FIRST_STEP}
        case "cces1" | "cces2":
            parents, groups = (_STATIC_CCES if model.kind == "static" else _DYNAMIC_CCES)[size]
            sizes = {"parents": parents, "groups": groups}
            if groups < model.dimensions:
                return sizes | {"step": FIRST_STEP}
            # Undamped, a lone parameter's step shrinks before the other parameters have settled.
            return sizes | {"step": SCANNING_STEP, "damping": groups}
        case "cces-mu":  # only run on test functions, with two subpopulations (section 5.4.3)
            return {"parents": 12, "groups": _by_element(model, most=2), "step": FIRST_STEP}
        case "ccces":
            parents = _CCCES_PARENTS[size]
            return {"parents": parents, "groups": _by_element(model, most=3), "step": FIRST_STEP}
    return {}


def _by_element(model: Model, most: int) -> list[list[int]]:
    """Whole elements dealt into at most so many groups, or else a lone element's two parts."""
    if model.elements == 1 and model.natural:
        return [list(range(2 * model.width)), list(range(2 * model.width, model.dimensions))]
    if model.elements == 1:
        return [[int(i) for i in oscillator] for oscillator in model.oscillators()]
    width, count = 2 * model.width, min(model.elements, most)
    return [[i for i in range(model.dimensions) if i // width % count == g] for g in range(count)]
