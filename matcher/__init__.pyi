from .errors import MatcherError, SettingError, SoundError
from .evolution import OPTIMISERS, optimise
from .files import distinct, safe_name, whole_file, whole_folder
from .progress import progress_bar
from .search.algorithms import ALGORITHMS
from .search.matching import find_matches
from .sets.manifest import (
    Failure,
    Manifest,
    Selection,
    Stimulus,
    Trial,
    read_manifest,
    write_manifest,
)
from .settings import (
    InvalidSettings,
    Problem,
    Settings,
    check_settings,
    parse_settings,
    read_settings,
    suggest,
)
from .sound.audio import as_mono, read_sound, resample, write_sound
from .sound.loudness import LOUDNESS, gain_to, loudness
from .sound.models import RATE, Model
from .sound.patch import Patch
from .sound.spectra import relative_spectral_error
from .sound.synthesis import random_patch, render
from .tables import Table, TableError, column_key, read_table, write_csv

__all__ = [
    "ALGORITHMS",
    "LOUDNESS",
    "OPTIMISERS",
    "RATE",
    "Failure",
    "InvalidSettings",
    "Manifest",
    "MatcherError",
    "Model",
    "Patch",
    "Problem",
    "Selection",
    "SettingError",
    "Settings",
    "SoundError",
    "Stimulus",
    "Table",
    "TableError",
    "Trial",
    "as_mono",
    "check_settings",
    "column_key",
    "distinct",
    "find_matches",
    "gain_to",
    "loudness",
    "optimise",
    "parse_settings",
    "progress_bar",
    "random_patch",
    "read_manifest",
    "read_settings",
    "read_sound",
    "read_table",
    "relative_spectral_error",
    "render",
    "resample",
    "safe_name",
    "suggest",
    "whole_file",
    "whole_folder",
    "write_csv",
    "write_manifest",
    "write_sound",
]
