"""The keys of webMUSHRA's configs, with its defaults. Unknown keys are kept, to be listed."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from evalapp.webmushra.reading import ConfigError
from matcher.common.settings import InvalidSettings, check_settings


class Keyed(BaseModel):
    model_config = ConfigDict(extra="allow", alias_generator=to_camel, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return given


class Config(Keyed):
    testname: str = ""
    test_id: str = ""
    language: str = "en"
    show_button_previous_page: bool = False
    remote_service: str = ""
    buffer_size: Any = None
    stop_on_errors: Any = None
    pages: list[Any] = Field(min_length=1)


class Point(Keyed):
    value: str = ""
    label: str = ""


class Item(Keyed):
    """One of a questionnaire's."""

    type: str
    name: str
    label: str = ""
    optional: bool = False
    min: float | None = None
    max: float | None = None
    response: list[Point] = []


class Heading(Keyed):
    """All that is read of a page whose type is not supported."""

    type: str
    id: str = ""


class Generic(Heading):
    name: str = ""
    content: str = ""


class Consent(Generic):
    must_consent: bool = False


class Volume(Generic):
    stimulus: str = ""
    default_volume: Any = None


class Finish(Generic):
    questionnaire: list[Item] = []
    popup_content: str = ""
    show_results: bool = False
    show_errors: Any = None
    write_results: Any = None


class Test(Generic):
    stimuli: dict[str, str] = Field(min_length=1)
    randomize: bool = True


class Referenced(Test):
    reference: str
    show_waveform: bool = False
    enable_looping: bool = False
    switch_back: bool = False
    create_anchor35: bool = False
    create_anchor70: bool = False


class Mushra(Referenced):
    show_condition_names: bool = False
    strict: Any = None


class PairedComparison(Referenced):
    unforced: str = ""


def _as_scales(response: Any) -> Any:
    is_one = isinstance(response, list) and response and not isinstance(response[0], list)
    return [response] if is_one else response


class Likert(Test):
    response: Annotated[list[list[Point]], BeforeValidator(_as_scales), Field(min_length=1)]
    must_rate: bool = False
    must_playback: Literal["ended", "processUpdate", "true", "false"] = "false"
    max_stimuli: int | None = Field(None, ge=0)


Checked = TypeVar("Checked", bound=BaseModel)


def checked(keys: Any, cls: type[Checked], line: int | None = None) -> Checked:
    try:
        return check_settings(keys, cls)
    except InvalidSettings as error:
        raise ConfigError(str(error).replace("\n", "; "), line) from None
