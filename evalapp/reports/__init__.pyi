from .building import Report, build_report, pilot_assumptions
from .exporting import export_bytes, write_report
from .formats import EXPORTS, Export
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
    "read_results",
    "write_report",
]
