"""The files that a report can be downloaded as. Light, so that a page can list them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Export:
    label: str
    mimetype: str
    summary: str


ZIP = "application/zip"
EXPORTS = {
    "report.html": Export("Report", "text/html", "One self-contained page. Print it for a PDF."),
    "report.xlsx": Export(
        "Excel workbook",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "Every table and every answer, a sheet each.",
    ),
    "answers.csv": Export("Answers", "text/csv", "A row for each judged stimulus."),
    "tables.zip": Export(
        "CSV tables", ZIP, "The answers, a data dictionary, every table and any spoken comments."
    ),
    "figures.zip": Export("Figures", ZIP, "Each as SVG, and as PNG at 300 dpi."),
    "latex.zip": Export("LaTeX", ZIP, "Each table, and the methods paragraph."),
    "report.json": Export("JSON", "application/json", "The results at full precision."),
}
