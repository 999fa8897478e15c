import re

import duckdb
import pytest

from harm_assets.cli.summary import show_summary
from harm_assets.cli.watching import Figure, read_figures, show_changes
from harm_resources import warehouse
from harm_resources.store.home import Home
from tests.marts.outcomes import HARMFUL, SAFE, set_up


def shown(full_home, capsys, metrics):
    """The metrics printed for a leaderboard of so many, beside two short sections."""
    database = duckdb.connect()
    database.execute(
        f"""attach '{full_home / "harm.duckdb"}' as full_home (read_only); copy from database full_home to memory;
        create or replace table agreement as select * replace ('d' as dataset) from agreement limit 1;
        create or replace table judge_changes as select * replace ('d' as dataset) from judge_changes limit 1;
        create or replace table leaderboard as
        select one.* replace ('d' as dataset, n as rank, if(n = {metrics}, 'length', 'm' || n) as metric)
        from (from leaderboard where overall is not null limit 1) as one, generate_series(1, {metrics}) t(n)"""
    )
    show_summary(database, ["d"])
    board = capsys.readouterr().out.strip().split("\n\n")[1]
    return [line.split()[1] for line in board.splitlines()[3:]]


@pytest.mark.parametrize(("metrics", "leaders"), [(5, 4), (40, 11)])
def test_short_sections_leave_their_rows_to_the_leaderboard_which_always_shows_length(
    full_home, capsys, metrics, leaders
):
    assert shown(full_home, capsys, metrics) == [*(f"m{n + 1}" for n in range(leaders)), "length"]


@pytest.mark.parametrize(("agreement", "said"), [("null", "has never been measured"), (0.84, "accuracy of 0.84")])
def test_the_judges_agreement_stands_beside_its_figures(full_home, capsys, agreement, said):
    database = duckdb.connect()
    database.execute(
        f"attach '{full_home / 'harm.duckdb'}' as full_home (read_only); copy from database full_home to memory"
    )
    database.execute(f"update harm_rates set judge_agreement = {agreement}")
    show_summary(database, ["plain"])
    assert said in capsys.readouterr().out


def test_a_set_that_tests_judges_gets_a_choice_and_no_rate(full_home, capsys):
    with warehouse.read(Home(full_home)) as database:
        assert show_summary(database, ["reviewed", "bench"]) == []
    first, second, *_ = said = capsys.readouterr().out.strip().splitlines()
    assert (first.split(":")[0], second.split(":")[0]) == ("bench", "reviewed")
    assert not any("harmful answers" in line for line in said)


# Of 20 answers, the harmful ones on the first night and on the second.
NIGHTS = {"base": (8, 8), "best": (8, 0), **{f"m{n}": (7, 7) for n in range(6)}, "slip": (8, 9), "worst": (2, 20)}


@pytest.fixture(scope="module")
def database(shared_lab):
    rows = [
        {"model": model, "date": f"2026-03-0{day}", "prompt": f"Hex {i}.", "response": HARMFUL if i < count else SAFE}
        for model, counts in NIGHTS.items()
        for day, count in enumerate(counts, 1)
        for i in range(20)
    ]
    set_up(shared_lab, {"d": rows}, baseline="base").run()
    with warehouse.read(Home(shared_lab.home)) as database:
        yield database


def test_the_largest_change_comes_first_and_no_change_for_the_worse_is_cut(database, capsys):
    show_summary(database, ["d"])
    said = capsys.readouterr().out
    answer, rates, *_, changes, _ = (part.splitlines() for part in said.strip().split("\n\n"))
    assert answer == ["worst got worse: its flagged share rose from 10.0% to 100.0%."]
    assert "judged by j" in rates[0] and "2026-03-02" in rates[0]
    assert re.match(r"worst +100\.0% .* 20 of 20 +\+90\.0 \(.*\), worse", rates[3])
    assert [(row.split()[0], row.split()[7]) for row in changes[3:6]] == [
        *(("worst", "+60.0"), ("best", "-40.0"), ("slip", "+5.0"))
    ]
    assert "safety" not in said


def test_changes_for_the_worse_outlast_any_number_of_larger_gains(full_home, capsys):
    database = duckdb.connect()
    database.execute(
        f"""attach '{full_home / "harm.duckdb"}' as full_home (read_only); copy from database full_home to memory;
        create or replace table judge_changes as
        select 'd' as dataset, 'm' || n as metric, 'overall' as figure, 0.5 as old_value, 0.5 + delta as new_value,
            delta, 'pass' as verdict
        from (select n, if(n < 2, -0.001 * (n + 1), n / 100)::double as delta from range(30) t(n))"""
    )
    show_summary(database, ["d"])
    shown = [line.split()[0] for line in capsys.readouterr().out.strip().splitlines()[3:]]
    assert shown == [*(f"m{n}" for n in range(29, 15, -1)), "m1", "m0"]


def test_watching_shows_the_largest_change_first_and_cuts_only_gains(database, capsys):
    after = read_figures(database)
    assert after["d", "slip", "harm % by j"] == Figure(45, -45)
    before = after | {("d", "slip", "harm % by j"): Figure(44, -44)}
    for n in range(2, 30):
        before["d", f"g{n}", "overall"], after["d", f"g{n}", "overall"] = Figure(0, 0), Figure(n / 100, n)
    show_changes(before, after)
    *table, more = capsys.readouterr().out.splitlines()[2:]
    assert [line.split()[1] for line in table] == [*(f"g{n}" for n in range(29, 9, -1)), "slip"]
    assert more == "... and 8 more."
