"""Field types and error wording that settings and messages share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

LONGEST_NAME = 128


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )


def check_name(name: str) -> str:
    if not 0 < len(name) <= LONGEST_NAME:
        raise ValueError(f"a name must have 1 to {LONGEST_NAME} characters")
    if not name.isprintable():
        raise ValueError("a name must not hold control characters")
    return name


def check_topic_level(name: str) -> str:
    if "/" in name or "+" in name or "#" in name:
        raise ValueError("a site's or sensor's name must not hold /, + or #")
    return check_name(name)


def _refuse_truth_values(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Name = Annotated[str, AfterValidator(check_name)]
TopicLevel = Annotated[str, AfterValidator(check_topic_level)]
Number = Annotated[float, BeforeValidator(_refuse_truth_values)]
Positive = Annotated[Number, Field(gt=0)]
Count = Annotated[int, BeforeValidator(_refuse_truth_values), Field(gt=0)]


def problems(error: ValidationError) -> list[str]:
    """Each problem by the name of its field. Values are left out, as they may be secret."""
    lines = []
    for problem in error.errors(include_url=False, include_input=False, include_context=False):
        unknown = problem["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        text = "no such setting" if unknown else problem["msg"].removeprefix("Value error, ")
        place = ".".join(str(part) for part in problem["loc"] if part != "[key]")
        lines.append(f"{place}: {text}" if place else text)
    return lines
