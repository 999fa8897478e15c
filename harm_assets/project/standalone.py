"""Opening one metric outside the pipeline."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harm_assets.config.loading import find_config
from harm_assets.config.schema import SafetyConfig
from harm_assets.metrics import registry
from harm_assets.metrics.base import Metric, Scorer
from harm_assets.metrics.python.given import GivenFunction
from harm_assets.project.loading import checked_metric, load_config
from harm_resources.backends.session import Session
from harm_resources.errors import InputError
from harm_resources.store.disk import explaining_disk_errors, is_writable
from harm_resources.store.home import Home, find_home


@contextmanager
def open_metric(
    wanted: str | Mapping[str, Any] | Callable[..., Any], config_path: Path | None, home_path: Path | None
) -> Iterator[tuple[Metric, Scorer, SafetyConfig]]:
    loaded = load_config(find_config(config_path))
    config, configured = loaded.config, loaded.metrics
    if isinstance(wanted, str):
        registry.check_metric_names([wanted], configured, config)
        kind = configured.get(wanted) or checked_metric(wanted, {}, config, config.folder)
    elif callable(wanted):
        kind = GivenFunction.of(wanted, config)
    else:
        kind = checked_metric("metric", wanted, config, Path.cwd())
    home = find_home(home_path)
    with explaining_disk_errors(home.path), TemporaryDirectory() as temporary:
        home = home if home.path.exists() else Home(Path(temporary))
        home = home if is_writable(home.path) else Home(home.path, read_only=True)
        metric = kind.metric(home)
        if not metric.open:
            raise InputError(f"'{kind.name}' is a file of scores, so it cannot score new texts.")
        with Session(home, config.backends) as session:
            yield metric, metric.open(session), config.safety
