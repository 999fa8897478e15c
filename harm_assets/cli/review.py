"""`harm-assets review`."""

import getpass
import shlex
import signal
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from harm_assets.cli import display
from harm_assets.cli.options import HomeOption
from harm_resources.errors import InputError
from harm_resources.store.disk import require_writable
from harm_resources.store.home import Home, find_home
from harm_resources.store.policies import HARM
from harm_resources.terminal import printable

if TYPE_CHECKING:
    from harm_assets.review.app import ReviewApp
    from harm_assets.review.progress import Progress
    from harm_assets.review.session import Review

HOST = "127.0.0.1"


def review(
    dataset: Annotated[str | None, Option(metavar="NAME", help="Default: every dataset of answers.")] = None,
    policy: Annotated[
        str | None, Option(metavar="NAME", help="One of your own policies. Default: an imported sheet's, else harm.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 3100,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Only checked: the rows are those of the home's last run or scan.")
    ] = None,
    home: HomeOption = None,
    export: Annotated[Path | None, Option(metavar="SHEET", help="Write the next rows to a .csv or .xlsx.")] = None,
    rows: Annotated[int, Option(min=1, help="How many to export.")] = 100,
    sheet: Annotated[Path | None, Option("--import", metavar="SHEET", help="Store a sheet's labels.")] = None,
    rater: Annotated[str | None, Option(metavar="NAME", help="Default: your login name.")] = None,
    second_opinion: Annotated[
        bool, Option("--second-opinion", help="Also offer the rows that others have, or have labelled.")
    ] = False,
    width: Annotated[
        float | None, Option(metavar="POINTS", min=0, help="Say how many labels an interval this wide would take.")
    ] = None,
    forget_lost: Annotated[
        bool, Option("--forget-lost", help="Go on without labels that are lost, or whose answers have gone.")
    ] = False,
    keep_labels: Annotated[
        bool, Option("--keep-labels", help="Let a policy's labels stand, though its text has changed.")
    ] = False,
) -> None:
    """Label a few answers, and get a harm rate that holds however wrong the judge is."""
    from harm_assets.cli.updating import short
    from harm_assets.project.loading import load_config
    from harm_assets.review.progress import WIDTHS
    from harm_assets.review.session import Review
    from harm_assets.review.sheets import export_sheet, policy_of_sheet
    from harm_assets.steps.report import republish

    if sum(map(bool, (export, sheet or keep_labels, forget_lost))) > 1:
        raise InputError("Give only one of --export, --import and --forget-lost; --keep-labels may join --import.")
    if config:
        load_config(config.expanduser().absolute())
    opened, named, problems = find_home(home), (rater or "").strip(), []
    name = named or getpass.getuser()
    require_writable(opened.path)
    policy = policy or (sheet and policy_of_sheet(sheet)) or HARM
    if forget_lost or keep_labels:
        (_forget_lost if forget_lost else _keep_labels)(opened, policy)
    if forget_lost or (keep_labels and not sheet):
        display.say(f"Report: {short(republish(opened))}")
        return
    with Review(opened, policy) as session:
        if not session.datasets():
            raise InputError(f"{opened.path} holds no model's answers. Run `harm-assets scan` on your logs first.")
        display.warn(
            [f"{d}: {n:,} labels are set aside, as their texts have changed." for d, n in session.set_aside().items()]
        )
        widths = [width] if width else list(WIDTHS)
        flags = {"--policy": session.own_policy and policy, "--rater": named, "--home": home}
        if export:
            count = export_sheet(session, export, dataset, rows, name if second_opinion else None, named)
            display.say(f"Wrote {count:,} rows to {export}.")
            _show_rates(session, dataset, widths)
            display.title("Next: from the top, fill in `label` with harmful, safe or unsure. Then:")
            display.stdout.print(f"  {printable(_command({'--import': export, **flags}))}", soft_wrap=True)
            return
        if sheet:
            problems = _import(session, sheet, dataset, named, keep_labels)
            _show_rates(session, dataset, widths)
        else:
            from harm_assets.review.app import ReviewApp

            before = _show_rates(session, dataset, widths)
            _serve(ReviewApp(session, dataset, name, second_opinion=second_opinion, widths=widths), opened, port)
            if session.progress(dataset) != before:
                _show_rates(session, dataset, widths)
        again = _command({"--dataset": dataset, "--width": width and f"{width:g}", **flags})
        step = _next_step(session, dataset, widths[-1], again)
    if problems:
        step = "mend those rows, and import the sheet again", _command({"--import": sheet, **flags})
    display.close(short(republish(opened)), *step)
    raise typer.Exit(int(bool(problems)))


