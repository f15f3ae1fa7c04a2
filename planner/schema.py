"""Checking the tables of users' TOML and JSON files, with errors that name the file and the key."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from .durations import parse_duration
from .errors import InputError, unknown_name
from .norm import Norm, parse_norm
from .quantities import parse_radius

FORMAT = 1
MAX_NAME_LENGTH = 80


def check_name(name: str) -> str:
    name = name.replace("\N{NO-BREAK SPACE}", " ")
    if not name.strip() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise ValueError(f"a name is 1 to {MAX_NAME_LENGTH} printable characters, not {name[:90]!r}")
    return name.strip()


def _check_format(number: int) -> int:
    if number != FORMAT:
        raise ValueError(f"this release reads format {FORMAT}, not {number}; upgrade Defense Planner")
    return number


Name = Annotated[str, AfterValidator(check_name)]
Names = Annotated[tuple[Name, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Duration = Annotated[float, BeforeValidator(parse_duration)]
Format = Annotated[int, AfterValidator(_check_format)]
NormName = Annotated[Norm, BeforeValidator(parse_norm)]
Radius = Annotated[float, BeforeValidator(lambda typed: parse_radius("", typed))]


class Section(BaseModel):
    """A table of a user's file. Keys match in any letter case. An unknown one is an error, as it is usually a typo."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        matched = {}
        for typed, value in table.items():
            key = typed.strip().casefold().replace("-", "_")
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", typed, cls.model_fields))
            if key in matched:
                raise ValueError(f"{key!r} is given twice")
            matched[key] = value
        return matched


def validate[Table: BaseModel](schema: type[Table], table: object, source: str) -> Table:
    try:
        return schema.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"] if part != "[key]" and "[" not in str(part))
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            cause = "this key is missing"
        elif first["type"] != "value_error" and not isinstance(first["input"], dict | list):
            cause += f", not {str(first['input'])[:80]!r}"
        raise InputError(": ".join(filter(None, [source, place, cause[0].lower() + cause[1:]]))) from error
