"""Uses a record's encoded field names wherever they are stored or printed.

A field can then be renamed with `msgspec.field(name="old")`, and neither stored data nor JSON output changes.
"""

from typing import Any

from msgspec import Struct


def get_encoded_fields(record: Struct) -> dict[str, Any]:
    """Return the fields of `record` by their JSON keys. Unlike msgspec.to_builtins, it converts no value."""
    names = zip(record.__struct_fields__, record.__struct_encode_fields__, strict=True)
    return {key: getattr(record, attribute) for attribute, key in names}


class StoredRepr:
    """Wraps a record whose repr is part of a stored hash, so that the repr depends on no Python name."""

    def __init__(self, type_name: str, record: Struct) -> None:
        self._type_name = type_name
        self._record = record

    def __repr__(self) -> str:
        fields = ", ".join(f"{key}={value!r}" for key, value in get_encoded_fields(self._record).items())
        return f"{self._type_name}({fields})"
