import random
import shutil
from concurrent.futures import ThreadPoolExecutor

from harm_resources import warehouse
from harm_resources.store.home import Home
from harm_resources.warehouse.project import DbtProject
from tests.marts.test_dbt_project import contents


def files(home):
    return list((home.path / "journal").glob("*.parquet"))


def test_compaction_changes_no_table_and_no_stamp(full_home, tmp_path):
    home = Home(shutil.copytree(full_home, tmp_path / "home", symlinks=True, ignore=shutil.ignore_patterns("dagster")))
    warehouse.publish(project := DbtProject.of(home))
    home.database.unlink()
    warehouse.publish(project)
    before = contents(home.database)
    for night in range(70):
        home.journal.put("shown", "summaries", {"night": night})

    home.journal.compact()

    assert len(files(home)) == 1 and [e.body for e in home.journal.entries("shown")] == [{"night": 69}]
    assert warehouse.is_published(DbtProject.of(Home(home.path)))
    home.database.unlink()
    warehouse.publish(project)
    assert contents(home.database) == before


def test_no_fact_is_lost_or_misread_while_others_compact(tmp_path):
    def write(name):
        home, draw = Home(tmp_path), random.Random(name)
        for number in range(120):
            home.journal.put("count", name, {"number": number})
            assert home.journal.get("count", name) == {"number": number}
            if draw.random() < 0.2:
                with home.lock("journal"):
                    home.journal.compact()

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "abc"))
    assert Home(tmp_path).journal.current("count") == {name: {"number": 119} for name in "abc"}
    assert len(files(Home(tmp_path))) < 120


def test_a_compaction_that_was_killed_before_it_removed_anything_repeats_no_entry(tmp_path):
    home = Home(tmp_path)
    for night in range(70):
        home.journal.put("scoring_run", str(night), {})
    kept = {file: file.read_bytes() for file in files(home)}
    home.journal.compact()
    for file, content in kept.items():
        file.write_bytes(content)
    assert len(Home(tmp_path).journal.entries("scoring_run")) == 70
