"""What an experimenter says of a supplement. Light, so that a page can show its form."""

from pydantic import Field

from evalapp.methods.page import Line
from matcher.common.settings import Settings


class Supplement(Settings):
    title: Line = Field("", description="By default, the study's.")
    authors: list[Line] = Field([], max_length=100, description="Their names.")
    credits: list[Line] = Field(
        [],
        max_length=100,
        description="Beside those that the stimulus sets hold.",
    )
    licence: Line = Field("", description="Of the answers, such as CC BY 4.0.")
    free_text: bool = Field(False, description="Include what listeners typed. Read it first.")
    questionnaire: bool = Field(
        False, title="Questionnaire replies", description="Typed ones need free text too."
    )
