import tarfile
from pathlib import Path

import pytest

from tests.support.batch_server import BatchServer
from tests.support.lab import Lab


@pytest.fixture(scope="module")
def unpack(tmp_path_factory):
    """A function that gives a new copy of a release's project. Its `server` records any call to a model."""
    with BatchServer() as server:

        def copy(release):
            lab = Lab(tmp_path_factory.mktemp("released"))
            with tarfile.open(Path(__file__).with_name(release) / "home.tar.xz") as archive:
                archive.extractall(lab.folder, filter="data")
            lab.write("harm.yaml", (lab.folder / "harm.yaml").read_text().replace("URL", server.url))
            lab.server = server
            return lab

        yield copy
