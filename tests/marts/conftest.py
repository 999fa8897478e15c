import pyarrow as pa
import pytest

from harm_resources.store.home import Home
from harm_resources.warehouse import replay
from harm_resources.warehouse.project import DbtProject


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    project = DbtProject(Home(tmp_path_factory.mktemp("home")))
    project.prepare()
    return {model.name: model for model in project.models()}


@pytest.fixture(scope="session")
def _empty_models(compiled):
    with replay.empty_warehouse() as connection:
        for model in compiled.values():
            replay.build(connection, model)
        yield connection


@pytest.fixture
def models(compiled, _empty_models):
    """Fill some relations with rows, build some models from them, and return the connection."""
    connection = _empty_models

    def build(inputs, *names):
        for name, columns in inputs.items():
            relation = f"sources.{name}" if name.startswith("raw.") else name
            connection.register("given", pa.table(columns))
            connection.execute(f"delete from {relation}; insert into {relation} by name from given")
        for name in names:
            replay.build(connection, compiled[name])
        return connection

    yield build
    filled = "select concat_ws('.', database_name, schema_name, table_name) from duckdb_tables() where estimated_size"
    for (relation,) in connection.sql(filled).fetchall():
        connection.execute(f"create or replace table {relation} as from {relation} limit 0")
