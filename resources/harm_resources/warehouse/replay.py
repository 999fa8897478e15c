"""Building dbt's compiled models straight in DuckDB."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from harm_resources.errors import InputError
from harm_resources.store.sql import literal
from harm_resources.warehouse.compiler import YOURS, Column, Model
from harm_resources.warehouse.sources import create_empty_sources

# A model that is at fault itself, as opposed to the disk or the memory.
_WRONG_SQL = (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError, duckdb.IntegrityError)


def replay(
    connection: duckdb.DuckDBPyConnection, models: Sequence[Model], yours: Path | None, is_small: bool
) -> dict[str, float]:
    """Fill a copy of `empty_database`, attached as `harm`. Returns the seconds of each model whose SQL was run.

    On small data, planning a query costs more than running it, so a view is computed once, and not planned again for
    every model that reads it.
    """
    seconds = {}
    for model in models:
        started = time.perf_counter()
        if not any(_is_empty(connection, _temporary(relation)) for relation in model.empty_without):
            try:
                _run(connection, model, is_small)
            except duckdb.Error as error:
                if model.group != YOURS or not (isinstance(error, _WRONG_SQL) or "No files found" in str(error)):
                    raise
                raise InputError(f"{yours}/{model.file} cannot be built: {error}") from error
            seconds[model.name] = time.perf_counter() - started
        elif not model.is_published:
            connection.execute(f"create temp table {_temporary(model.relation)} ({_definitions(model)})")
    return seconds


def _run(connection: duckdb.DuckDBPyConnection, model: Model, is_small: bool) -> None:
    relation, sql = _temporary(model.relation), f"(\n{_temporary(model.sql)}\n)"
    if model.group == YOURS:
        connection.execute(f"create table {relation} as {sql}")
        _describe(connection, model, _columns(connection, model))
    elif model.is_published:
        connection.execute(f"insert into {relation} {sql}")
    else:
        connection.execute(f"create temp {'table' if model.is_table or is_small else 'view'} {relation} as {sql}")


def _temporary(sql: str) -> str:
    """The SQL with the unpublished models as temporary ones, which are neither compressed nor written to the file."""
    return sql.replace('"harm"."staging".', "temp.main.")


def build(connection: duckdb.DuckDBPyConnection, model: Model, as_table: bool = False) -> None:
    """Build one model where dbt would."""
    kind = "table" if model.is_table or as_table else "view"
    connection.execute(f"create or replace {kind} {model.relation} as (\n{model.sql}\n)")


def empty_database(models: Sequence[Model]) -> bytes:
    """A database file with our published tables and their descriptions, which take longer than a small build."""
    with TemporaryDirectory() as folder:
        file = Path(folder, "harm.duckdb")
        with duckdb.connect(file, config={"storage_compatibility_version": "v1.0.0"}) as connection:
            connection.begin()
            for model in (model for model in models if model.is_published and model.group != YOURS):
                connection.execute(f"create table {model.relation} ({_definitions(model)})")
                _describe(connection, model, model.columns)
            connection.commit()
        return file.read_bytes()


def _definitions(model: Model) -> str:
    return ", ".join(f"{_quoted(column.name)} {column.type}" for column in model.columns)


def _is_empty(connection: duckdb.DuckDBPyConnection, relation: str) -> bool:
    return not connection.execute(f"select 1 from {relation} limit 1").fetchall()


def _describe(connection: duckdb.DuckDBPyConnection, model: Model, columns: Sequence[Column]) -> None:
    texts = {f"table {model.relation}": model.description}
    texts.update({f"column {model.relation}.{_quoted(column.name)}": column.description for column in columns})
    for what, text in texts.items():
        if text:
            connection.execute(f"comment on {what} is {literal(text)}")


def _columns(connection: duckdb.DuckDBPyConnection, model: Model) -> tuple[Column, ...]:
    """Those that the built model has. As in dbt, a description of any other column is ignored."""
    texts = {column.name.lower(): column.description for column in model.columns}
    found = connection.execute(f"describe {model.relation}").fetchall()
    return tuple(Column(name, texts.get(name.lower(), ""), kind) for name, kind, *_ in found)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def empty_warehouse() -> Iterator[duckdb.DuckDBPyConnection]:
    """A session in memory, whose sources have no rows."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("attach ':memory:' as sources; attach ':memory:' as harm; use harm; create schema staging")
        create_empty_sources(connection)
        yield connection


def with_types(models: Sequence[Model]) -> list[Model]:
    """Our models' columns do not depend on the data. The user's may, and their SQL is run only to publish it."""
    typed = []
    with empty_warehouse() as connection:
        for model in models:
            if model.group != YOURS:
                build(connection, model, as_table=True)
            typed.append(model if model.group == YOURS else replace(model, columns=_columns(connection, model)))
    return typed
