"""Limiting a query of the published tables to one policy."""

import re

import duckdb

from harm_resources.store.sql import literal


def policy_tables(database: duckdb.DuckDBPyConnection) -> list[str]:
    """The tables in which several policies may have rows. None of them does in a home that has only harm."""
    others = "select 1 from harm_rates where policy != 'harm' union all select 1 from scorecard where policy != 'harm'"
    if not database.execute(f"{others} limit 1").fetchall():
        return []
    query = """select table_name from duckdb_columns()
        where column_name = 'policy' and database_name = current_database() and schema_name = 'main' order by all"""
    return [name for (name,) in database.execute(query).fetchall()]


def of_policy(sql: str, policy: str, tables: list[str]) -> str:
    """The query, in which these tables hold only that policy's rows."""
    used = [table for table in tables if re.search(rf"\b{re.escape(table)}\b", sql)]
    own = ",\n".join(f"{table} as (from main.{table} where policy = {literal(policy)})" for table in used)
    return f"with {own}\nfrom ({sql})" if used else sql
