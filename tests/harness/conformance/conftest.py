import pytest

from tests.harness.conformance.clis import Agents


@pytest.fixture
def agents(world):
    return Agents(world)
