from itertools import groupby
from zlib import crc32

import pytest
from hypothesis import settings

from tests.support.project_fixture import World
from tests.support.sampling import LONG

pytest.register_assert_rewrite("tests.git.repositories.workflow")

settings.register_profile("seeded", derandomize=True, max_examples=5000 if LONG else 150, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The quick run leaves to scripts/prove all that is `long`, and five in six cases of what is `sampled`."""
    later = {item for item in items if item.get_closest_marker("long")}
    sampled = [item for item in items if item.get_closest_marker("sampled") and item not in later]
    for item in (*later, *sampled):
        item.add_marker("proof")
    for name, group in groupby(sampled, lambda item: item.originalname):
        cases = list(group)
        first = crc32(name.encode()) % min(3, len(cases))  # so that tests over the same CLIs keep different ones
        later |= set(cases) - set(cases[first::6])
    if not LONG:
        config.hook.pytest_deselected(items=list(later))
        items[:] = [item for item in items if item not in later]


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    """Code that a test calls directly must not find the real home either."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("AUTOMATON_HOME", raising=False)


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path.resolve())
    yield made
    made.stop_started()
