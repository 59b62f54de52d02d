"""Holds an add-on's options to the `schema` of its manifest."""

import re
from typing import Any


class Invalid(Exception):
    """The Supervisor would not save these options."""


def validate(schema: Any, value: Any, key: str = "options") -> Any:
    if isinstance(schema, dict) and isinstance(value, dict):
        for name, rule in schema.items():
            optional = rule[0] if isinstance(rule, list) else rule
            if name not in value and not (isinstance(optional, str) and optional.endswith("?")):
                raise Invalid(f"Missing option '{name}' in {key}")
        return {name: validate(schema[name], each, name) for name, each in value.items() if name in schema}
    if isinstance(schema, list) and isinstance(value, list):
        return [validate(schema[0], each, key) for each in value]
    if isinstance(schema, str) and fits(schema.removesuffix("?"), value):
        return value
    raise Invalid(f"Invalid value for option '{key}'")


def fits(rule: str, value: Any) -> bool:
    kind, _, detail = rule.removesuffix(")").partition("(")
    match kind:
        case "bool":
            return isinstance(value, bool)
        case "str" | "password":
            return isinstance(value, str)
        case "int":
            lowest, highest = map(int, detail.split(","))
            return isinstance(value, int) and lowest <= value <= highest
        case "list":
            return value in detail.split("|")
        case "match":
            return value is not None and re.match(detail, str(value)) is not None
    raise NotImplementedError(rule)
