from typing import ClassVar

from evalapp.reports.sections.ratings import RatingsReport


class SemanticReport(RatingsReport):
    title: ClassVar = "Semantic differential"
    procedure: ClassVar = "rated one sound at a time on bipolar scales"


REPORT = SemanticReport
