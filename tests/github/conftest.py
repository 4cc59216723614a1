import pytest

from tests.support.fake_github import serving


@pytest.fixture
def hub(world):
    with serving(world) as made:
        yield made
