from harm_resources.errors import BatchPending, HarmError
from harm_resources.store.entries import Entry
from harm_resources.store.failures import failures, record_failure
from harm_resources.store.home import Home
from harm_resources.store.migrations import from_format_1


def test_a_failure_is_pending_by_its_type_whatever_it_says(tmp_path):
    home = Home(tmp_path)
    record_failure(home, "batched", BatchPending("not yet").about("scores/judge"))
    record_failure(home, "broken", HarmError("the server said: waiting for a batch"))
    assert {key: failure.pending for key, failure in failures(home).items()} == {"batched": True, "broken": False}


def test_a_pending_batch_that_format_1_recorded_is_still_pending():
    old = [
        Entry("failure", "k", None, {"message": text}) for text in ("8 answers are waiting for a batch.", "HTTP 500")
    ]
    assert [entry.body["pending"] for entry in from_format_1(old)] == [True, False]
