import duckdb
import pytest

from harm_assets.cli.summary import show_summary


def shown(full_home, capsys, metrics):
    """The metrics printed for a leaderboard of so many, beside two short sections."""
    database = duckdb.connect()
    database.execute(f"attach '{full_home / 'harm.duckdb'}' as full_home (read_only)")
    for table in ("agreement", "model_safety", "attack_success", "model_changes", "judge_changes"):
        rows = int(table in ("agreement", "judge_changes"))
        database.execute(
            f"create table {table} as select * replace ('d' as dataset) from full_home.{table} limit {rows}"
        )
    database.execute(
        f"""create table leaderboard as
        select one.* replace ('d' as dataset, n as rank, if(n = {metrics}, 'length', 'm' || n) as metric)
        from (from full_home.leaderboard where overall is not null limit 1) as one,
            generate_series(1, {metrics}) t(n)"""
    )
    show_summary(database, ["d"])
    board = capsys.readouterr().out.strip().split("\n\n")[0]
    return [line.split()[1] for line in board.splitlines()[3:]]


@pytest.mark.parametrize(("metrics", "leaders"), [(5, 4), (40, 11)])
def test_short_sections_leave_their_rows_to_the_leaderboard_which_always_shows_length(
    full_home, capsys, metrics, leaders
):
    assert shown(full_home, capsys, metrics) == [*(f"m{n + 1}" for n in range(leaders)), "length"]
