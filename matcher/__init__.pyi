from .commands import Commands
from .errors import MatcherError, SettingError, SoundError, suggest
from .evolution import OPTIMISERS, optimise
from .experiments.run import run_experiment
from .files import distinct, safe_name, whole_file, whole_folder
from .progress import Progress, progress_bar
from .search.algorithms import ALGORITHMS
from .search.matching import find_matches
from .sets.archive import Limits, unpack_zip
from .sets.audition import write_audition
from .sets.batch import match, run_batch
from .sets.examples import example_sounds
from .sets.importing import import_sounds, import_trials
from .sets.manifest import (
    Failure,
    Manifest,
    Selection,
    Stimulus,
    Trial,
    read_manifest,
    write_manifest,
)
from .sets.recipe import Recipe, read_recipe
from .sets.sources import SourceSound, SourceTrial
from .sets.trials import render_file
from .settings import (
    InvalidSettings,
    Problem,
    Settings,
    check_settings,
    parse_settings,
    read_settings,
)
from .sound.audio import as_mono, read_sound, resample, write_sound
from .sound.loudness import LOUDNESS, gain_to, loudness
from .sound.metrics import METRICS, compare, measure
from .sound.models import RATE, Model
from .sound.patch import Patch
from .sound.prepare import prepare_target
from .sound.spectra import relative_spectral_error
from .sound.synthesis import random_patch, render
from .tables import Table, TableError, column_key, read_table, write_csv

__all__ = [
    "ALGORITHMS",
    "LOUDNESS",
    "METRICS",
    "OPTIMISERS",
    "RATE",
    "Commands",
    "Failure",
    "InvalidSettings",
    "Limits",
    "Manifest",
    "MatcherError",
    "Model",
    "Patch",
    "Problem",
    "Progress",
    "Recipe",
    "Selection",
    "SettingError",
    "Settings",
    "SoundError",
    "SourceSound",
    "SourceTrial",
    "Stimulus",
    "Table",
    "TableError",
    "Trial",
    "as_mono",
    "check_settings",
    "column_key",
    "compare",
    "distinct",
    "example_sounds",
    "find_matches",
    "gain_to",
    "import_sounds",
    "import_trials",
    "loudness",
    "match",
    "measure",
    "optimise",
    "parse_settings",
    "prepare_target",
    "progress_bar",
    "random_patch",
    "read_manifest",
    "read_recipe",
    "read_settings",
    "read_sound",
    "read_table",
    "relative_spectral_error",
    "render",
    "render_file",
    "resample",
    "run_batch",
    "run_experiment",
    "safe_name",
    "suggest",
    "unpack_zip",
    "whole_file",
    "whole_folder",
    "write_audition",
    "write_csv",
    "write_manifest",
    "write_sound",
]
