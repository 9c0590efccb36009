"""Requests: how a caller's JSON arguments become a Struct, and the JSON Schema that announces them."""

from collections.abc import Mapping
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import msgspec
from msgspec import Meta

from memkit.store.errors import UsageError

Schema = dict[str, Any]

_JSON_TYPES = {int: "integer", bool: "boolean"}


class Request(msgspec.Struct):
    """Each contract (history, learned, team) has a subclass, for what it forgives and how it refuses."""

    @classmethod
    def convert(cls, arguments: dict[str, Any], shape: Any) -> Any:
        try:
            return msgspec.convert({name: cls.tidy(name, value) for name, value in arguments.items()}, shape)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise UsageError(cls.word(str(error))) from None

    @staticmethod
    def tidy(name: str, value: Any) -> Any:
        """Check one argument in ways that its annotation cannot say, and put it in its usual form."""
        return value

    @staticmethod
    def word(mistake: str) -> str:
        """The message for a mistake that msgspec found."""
        return mistake


def request_of(arguments: Mapping[str, Any], shape: Any) -> Any:
    """`shape` is a subclass of `Request`, or a union of tagged ones."""
    tidied = {name: whole_number(value) for name, value in arguments.items()}
    return (get_args(shape) or [shape])[0].convert(tidied, shape)


def whole_number(value: Any) -> Any:
    """JSON does not tell 5.0 from 5."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def schema_of(shape: Any) -> Schema:
    """Small, flat and of one type, since some models' APIs refuse references and choices of type."""
    origin, parts = get_origin(shape), get_args(shape)
    if origin is Annotated:
        schema = schema_of(parts[0])
        for meta in (part for part in parts if isinstance(part, Meta)):
            length = "maxItems" if schema["type"] == "array" else "maxLength"
            said = {"description": meta.description, "minimum": meta.ge, "maximum": meta.le}
            said |= {length: meta.max_length, **(meta.extra_json_schema or {})}
            schema |= {key: value for key, value in said.items() if value is not None}
        return schema
    if origin in (Union, UnionType):
        return _merged([schema_of(part) for part in parts if part is not NoneType])
    if origin is NotRequired:
        return schema_of(parts[0])
    if origin is Literal:
        return {"type": "string", "enum": list(parts)}
    if origin is list:
        return {"type": "array", "items": schema_of(parts[0])}
    if is_typeddict(shape):
        properties = {
            name: schema_of(hint) for name, hint in get_type_hints(shape, include_extras=True).items()
        }
        required = [name for name in properties if name in shape.__required_keys__]
        return {"type": "object", "properties": properties, "required": required}
    if issubclass(shape, msgspec.Struct):
        return _object(shape)
    return {"type": _JSON_TYPES.get(shape, "string")}


def _object(shape: type[msgspec.Struct]) -> Schema:
    config = shape.__struct_config__
    tag, tags = config.tag_field, {"type": "string", "enum": [config.tag]}
    properties: Schema = {tag: tags} if tag else {}
    required = list(properties)
    for field in msgspec.structs.fields(shape):
        # A default of nothing, such as 0 or false, goes without saying.
        default = {"default": field.default} if type(field.default) is int and field.default else {}
        properties[field.name] = schema_of(field.type) | default
        required += [field.name] if field.required else []
    schema: Schema = {"type": "object", "properties": properties} | (
        {"required": required} if required else {}
    )
    return schema | {"additionalProperties": False} if config.forbid_unknown_fields else schema


def _merged(schemas: list[Schema]) -> Schema:
    """The first type of a union. For tagged objects: every property of any, and what all of them require."""
    merged, *others = schemas
    for other in (other for other in others if other["type"] == merged["type"]):
        if "enum" in other:
            merged["enum"] = list(dict.fromkeys(merged["enum"] + other["enum"]))
        if "properties" in other:
            for name, schema in other["properties"].items():
                merged["properties"][name] = _merged([merged["properties"].get(name, schema), schema])
            merged["required"] = [name for name in merged["required"] if name in other["required"]]
    return merged
