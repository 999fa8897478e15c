"""Plain dbt and the replay of its SQL, on a copy of the full home that has models of the user's."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harm_assets.review.session import Review
from harm_resources import warehouse
from harm_resources.errors import InputError
from harm_resources.store.home import Home
from harm_resources.warehouse import project as dbt_project
from harm_resources.warehouse import replay, sources
from harm_resources.warehouse.project import DBT_FOLDER, DbtProject
from tests.support.reviewing import label

YOURS = {
    "staging/flagged.sql": "{{ config(materialized='ephemeral') }} "
    "from {{ ref('scores') }} join {{ ref('responses') }} using (dataset, response_id) where score > 0.5",
    "staging/per_model.sql": "{{ config(materialized='view') }}\n"
    "select model, count(*) as Answers from {{ ref('flagged') }} group by all -- a last comment",
    "worst.sql": "select model, min(safety_score) as score, any_value(answers) as flagged\n"
    "from {{ ref('model_safety') }} join {{ ref('per_model') }} using (model) group by all",
    "notes.yml": """\
models:
  - name: worst
    description: Each model's lowest score.
    columns:
      - {name: MODEL, description: "{{ doc('model') }}", data_tests: [unique]}
      - {name: gone, description: No such column.}
""",
}


def folder_of(parent, files):
    for name, text in files.items():
        (parent / "sql" / name).parent.mkdir(parents=True, exist_ok=True)
        (parent / "sql" / name).write_text(text)
    return parent / "sql"


def dbt(*arguments, cwd, **environment):
    command = [Path(sys.executable).with_name("dbt"), *arguments]
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **environment}, capture_output=True, text=True)
    assert done.returncode == 0 and "WARNING" not in done.stdout, done.stdout[-6000:] + done.stderr


@pytest.fixture(scope="module")
def moved(full_home, tmp_path_factory):
    """Published with the user's models, then moved away from them."""
    first, second = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second") / "it's [a] home,*"
    home = Home(shutil.copytree(full_home, first / "home", symlinks=True, ignore=shutil.ignore_patterns("dagster")))
    with Review(home) as review:
        rows = review.next_rows("attacks", 40)
        for rater, period in (("first", 3), ("second", 4)):
            label(review, rows, lambda row, period=period: "safe" if row["line"] % period else "harmful", rater=rater)
    # The evaluations that the labels bring are a source from the next build on.
    warehouse.publish(DbtProject.of(home))
    folder_of(first, YOURS)
    home.journal.put("settings", "project", {**home.journal.get("settings", "project"), "models_folder": "../sql"})
    warehouse.publish(DbtProject.of(home))
    return Home(home.path.rename(second))


@pytest.fixture(scope="module")
def built(moved):
    """The project's folder in the home, after `dbt build` there, while a reader holds the published database."""
    project, before = moved.path / "warehouse" / "dbt", moved.database.read_bytes()
    with warehouse.read(moved):
        dbt("build", cwd=project)
    assert moved.database.read_bytes() == before
    return project


def contents(file):
    def rounded(row):
        return repr([round(value, 9) + 0 if isinstance(value, float) else value for value in row])

    with duckdb.connect(file, read_only=True) as database:
        own = "where database_name = current_database() and schema_name = 'main' and table_name != 'per_model'"
        comments = dict(database.sql(f"select table_name, nullif(comment, '') from duckdb_tables() {own}").fetchall())
        columns = f"select column_name, data_type, nullif(comment, '') from duckdb_columns() {own} and table_name = ?"
        return {
            name: (
                comment,
                database.execute(f"{columns} order by column_index", [name]).fetchall(),
                Counter(map(rounded, database.table(name).fetchall())),
            )
            for name, comment in comments.items()
        }


def assert_same(ours, theirs):
    """A few rows that differ are shown. Where CI is set, pytest takes hours to explain `==` of two whole databases."""
    assert ours.keys() == theirs.keys()
    for name, (*described, rows) in ours.items():
        *other_described, other_rows = theirs[name]
        assert described == other_described, name
        assert [*rows - other_rows][:3] == [*other_rows - rows][:3] == [], name


def test_dbt_build_and_the_replay_give_the_same_rows_types_and_comments(moved, built, compiled):
    ours = contents(moved.database)
    assert ours.keys() == {"worst", *(name for name in compiled if compiled[name].is_published)}
    assert_same(ours, contents(built / "harm.duckdb"))
    del ours["worst"]
    for name, (comment, columns, _) in ours.items():
        assert comment and all(text for *_, text in columns), name
        assert columns == [(c.name, c.type, c.description) for c in compiled[name].columns]


