"""Checking a parsed file against its schema, with one message for the first thing wrong."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from wuglab.errors import WuglabError, suggest

Schema = TypeVar("Schema", bound=BaseModel)
T = TypeVar("T")


def as_list(value: Any) -> list[Any]:
    """`--set cues=language,vision` and `model = "name"` both give lists."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


Several = Annotated[
    list[T], BeforeValidator(as_list), AfterValidator(lambda values: list(dict.fromkeys(values)))
]


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Settings over others, table by table."""
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both else value
    return result


class Strict(BaseModel):
    """A schema that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


def _schemas_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [schema for argument in get_args(annotation) for schema in _schemas_in(argument)]


def _keys_at(schema: type[BaseModel], path: tuple[Any, ...]) -> list[str]:
    for step in path:
        if step in schema.model_fields:
            schema = next(iter(_schemas_in(schema.model_fields[step].annotation)), schema)
    return list(schema.model_fields)


def validated(
    schema: type[Schema], data: Any, source: str, *, under: str = "", beside: Iterable[str] = ()
) -> Schema:
    """The data as the schema. It stands in the file `source`, `under` a key or `beside` other keys."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = problem["loc"]
    key = ".".join(str(step + 1) if isinstance(step, int) else step for step in path if "[" not in str(step))
    key = f"{under}.{key}".strip(".")
    if problem["type"] == "extra_forbidden":
        known = [*_keys_at(schema, path[:-1]), *(beside if len(path) == 1 else ())]
        message = f"unknown key '{key}'. {suggest(str(path[-1]), known) if known else 'It takes no keys.'}"
    elif problem["type"] == "missing":
        message = f"the key '{key}' is missing. Add it."
    elif problem["type"] == "value_error":
        message = (f"'{key}': " if key else "") + problem["msg"].removeprefix("Value error, ")
    else:
        message = (
            f"{repr(key) if key else 'its content'} is {str(problem['input'])[:60]!r}. {problem['msg']}."
        )
    raise WuglabError(f"{source}: {message}")
