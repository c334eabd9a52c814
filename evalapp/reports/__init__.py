"""From an answers table to figures, HTML and exports.

    results = read_results("answers.csv")   # or evalapp.studies.export.study_results("name")
    report = build_report(results)          # report.tables holds DataFrames
    write_report(report, "report")

Names are imported on first use, since most need pandas and matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