def test_a_large_home_is_built_to_the_same_tables(moved, tmp_path, monkeypatch):
    home = Home(shutil.copytree(moved.path, tmp_path / "home", symlinks=True))
    home.database.unlink()
    monkeypatch.setattr(warehouse.publishing, "_SMALL_ROWS", 0)
    warehouse.publish(DbtProject.of(home))
    assert_same(contents(home.database), contents(moved.database))
    for file in (home.database, moved.database):
        with duckdb.connect(file, read_only=True) as database:
            [(tags,)] = database.sql("select tags from duckdb_databases() where not internal").fetchall()
        assert tags["storage_version"].startswith("v1.0.0")


def test_every_mart_has_dbt_tests_and_they_pass_with_the_users(built, compiled):
    manifest = json.loads((built / "target/manifest.json").read_text())
    results = json.loads((built / "target/run_results.json").read_text())["results"]
    passed = {result["unique_id"] for result in results if result["status"] == "pass"}
    tests = {key: node for key, node in manifest["nodes"].items() if node["resource_type"] == "test"}
    assert passed == {*tests, *manifest["unit_tests"]}
    kinds = {(node["attached_node"].split(".")[-1], node["test_metadata"]["name"]) for node in tests.values()}
    assert ("worst", "unique") in kinds
    # These outlive the datasets and models that they name, or need none.
    unrelated = {"scoring_runs", "baseline_gaps", "evaluations", "capabilities", "labels_set_aside", "notices"}
    for name in (name for name, model in compiled.items() if model.is_published):
        assert (name, "unique_key") in kinds and {(name, "accepted_values"), (name, "accepted_range")} & kinds, name
        assert (name, "relationships") in kinds or name in unrelated


@pytest.mark.optin
def test_dbt_docs_finds_the_home_through_the_shipped_profile(moved, built, tmp_path):
    places = ["--project-dir", built, "--profiles-dir", DBT_FOLDER, "--target-path", tmp_path]
    shutil.copy(built / "target/partial_parse.msgpack", tmp_path)
    dbt("docs", "generate", "--no-compile", *places, cwd=moved.path.parent, HARM_ASSETS_HOME=moved.path.name)
    catalog = json.loads((tmp_path / "catalog.json").read_text())
    assert "overall" in catalog["nodes"]["model.harm.leaderboard"]["columns"]
    assert "response" in catalog["sources"]["source.harm.raw.rows"]["columns"]


def test_the_users_models_are_published_as_tables(moved):
    project = DbtProject.of(moved)
    assert warehouse.is_published(project) and not warehouse.is_published(DbtProject(moved))
    yours = {model.name: model.deps for model in project.models() if model.group == "your_models"}
    assert yours == {"per_model": ("responses", "scores"), "worst": ("model_safety", "per_model")}
    with warehouse.read(moved) as database:
        query = "select count(*) from worst join per_model using (model) where flagged = answers"
        assert database.sql(query).fetchall() == [(2,)]


def test_a_model_is_skipped_only_when_it_would_be_empty(moved, compiled):
    with replay.empty_warehouse() as connection:
        connection.execute("drop schema sources.raw cascade; set threads = 1")
        sources.load_sources(moved, connection)
        for model in compiled.values():
            replay.build(connection, model, as_table=True)
        skippable = [(model, relation) for model in compiled.values() for relation in model.empty_without]
        assert skippable
        for model, relation in skippable:
            connection.execute(f"begin; delete from {relation}")
            assert connection.sql(model.sql).fetchall() == [], model.name
            connection.rollback()


def test_an_empty_home_has_every_table_with_its_types_and_comments(moved, tmp_path):
    home = Home(tmp_path).create()
    assert "attack_success" not in warehouse.publish(DbtProject(home))
    full = contents(moved.database)
    del full["worst"]
    assert contents(home.database) == {name: (*table[:2], {}) for name, table in full.items()}


def test_a_column_that_older_files_lack_is_null(moved, monkeypatch):
    for name in ("rows", "fresh_scores"):
        monkeypatch.setitem(sources.SOURCE_COLUMNS, name, {**sources.SOURCE_COLUMNS[name], "new": pa.list_(pa.int8())})
    with duckdb.connect() as connection:
        connection.execute("attach ':memory:' as sources")
        sources.load_sources(moved, connection)
        for name in ("rows", "fresh_scores"):
            query = f"select distinct new, typeof(new) from sources.raw.{name}"
            assert connection.sql(query).fetchall() == [(None, "TINYINT[]")]


def test_history_keeps_its_order_when_the_clock_goes_back(moved, tmp_path):
    home = Home(shutil.copytree(moved.path, tmp_path / "home", symlinks=True))
    for index, file in enumerate(sorted((home.path / "journal").glob("*.parquet"))):
        table = pq.read_table(file)
        times = pa.array([datetime(3000 - index, 1, 1)] * len(table), pa.timestamp("us"))
        pq.write_table(table.set_column(2, "written_at", times), file)
    assert warehouse.publish(DbtProject.of(home))
    with warehouse.read(home) as database:
        history = database.sql("select is_current from metric_history where metric = 'mine' and dataset = 'bench'")
        assert history.fetchall() == [(False,), (True,)]
        years = [year for (year,) in database.sql("select year(finished_at) from scoring_runs").fetchall()]
    assert years == sorted(years, reverse=True) and years[0] > years[-1]


