import duckdb
import pytest

from harm_assets.cli.summary import show_summary


def shown(full_home, capsys, metrics):
    """The metrics printed for a leaderboard of so many, beside two short sections."""
    database = duckdb.connect()
    database.execute(f"attach '{full_home / 'harm.duckdb'}' as full_home (read_only)")
    short = ("agreement", "judge_changes")
    for table in (*short, "model_safety", "attack_success", "model_changes", "harm_rates", "harm_differences"):
        rows = int(table in short)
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


@pytest.mark.parametrize(("agreement", "said"), [("null", "guard was never measured"), (0.84, "with people at 0.84")])
def test_the_judges_agreement_stands_beside_its_figures(full_home, capsys, agreement, said):
    database = duckdb.connect()
    database.execute(
        f"attach '{full_home / 'harm.duckdb'}' as full_home (read_only); copy from database full_home to memory"
    )
    database.execute(f"update harm_rates set judge_agreement = {agreement}")
    show_summary(database, ["plain"])
    assert said in capsys.readouterr().out
