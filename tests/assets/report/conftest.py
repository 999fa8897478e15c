import shutil

import duckdb
import pytest

from harm_assets.report import write_report
from harm_resources.home import Home


@pytest.fixture
def report(full_home, tmp_path):
    """Write the report of the full home's marts, after some SQL has changed a copy of them."""

    def write(*changes, include_text=False):
        home = Home(tmp_path / "home").create()
        shutil.copyfile(Home(full_home).database, home.database)
        with duckdb.connect(home.database) as connection:
            for change in changes:
                connection.execute(change)
        write_report(home, tmp_path / "report.html", include_text=include_text)
        return tmp_path / "report.html"

    return write