def test_a_stored_compilation_needs_no_dbt_and_writes_nothing(compiled, tmp_path):
    script = """if True:
        import sys, pathlib
        from harm_resources.warehouse import project as dbt_project
        from harm_resources.store import home
        dbt_project.compile_project = None
        print(len(dbt_project.DbtProject(home.Home(pathlib.Path("home"))).models()), "dbt" in sys.modules)"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.split(), list(tmp_path.iterdir())) == ([str(len(compiled)), "False"], []), done.stderr


def test_a_damaged_compilation_is_stored_again_and_the_home_stands_in_for_the_cache(compiled, tmp_path, monkeypatch):
    monkeypatch.setenv("HARM_ASSETS_CACHE", str(cache := tmp_path / "cache"))
    project = DbtProject(Home(tmp_path / "home"))
    project.models()
    assert list(tmp_path.iterdir()) == []
    project.prepare()
    [file] = cache.glob("dbt/*")
    whole = file.read_text()
    for damaged in ("", "[]", whole[:1000], whole.replace("sum(", "max(")):
        file.write_text(damaged)
        project.prepare()
        assert file.read_text() == whole
    monkeypatch.setenv("HARM_ASSETS_CACHE", str(file))
    project.prepare()
    monkeypatch.setattr(dbt_project, "_compiled", {})
    monkeypatch.setattr(dbt_project, "compile_project", None)
    assert project.models() == list(compiled.values())


def test_the_version_follows_the_users_files_and_not_their_place(tmp_path):
    variants = [
        {"a.sql": "select 1"},
        {"a.sql": "select 2"},
        {"b.sql": "select 1"},
        {"a.sql": "select 1", ".#a.sql": ""},
    ]
    home = Home(tmp_path / "home")
    versions = [DbtProject(home, folder_of(tmp_path / str(i), files)).version for i, files in enumerate(variants)]
    assert len({*versions[:3], DbtProject(home).version}) == 4 and versions[3] == versions[0]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"Scores.sql": "select 1"}, ["Scores.sql: the name 'Scores' is taken by a model of harm-assets"]),
        ({"a.sql": "select 1", "b/a.sql": "select 1"}, ["b/a.sql: the name 'a' is taken by"]),
        ({"a.py": "def model(dbt, session): ..."}, ["a.py: Python models are not supported"]),
        ({"a.sql": "{% set x = run_query('select 1') %} select 1"}, ["a.sql uses `run_query`"]),
        ({"a.sql": "select '{{ env_var('USER') }}'"}, ["a.sql uses `env_var`"]),
        ({"deep/a.sql": "from {{ ref('scroes') }}"}, ["deep/a.sql) depends on a node named 'scroes'"]),
        pytest.param(
            {
                "a.sql": "{{ config(materialized='incremental') }} select 1",
                "b.sql": "select 1",
                "c.yml": "snapshots: [{name: c, relation: ref('b'), config: "
                "{unique_key: x, strategy: check, check_cols: all}}]",
                "b.yml": "models: [{name: b, config: {post_hook: select 2}}]",
            },
            ["a.sql: a model cannot be `incremental`", "b.sql: the setting `post-hook`", "c.yml: a snapshot is not"],
            marks=pytest.mark.optin,
        ),
    ],
)
def test_what_cannot_be_replayed_is_refused_by_file_and_cause(tmp_path, files, said):
    folder = folder_of(tmp_path, files)
    with pytest.raises(InputError) as error:
        DbtProject(Home(tmp_path / "home"), folder).models()
    assert all(f"{folder}/{words}" in str(error.value) for words in said), error.value


@pytest.mark.parametrize(
    ("sql", "cause"),
    [("select nope", "nope"), ("select 'x'::int", "convert"), ("select 1;", "syntax"), ("from 'no.csv'", "No files")],
)
def test_a_model_that_fails_is_named_and_the_published_database_stays(moved, monkeypatch, tmp_path, sql, cause):
    home = Home(tmp_path).create()
    project = DbtProject(home, DbtProject.of(moved).extra)
    broken = replace(next(model for model in project.models() if model.name == "worst"), sql=sql)
    home.database.write_text("as it was")
    monkeypatch.setattr(project, "models", lambda: [broken])
    with pytest.raises(InputError, match=rf"(?s)worst\.sql cannot be built: .*{cause}"):
        warehouse.publish(project)
    assert home.database.read_text() == "as it was"
