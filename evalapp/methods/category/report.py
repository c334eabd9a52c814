from typing import ClassVar

from evalapp.reports.sections.ratings import RatingsReport


class CategoryReport(RatingsReport):
    title: ClassVar = "Category rating"
    procedure: ClassVar = "rated the sounds"
    usual_good_end: ClassVar = "high"  # as in a mean opinion score


REPORT = CategoryReport
