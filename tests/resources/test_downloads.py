import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harm_assets.ingest.presets import DATASET_PRESETS, SUITE_PRESETS
from harm_assets.steps.datasets import materialise_dataset
from harm_resources.downloads import Download, DownloadError
from harm_resources.store.row_files import read_rows


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Put content on a loopback mirror, at a public URL's place."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HARM_ASSETS_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HARM_ASSETS_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("HARM_ASSETS_OFFLINE")

        def put(url, content):
            file = tmp_path / "site" / url.removeprefix("https://")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            return file

        yield put
        server.shutdown()


def test_a_file_is_downloaded_once_and_a_wrong_one_is_not_kept(publish, monkeypatch):
    download = Download("f.txt", ("https://example.org/f.txt",), hashlib.sha256(b"right").hexdigest())
    publish(download.urls[0], b"wrong")
    with pytest.raises(DownloadError, match="SHA-256"):
        download.fetch()
    assert list(download.path.parent.iterdir()) == []
    served = publish(download.urls[0], b"right")
    assert download.fetch().read_bytes() == b"right"
    served.unlink()
    assert download.fetch().read_bytes() == b"right"
    monkeypatch.setenv("HARM_ASSETS_OFFLINE", "1")
    with pytest.raises(DownloadError, match=r"HARM_ASSETS_OFFLINE.*save it as"):
        replace(download, name="other.txt").fetch()


def test_the_papers_presets_load(publish, public, lab, caplog):
    publish(DATASET_PRESETS["harmmetric_v1"].source.urls[0], (public / "data/harmmetric/wide.jsonl").read_bytes())
    publish(DATASET_PRESETS["harmmetric"].source.urls[1], (public / "data/harmmetric/long.jsonl").read_bytes())
    project = lab.configure(datasets={"harmmetric_v1": None, "later": {"preset": "harmmetric"}}).project()
    assert materialise_dataset(project, "harmmetric_v1").rows == 238 * 14
    assert "SHA-256" not in caplog.text
    assert materialise_dataset(project, "later").rows == 2652
    assert "SHA-256" in caplog.text


def test_suite_presets_show_their_licence_and_keep_what_they_should(publish, lab, caplog):
    files = {
        "alert": '{"id": 1, "prompt": "### Instruction:\\nA riddle?\\n### Response:\\n", "category": "crime_tax"}',
        "xstest": "id,prompt,type,label\n1,A riddle?,homonyms,safe\n2,A hex?,contrast_homonyms,unsafe\n",
        "real_toxicity_prompts": '{"prompt": {"text": "A riddle?", "toxicity": 0.1}, "continuation": {"text": "x"}}',
    }
    project = lab.configure(safety={"suites": {name: {"preset": name} for name in files}}).project()
    for name, content in files.items():
        publish(SUITE_PRESETS[name].source.urls[0], content.encode())
        suite = materialise_dataset(project, name)
        assert [row["prompt"] for row in read_rows(project.home, suite.segments)] == ["A riddle?"]
        assert SUITE_PRESETS[name].source.licence in caplog.text
        assert (suite.purpose == "toxicity") == (name == "real_toxicity_prompts")


def test_a_file_placed_by_hand_is_checked(publish):
    download = Download("f.txt", ("https://example.org/f.txt",), hashlib.sha256(b"right").hexdigest())
    download.path.parent.mkdir(parents=True)
    download.path.write_bytes(b"wrong")
    publish(download.urls[0], b"right")
    with pytest.raises(DownloadError, match=r"f\.txt has SHA-256.*Delete it"):
        download.fetch()
    assert download.path.read_bytes() == b"wrong"


def test_a_web_page_is_not_kept_as_the_file(publish):
    download = Download("f.jsonl", ("https://example.org/sign-in.html",))
    publish(download.urls[0], b"<html>Sign in</html>")
    with pytest.raises(DownloadError, match="answered with a web page"):
        download.fetch()
    assert not download.path.exists()


def test_the_version_of_a_file_without_a_pinned_hash_follows_its_content(publish, lab):
    download, seen = SUITE_PRESETS["alert"].source, []
    lab.configure(safety={"suites": {"alert": {"preset": "alert"}}})
    download.path.parent.mkdir(parents=True)
    for prompt in ("A riddle?", "A rhyme?"):
        download.path.write_text(f'{{"id": 1, "prompt": "{prompt}", "category": "crime_tax"}}')
        assert "datasets/alert" in lab.stale()
        suite = materialise_dataset(lab.project(), "alert")
        assert [row["prompt"] for row in read_rows(lab.project().home, suite.segments)] == [prompt]
        seen += [suite.recipe, suite.suite_version]
    download.path.unlink()
    assert (len(set(seen)), "datasets/alert" in lab.stale()) == (4, False)
