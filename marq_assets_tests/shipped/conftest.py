import pytest

from marq_assets.demo import university
from marq_assets_tests.shipped.proofs import worked_out
from marq_assets_tests.shipped.sites import FOUNDED, University


@pytest.fixture(scope="session")
def first_load(tmp_path_factory):
    """The simulated university's project, and its first run. Not to be changed."""
    root = tmp_path_factory.mktemp("university")
    university.found(root, employees=80, seed=1, day=FOUNDED)
    site = University(root)
    return site, site.tonight()


@pytest.fixture(scope="session")
def expected(first_load):
    """What that load should hold, from the sources alone."""
    return worked_out(first_load[0])


@pytest.fixture
def loaded(first_load, tmp_path):
    """A copy of it, to change."""
    return first_load[0].copy(tmp_path)
