"""Check a config against the schema and fill in its defaults."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from ptde.errors import InputError, unknown_name

REPOSITORY = Path(__file__).resolve().parents[2]
_SCHEMA = REPOSITORY / "workflow" / "schemas" / "config.schema.yaml"
_EXPONENT_FORM = re.compile(r"-?\d+(\.\d*)?[eE][-+]?\d+")  # YAML 1.1 leaves 1e-3 as text

Entry = dict[str, Any]


def read(path: Path) -> Entry:
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def validated(config: Mapping[str, Any]) -> Entry:
    """A complete copy of `config`, or an InputError that names its first mistake."""
    schema = read(_SCHEMA)
    copy = json.loads(json.dumps(config, default=str))
    if isinstance(copy.get("methods"), list):
        copy["methods"] = [{"name": m} if isinstance(m, str) else m for m in copy["methods"]]
    complete = _completed(copy, schema, schema["$defs"], "the config")
    for error in jsonschema.Draft202012Validator(schema).iter_errors(complete):
        raise InputError(
            f"In the config, at {error.json_path.lstrip('$.') or 'top'}: {error.message}"
        )
    return complete


def _completed(value: Any, schema: Entry, definitions: Entry, place: str) -> Any:
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if isinstance(value, list):
        return [_completed(item, schema.get("items", {}), definitions, place) for item in value]
    if isinstance(value, dict):
        known = schema.get("properties", {})
        defaults = {key: rule["default"] for key, rule in known.items() if "default" in rule}
        for key in value if known else ():
            if key not in known:
                raise InputError(f"In {place}: {unknown_name('key', key, known)}")
        other = schema.get("additionalProperties") or {}
        return {
            key: _completed(item, known.get(key, other), definitions, f"the config's {key}")
            for key, item in (defaults | value).items()
        }
    if (
        isinstance(value, str)
        and schema.get("type") != "string"
        and _EXPONENT_FORM.fullmatch(value)
    ):
        number = float(value)
        return int(number) if number.is_integer() else number
    return value
