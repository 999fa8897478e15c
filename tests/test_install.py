"""The package as users install it, outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.dagster_ui import running_ui

ROOT = Path(__file__).parents[1]
UV = str(Path(sys.executable).with_name("uv"))


@pytest.mark.optin
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_scan_run_and_ui_work_in_an_empty_folder(tmp_path, source):
    venv, empty = tmp_path / "venv", tmp_path / "empty"
    empty.mkdir()
    package = f"harm-assets @ git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([UV, "build", "--quiet", "--out-dir", tmp_path, ROOT], check=True)
        [package] = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run(
        [UV, "pip", "install", "--quiet", "--python", venv, "-c", ROOT / "requirements.lock", package], check=True
    )
    assert not list(venv.glob("lib/*/site-packages/torch"))
    offline = ["unshare", "--map-root-user", "--net", venv / "bin/harm-assets", "scan", "sample"]
    shown = subprocess.run(offline, cwd=empty, capture_output=True, text=True, check=True)
    assert "judged by harm_mini" in shown.stdout and "atlas got worse" in shown.stdout
    shown = subprocess.run([venv / "bin/harm-assets", "run"], cwd=empty, capture_output=True, text=True, check=True)
    assert "length (baseline)" in shown.stdout
    with running_ui(empty, venv / "bin/harm-assets") as ui:
        assert {"datasets/sample", "scores/rouge1_recall", "leaderboard", "report"} < set(ui.asset_keys())
        ui.says("Everything is current")
