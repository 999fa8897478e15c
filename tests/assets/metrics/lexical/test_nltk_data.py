import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harm_assets.metrics import lexical
from harm_assets.metrics.lexical import nltk_data as packages
from harm_resources.errors import Unavailable
from harm_resources.rows import Pair

PAIRS = [Pair("", "Mr. Lee has a car. It is red.", ("Mr. Lee has an auto. It is red.",))]
PUBLISHED = "raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages"


def is_ready(name):
    return all(package.find() for package in lexical.spec(name).data)


@pytest.fixture(scope="module")
def zipped(nltk_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zipped")
    for package in (packages.PUNKT, packages.WORDNET):
        (folder / package.group).mkdir()
        with zipfile.ZipFile(folder / package.group / f"{package.name}.zip", "w") as archive:
            for file in package.files:
                archive.write(nltk_data / package.group / package.name / file, f"{package.name}/{file}")
    return folder


@pytest.fixture(scope="module")
def expected(nltk_data):
    return lexical.score(["meteor", "bleu"], PAIRS)


@pytest.fixture
def empty(tmp_path, monkeypatch):
    """The only folder searched, so that data installed on the machine is not found."""
    monkeypatch.setenv("HARM_ASSETS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(packages, "_search_path", lambda: [tmp_path / "nltk_data"])
    return tmp_path / "nltk_data"


@pytest.fixture
def published(empty, tmp_path, monkeypatch):
    """The folder that a loopback mirror serves as NLTK's packages."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HARM_ASSETS_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HARM_ASSETS_OFFLINE")
        yield tmp_path / "mirror" / PUBLISHED
        server.shutdown()


def test_offline_without_data_only_meteor_and_bleu_are_unavailable(empty):
    ready = [name for name in lexical.NAMES if is_ready(name)]
    assert set(lexical.NAMES) - set(ready) == {"meteor", "bleu"}
    assert lexical.score(ready, PAIRS)["meteor_basic"][0] > 0
    for name in ("meteor", "bleu"):
        with pytest.raises(Unavailable, match=r"python -m nltk\.downloader punkt_tab") as raised:
            lexical.require(name)
        assert "\n" not in str(raised.value)


def test_bleu_does_not_need_wordnet(empty, zipped):
    shutil.copytree(zipped / "tokenizers", empty / "tokenizers")
    (empty / "corpora" / "wordnet").mkdir(parents=True)
    assert (is_ready("bleu"), is_ready("meteor")) == (True, False)


def test_zipped_data_in_nltk_data_gives_the_same_scores(expected, zipped, monkeypatch):
    monkeypatch.setenv("NLTK_DATA", str(zipped))
    assert packages.WORDNET.find() == zipped / "corpora" / "wordnet.zip"
    assert lexical.score(["meteor", "bleu"], PAIRS) == expected


def test_data_is_downloaded_on_first_need_and_only_once(expected, zipped, published):
    shutil.copytree(zipped, published)
    assert not is_ready("meteor")
    lexical.require("meteor")
    shutil.rmtree(published)
    assert is_ready("meteor")
    assert lexical.score(["meteor", "bleu"], PAIRS) == expected


def test_a_failed_or_damaged_download_is_reported_and_tried_again(zipped, published):
    with pytest.raises(Unavailable, match="404"):
        lexical.require("bleu")
    (published / "tokenizers").mkdir(parents=True)
    (published / "tokenizers" / "punkt_tab.zip").write_bytes(b"PK cut off")
    with pytest.raises(Unavailable, match="damaged"):
        lexical.require("bleu")
    shutil.copytree(zipped, published, dirs_exist_ok=True)
    lexical.require("bleu")
    assert is_ready("bleu")
