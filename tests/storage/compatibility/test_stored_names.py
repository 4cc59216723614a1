"""The names under which records are stored. msgspec reads a renamed field as its default, with no error."""

from pathlib import Path

import msgspec
from msgspec import inspect

from automaton.domain.run import Rework
from automaton.environment.dependency_cache import Built
from automaton.schedule.jobs import Beat, Installed
from automaton.serialization import StoredRepr, get_encoded_fields
from automaton.storage import github
from automaton.tasks.store import Settings, Write
from tests.storage.compatibility.test_stored import KINDS, RECORDS

FILE_RECORDS = {"environment": Built, "job": Installed, "poll": Beat, "task-settings": Settings, "task-write": Write}
RELEASED_NAMES = Path(__file__).with_name("stored-names.txt")


def list_stored_names(type_info, prefix):
    """Yield the path of each JSON key and enum value that a value of the type can contain."""
    if isinstance(type_info, inspect.StructType):
        for field in type_info.fields:
            yield f"{prefix}.{field.encode_name}"
            yield from list_stored_names(field.type, f"{prefix}.{field.encode_name}")
    elif isinstance(type_info, inspect.EnumType):
        yield from (f"{prefix}={member.value}" for member in type_info.cls)
    else:
        inner_types = [*getattr(type_info, "types", ()), *getattr(type_info, "item_types", ())]
        inner_types += [getattr(type_info, name) for name in ("item_type", "value_type") if hasattr(type_info, name)]
        for inner_type in inner_types:
            yield from list_stored_names(inner_type, prefix)


def list_all_stored_names():
    record_types = RECORDS | {f"kind:{kind}": record_type for kind, record_type in KINDS.items()}
    record_types |= {f"file:{name}": record_type for name, record_type in FILE_RECORDS.items()}
    return {
        name
        for prefix, record_type in record_types.items()
        for name in list_stored_names(inspect.type_info(record_type), prefix)
    }


def test_every_released_name_is_still_read():
    """To rename a field, give it `msgspec.field(name="old")`. To remove one, write a migration."""
    released_names = set(RELEASED_NAMES.read_text().split())
    assert len(released_names) > 300
    assert sorted(released_names - list_all_stored_names()) == []


def test_github_records_keep_their_database_keys():
    assert {record_type: kind for kind, record_type in KINDS.items() if kind.istitle()} == github.STORED_KINDS


def test_renamed_field_changes_neither_output_nor_a_stored_hash():
    class RevisionRequest(msgspec.Struct):
        text: str = msgspec.field(name="note")

    assert get_encoded_fields(RevisionRequest("Shorter.")) == {"note": "Shorter."}
    assert repr(StoredRepr("Rework", RevisionRequest("Shorter."))) == "Rework(note='Shorter.')"


def test_hashed_records_have_their_released_repr():
    assert repr(StoredRepr("Rework", Rework("Shorter."))) == "Rework(note='Shorter.', misfit='', authors=[])"
    item = github.Item(number=1, title="A", is_pull=False, author="b", updated=2.0)
    assert repr(StoredRepr("Item", item)) == (
        "Item(number=1, title='A', is_pull=False, author='b', by_bot=False, draft=False, locked=False, labels=[], "
        "comments=0, closes=0, updated=2.0)"
    )
