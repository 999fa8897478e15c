import pytest

from tests.support.ray_cluster import ray_cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Its worker sees nothing that a test writes: no home, NLTK data, model folder or adapter."""
    with ray_cluster(hidden=[tmp_path_factory.getbasetemp()]) as cluster:
        yield cluster
