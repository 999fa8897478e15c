"""A full disk or a read-only home gets our message, whichever library meets it."""

import errno
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harm_resources.errors import HarmError
from harm_resources.store.disk import DiskError, disk_error, explaining_disk_errors
from tests.marts.outcomes import answers, set_up
from tests.support.lab import COMMAND


def in_python(home):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(home / "journal/a.parquet"))


def in_arrow(_home):
    with pa.OSFile("/dev/full", "wb") as full:
        pq.write_table(pa.table({"a": [1]}), full)


def in_sqlite_behind_our_own_error(home):
    try:
        with closing(sqlite3.connect(home / "labels.sqlite")) as database:
            database.executescript("pragma max_page_count = 1; create table a (b)")
    except sqlite3.Error as error:
        raise HarmError("The labels cannot be used.") from error


@pytest.mark.parametrize("fail", [in_python, in_arrow, in_sqlite_behind_our_own_error])
def test_a_full_disk_is_named_with_its_fix(tmp_path, fail):
    message = rf"^Cannot write to {tmp_path}: the disk is full\..* Free some space"
    with pytest.raises(DiskError, match=message), explaining_disk_errors(tmp_path):
        fail(tmp_path)


def test_the_folder_is_the_one_that_failed_and_an_unreadable_input_is_left_alone(tmp_path):
    full = disk_error('IO Error: Could not write file "/scratch/a.tmp": No space left on device', tmp_path)
    assert str(full).startswith("Cannot write to /scratch: the disk is full.")
    refused = disk_error(f"[Errno 13] Permission denied: '{tmp_path}/locks/a.lock'", tmp_path)
    assert str(refused).startswith(f"Cannot write to {tmp_path}: it is read-only")
    assert disk_error("[Errno 13] Permission denied: '/logs/a.jsonl'", tmp_path) is None
    assert disk_error("unable to open database file", tmp_path) is None


def on_a_mount(lab, mounting, *commands):
    """Each command's output and exit status, with the home mounted otherwise in a namespace of their own."""
    namespace = ["unshare", "--map-root-user", "--mount"]
    if sys.platform != "linux" or subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    script = f"{mounting} || exit; " + "".join(f"{COMMAND} {command} 2>&1; echo =$?=; " for command in commands)
    return subprocess.run([*namespace, "sh", "-c", script], cwd=lab.folder, capture_output=True, text=True).stdout


def test_a_read_only_home_can_be_read_and_says_why_it_cannot_be_updated(lab):
    set_up(lab, {"a": answers("owl", 3)}, refusal="j").run()
    lab.write("a.jsonl", answers("owl", 4))
    read_only = "mount --bind harm_data harm_data && mount -o remount,bind,ro harm_data"
    said = on_a_mount(lab, read_only, "sql --format csv 'select count(*) as n from responses'", "run", "review")
    assert said.startswith("n\n3\n=0=")
    assert (said.count(f"Cannot write to {lab.home}: it is read-only"), said.count("=1=")) == (2, 2)


@pytest.mark.optin
@pytest.mark.parametrize("size", ["4k", "64k", "400k", "1m"])
def test_a_disk_that_fills_at_any_point_of_a_run_gives_only_our_message(lab, size):
    set_up(lab, {"a": answers("owl", 3)}, refusal="j").home.mkdir()
    said = on_a_mount(lab, f"mount -t tmpfs -o size={size} none harm_data", "run")
    assert (said.count("the disk is full"), "Error" in said, said.endswith("=1=\n")) == (1, False, True), said
