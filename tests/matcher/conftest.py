import pytest

from tests.servers import missing


@pytest.fixture(scope="session")
def dexed():
    try:
        import dexed
    except ImportError:
        missing("REQUIRE_DX7", "dexed-py is not installed")
    return dexed
