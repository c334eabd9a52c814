from .building import Report, build_report
from .exporting import export_bytes, write_report
from .fitting import fit_metric, with_metric_file
from .formats import EXPORTS, Export
from .pilots import pilot_assumptions, pilot_difference
from .reading import read_results
from .results import Results
from .supplement_settings import Supplement

__all__ = [
    "EXPORTS",
    "Export",
    "Report",
    "Results",
    "Supplement",
    "build_report",
    "export_bytes",
    "fit_metric",
    "pilot_assumptions",
    "pilot_difference",
    "read_results",
    "with_metric_file",
    "write_report",
]