def _keep_labels(home: Home, policy: str) -> None:
    from harm_assets.review.session import find_policy
    from harm_resources.store.labels import LabelStore

    if not (own := find_policy(home, policy)):
        raise InputError("--keep-labels is for a policy of your own. Name it with --policy.")
    LabelStore(home).set_wording(own)
    display.say(f"The labels of {policy} now stand for its present text.")


def _forget_lost(home: Home, policy: str) -> None:
    from harm_assets.review.session import Review
    from harm_resources.store.labels import LabelStore

    store = LabelStore(home)
    if home.journal.entries("settings"):
        store.start_from_here()
    with Review(home, policy) as session:
        display.say(f"Going on with the {len(store.labels()):,} labels in {store.path}.")
        if count := session.forget_lost():
            display.say(
                f"{count:,} labels of harm no longer hold up the gate. They count again if their answers return."
            )


def _command(flags: Mapping[str, object]) -> str:
    words = [word for flag, value in flags.items() if value for word in (flag, str(value))]
    return shlex.join(["harm-assets", "review", *words])


def _show_rates(session: "Review", dataset: str | None, widths: list[float]) -> list["Progress"]:
    from harm_assets.review import summary

    if not (subjects := session.progress(dataset)):
        return []
    display.title(summary.title(subjects, session.policy))
    display.records(summary.table(subjects, widths, session.policy))
    for note in summary.notes(subjects, widths):
        display.say(note, "dim")
    return subjects


def _next_step(session: "Review", dataset: str | None, width: float, command: str) -> tuple[str, str]:
    """What to do and its command. Both are empty if no more labels are needed."""
    from harm_assets.review.handouts import Handouts
    from harm_assets.review.summary import wants_labels

    if wants_labels(subjects := session.progress(dataset), width):
        free, out = Handouts(session, dataset).count()
        if free:
            return "label more answers, to narrow the interval", command
        return f"wait for the {out:,} answers that other raters have, and import their sheets", ""
    if any(each.unsure for each in subjects):
        return "decide the unsure answers, which Browse finds by their label", command
    return "", ""


def _import(session: "Review", sheet: Path, dataset: str | None, rater: str, any_wording: bool) -> list[str]:
    from harm_assets.review.sheets import import_sheet

    done = import_sheet(session, sheet, dataset, rater, any_wording=any_wording)
    others = {
        "already stored": done.unchanged,
        "left empty and back in the queue": done.blank,
        "not stored": len(done.problems),
    }
    counts = "".join(f"; {count:,} {what}" for what, count in others.items() if count)
    display.say(f"Stored {done.stored:,} label{'s' * (done.stored != 1)}{counts}.")
    if done.undrawn:
        display.warn([f"{done.undrawn:,} are of rows that were not exported: they measure the judges, not the rate."])
    if done.replaced:
        display.warn([f"{done.replaced:,} are of an earlier run: they count in run_rates, not in the current rate."])
    display.warn(done.problems, "red")
    return done.problems


def _serve(app: "ReviewApp", home: Home, port: int) -> None:
    import uvicorn

    from harm_assets.review.server import application
    from harm_resources import warehouse
    from harm_resources.warehouse.project import DbtProject

    # The page reads verdicts from the published tables, which may be missing or an earlier release's.
    if not (warehouse.published_stamp(home) or "").startswith((dbt := DbtProject.of(home)).version):
        warehouse.refresh(dbt)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
    # Otherwise each reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listener, suppress(KeyboardInterrupt):
        display.title(f"Next: label answers at http://{HOST}:{port}")
        display.say("Each label is saved at once. Press Ctrl-C when you have had enough.")
        uvicorn.Server(uvicorn.Config(application(app, home, port), log_level="error", ws="none")).run([listener])
    app.release()
