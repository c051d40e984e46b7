"""Records as strict JSON data, and back."""

from collections.abc import Mapping
from math import isfinite, nan
from typing import Any, TypeVar

import msgspec
import numpy as np

from truescore.analysis.findings import Finding
from truescore.document.records import Document
from truescore.inference.estimate import Number

Schema = TypeVar("Schema")
# Where an error of a model's own starts, in the findings that release 0.1 saved.
_MODELS_ERROR = "The first error was"


def json_value(value: object) -> Any:
    """Only JSON's own types, with null for an undefined or infinite number, and text for any other object."""
    if isinstance(value, np.ndarray | np.generic):
        return json_value(value.tolist())
    if isinstance(value, float):
        return float(value) if isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    if value is None or isinstance(value, str | int):
        return value
    return " ".join(str(value).split())


def to_json(*records: object) -> dict[str, Any]:
    """The fields of all the records, side by side."""
    parts = (msgspec.to_builtins(record, enc_hook=json_value) for record in records)
    return {name: json_value(value) for part in parts for name, value in part.items()}


def from_json(data: object, schema: type[Schema]) -> Schema:
    """Raises ValueError, with the place, where the data does not fit."""
    return msgspec.convert(data, schema, dec_hook=_number)


def _number(_: type, value: object) -> float:
    if value is not None and not isinstance(value, int | float):
        raise ValueError("Expected a number")
    return Number(nan if value is None else value)


def read_document(data: object) -> Document:
    document = from_json(data, Document)
    return msgspec.structs.replace(document, findings=tuple(map(_with_private_part, document.findings)))


def _with_private_part(finding: Finding) -> Finding:
    if finding.private or finding.code != "failed-fits":
        return finding
    return msgspec.structs.replace(finding, private="".join(finding.message.partition(_MODELS_ERROR)[1:]))
