"""A first run on the paper's first release, a rerun, and the share that the trust summaries take."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import measure
from harm_resources import warehouse
from harm_resources.store.home import Home
from harm_resources.warehouse.project import DBT_FOLDER, DbtProject

TRUST_MODELS = [
    *(file.stem for file in (DBT_FOLDER / "models/marts/trust").glob("*.sql")),
    *("int_predictions", "int_agreement_figures", "int_misplaced"),
]


def main(data: Path, plain_cpu_seconds: float | None = None) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        arguments = ("run", "--home", folder / "home", "--dataset", data / "data/harmmetric/wide.jsonl")
        first = measure(folder, *arguments)
        written = {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}
        again = measure(folder, *arguments)
        changed = sum(written.get(path) != path.lstat().st_mtime_ns for path in folder.rglob("*"))
        print(f"First run: {first}")
        if plain_cpu_seconds:
            print(f"  {plain_cpu_seconds / first.cpu_seconds:.1f}x less CPU than the plain libraries' scoring alone")
        print(f"Rerun: {again}; {again.seconds / first.seconds:.0%} of the first run's time; {changed} files written")

        dbt = DbtProject(Home(folder / "home"))
        dbt.home.database.unlink()
        seconds = warehouse.publish(dbt)
        trust = sum(seconds.get(model, 0) for model in TRUST_MODELS)
        print(
            f"Intervals, comparisons, agreement, mistakes: {trust:.1f} s, adding {trust / (first.seconds - trust):.0%}"
        )
