from .common.errors import MatcherError, SettingError
from .evolution import OPTIMISERS, optimise
from .experiments.run import run_experiment
from .search.algorithms import ALGORITHMS
from .search.matching import find_matches, prepare_target
from .sets.batch.recipe import Recipe, read_recipe
from .sets.batch.running import match, run_batch
from .sets.examples import example_sounds
from .sets.importing.making import import_sounds, import_trials, plan_import
from .sets.importing.plan import SourceSound, SourceTrial
from .sets.manifest import read_manifest
from .sets.trials import read_patch, render_file
from .sound.audio import as_mono, read_sound, write_sound
from .sound.loudness import loudness
from .sound.metrics import METRICS, Metric, compare, find_metric, measure
from .sound.spectra import relative_spectral_error
from .synth.exports import export_patch
from .synth.models import Model
from .synth.patch import Patch
from .synth.playing import play
from .synth.rendering import random_patch, render

__all__ = [
    "ALGORITHMS",
    "METRICS",
    "OPTIMISERS",
    "MatcherError",
    "Metric",
    "Model",
    "Patch",
    "Recipe",
    "SettingError",
    "SourceSound",
    "SourceTrial",
    "as_mono",
    "compare",
    "example_sounds",
    "export_patch",
    "find_matches",
    "find_metric",
    "import_sounds",
    "import_trials",
    "loudness",
    "match",
    "measure",
    "optimise",
    "plan_import",
    "play",
    "prepare_target",
    "random_patch",
    "read_manifest",
    "read_patch",
    "read_recipe",
    "read_sound",
    "relative_spectral_error",
    "render",
    "render_file",
    "run_batch",
    "run_experiment",
    "write_sound",
]
