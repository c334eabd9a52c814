from typing import ClassVar

from evalapp.reports.sections.ratings import RatingsReport


class SemanticReport(RatingsReport):
    title: ClassVar = "Semantic differential"
    procedure: ClassVar = "rated the sounds on bipolar scales"


REPORT = SemanticReport
