"""Packing a project that a release has written."""

import shutil
import tarfile
from pathlib import Path

# Dagster's and dbt's own files name the folder that they were written in.
LEFT_OUT = ("dagster", "dbt", "locks", "tmp", "report.html", "__pycache__")


def pack(folder, out):
    home = folder / "harm_data"
    for build in (home / "warehouse").glob("0*"):
        if build != (home / "harm.duckdb").resolve().parent:
            shutil.rmtree(build)
    with tarfile.open(out / "home.tar.xz", "w:xz") as archive:
        archive.add(folder, ".", filter=lambda entry: None if Path(entry.name).name in LEFT_OUT else entry)
