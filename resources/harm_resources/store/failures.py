"""What has failed and is not mended yet, so that old results never pass for current ones."""

from collections.abc import Iterable
from typing import NamedTuple

from harm_resources.errors import BatchPending, HarmError
from harm_resources.store.home import Home

# The key of a config that does not load. The other keys are those of assets.
CONFIG = "config"
# The kind of journal entry by which the tables know that a dataset failed.
BROKEN = "broken"


class Failure(NamedTuple):
    message: str
    exit_code: int = 1
    # What was wanted when it failed. Once that changes, the asset is run again.
    stamp: str = ""
    run_id: str = ""
    # It only waits for a provider's batch job.
    pending: bool = False

    def error(self) -> HarmError:
        error = (BatchPending if self.pending else HarmError)(self.message)
        error.exit_code = self.exit_code
        return error


def registered_key(dataset: str, asset: str) -> str:
    """The key of a failure on a dataset that a command registered. It casts no doubt on the config's results."""
    return f"{asset} on {dataset}"


def registered_dataset(key: str) -> str | None:
    """The registered dataset that the key names, if any."""
    return key.partition(" on ")[2] or None


def failures(home: Home) -> dict[str, Failure]:
    return {key: Failure(**body) for key, body in home.journal.current("failure").items()}


def broken_notices(home: Home) -> dict[str, str]:
    """For each dataset that the tables know to have failed. The cause is left out, since it may quote a cell."""
    message = "{} could not be read, so any figures for it are out of date; mend or remove it"
    return {name: message.format(name) for name in sorted(home.journal.current(BROKEN))}


def record_failure(home: Home, key: str, error: HarmError, stamp: str = "", run_id: str = "") -> None:
    failure = Failure(str(error), error.exit_code, stamp, run_id, isinstance(error, BatchPending))
    home.create().journal.put("failure", key, failure._asdict())


def clear_failures(home: Home, keys: Iterable[str]) -> None:
    home.journal.write(("failure", key, None) for key in keys)
