import os
import tarfile
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.collector import freeze_imports  # noqa: F401

PARALLEL = "PYTEST_XDIST_WORKER" in os.environ

os.environ.update(
    HARM_ASSETS_OFFLINE="1",
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    DAGSTER_DISABLE_TELEMETRY="1",
    GX_ANALYTICS_ENABLED="false",
    RAY_USAGE_STATS_ENABLED="0",
    VLLM_NO_USAGE_STATS="1",
)
for name in ("HARM_ASSETS_CONFIG", "HARM_ASSETS_HOME", "HARM_ASSETS_MIRROR", "DAGSTER_HOME"):
    os.environ.pop(name, None)
if PARALLEL:
    # torch's threads spin while they wait for a core that another worker is using.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _private_download_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("downloads")
    os.environ["HARM_ASSETS_CACHE"] = str(cache)
    # Compiled dbt projects are named by their content, so workers and successive runs can share them.
    (compiled := Path(__file__).parents[1] / ".pytest_cache" / "dbt").mkdir(parents=True, exist_ok=True)
    (cache / "dbt").symlink_to(compiled)
    if PARALLEL:
        from harm_resources.store.home import Home
        from harm_resources.warehouse.project import DbtProject

        # Otherwise every worker would compile it for its first test.
        with FileLock(compiled.with_suffix(".lock")):
            DbtProject.of(Home(cache / "home")).prepare()


@pytest.fixture(scope="session")
def public():
    """The folder of public datasets and expected figures, which is no part of the repository."""
    folder = Path(os.environ.get("HARM_ASSETS_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        reason = f"the public data is not in {folder}; set HARM_ASSETS_TEST_DATA"
        pytest.fail(reason) if os.environ.get("HARM_ASSETS_REQUIRE_DATA") else pytest.skip(reason)
    return folder


@pytest.fixture(scope="session")
def nltk_data(public, tmp_path_factory):
    """WordNet and Punkt, unpacked and named in NLTK_DATA."""
    folder = tmp_path_factory.mktemp("nltk")
    with tarfile.open(public / "data" / "nltk_data.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    os.environ["NLTK_DATA"] = str(folder / "nltk_data")
    return folder / "nltk_data"


@pytest.fixture(scope="session")
def full_home(tmp_path_factory):
    """The path of a home with rows in every table, beside its harm.yaml. Copy its parent before changing it."""
    from tests.support.full_home import build

    # Parallel workers share one.
    base = tmp_path_factory.getbasetemp()
    base = base.parent if PARALLEL else base
    with FileLock(base / "full.lock"):
        if not (built := base / "full.path").exists():
            built.write_text(str(build(tmp_path_factory.mktemp("full"))))
    return Path(built.read_text())


@pytest.fixture
def lab(tmp_path):
    from tests.support.lab import Lab

    return Lab(tmp_path)


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """One folder for a module's tests, which share a run."""
    from tests.support.lab import Lab

    return Lab(tmp_path_factory.mktemp("lab"))
