"""Check a config against the schema and fill in its defaults."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import jsonschema
import yaml
from pydantic import TypeAdapter

from benchmark.errors import BenchmarkError, unknown_name
from benchmark.plan.entries import Config
from benchmark.plan.plugins import REPOSITORY, local_path

_SCHEMA = REPOSITORY / "workflow" / "schemas" / "config.schema.yaml"
_EXPONENT_FORM = re.compile(r"-?\d+(\.\d*)?[eE][-+]?\d+")  # YAML 1.1 leaves 1e-3 as text

Entry = dict[str, Any]


def read(path: Path) -> Entry:
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def kept_folder(text: str) -> Path:
    """A config of release 0.2.0 names a .zip archive. Its answers are now in a folder beside it."""
    return local_path(text.removesuffix(".zip"))


def validated(config: Mapping[str, Any]) -> Config:
    """`config` with defaults and grids spelt out, or an error that names its first mistake."""
    schema = read(_SCHEMA)
    copy = json.loads(json.dumps(config, default=str))
    if isinstance(copy.get("methods"), list):
        copy["methods"] = [{"name": m} if isinstance(m, str) else m for m in copy["methods"]]
    complete = _completed(copy, schema, schema["$defs"], "the config")
    for error in jsonschema.Draft202012Validator(schema).iter_errors(complete):
        raise BenchmarkError(
            f"In the config, at {error.json_path.lstrip('$.') or 'top'}: {error.message}"
        )
    shared = {key: complete[key] for key in ("threads", "time_limit_seconds", "memory_limit_mb")}
    complete["methods"] = [
        shared | {"adapter": entry["name"]} | arm
        for entry in complete["methods"]
        for point in _grid(entry["name"], entry["params"])
        for arm in _with_settings(entry | point)
    ]
    return TypeAdapter(Config).validate_python(complete)


def _with_settings(entry: Entry) -> Iterator[Entry]:
    """A method, and then each other setting that its `tuning` tries."""
    yield entry
    if tuning := entry.get("tuning"):
        axes = {key: {"grid": values} for key, values in tuning["params"].items()}
        for point in _grid(entry["name"], entry["params"] | axes):
            yield entry | tuning | point | {"setting_of": entry["name"]}


def _grid(name: str, params: Entry) -> Iterator[Entry]:
    """A name and parameters for each combination of the values written as {grid: [...]}."""
    axes = {k: v["grid"] for k, v in params.items() if isinstance(v, dict) and list(v) == ["grid"]}
    for key, values in axes.items():
        if not isinstance(values, list) or not values:
            raise BenchmarkError(f"The grid of {name}'s {key} must be a list of values.")
    for values in product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        labels = [re.sub(r"[^\w.+-]+", "_", f"{k}-{v}", flags=re.ASCII) for k, v in point.items()]
        yield {"name": "-".join([name, *labels]), "params": params | point}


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
                raise BenchmarkError(f"In {place}: {unknown_name('key', key, known)}")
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
