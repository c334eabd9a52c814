from .building import Report, build_report
from .exporting import export_bytes, write_report
from .formats import EXPORTS, Export
from .pilots import pilot_assumptions, pilot_difference
from .reading import read_results
from .results import Results

__all__ = [
    "EXPORTS",
    "Export",
    "Report",
    "Results",
    "build_report",
    "export_bytes",
    "pilot_assumptions",
    "pilot_difference",
    "read_results",
    "write_report",
]
