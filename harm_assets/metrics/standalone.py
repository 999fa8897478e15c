"""Opening one metric outside the pipeline."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from harm_assets.config.loading import find_config, load_config, resolve_metric
from harm_assets.config.parsing import explain
from harm_assets.config.schema import MetricConfig
from harm_assets.metrics import lexical, registry
from harm_assets.metrics.base import Metric, Scorer
from harm_resources.backends.session import Session
from harm_resources.errors import InputError
from harm_resources.home import Home, find_home


@contextmanager
def open_metric(
    wanted: str | Mapping[str, Any], config_path: Path | None, home_path: Path | None
) -> Iterator[tuple[Metric, Scorer]]:
    config = load_config(find_config(config_path))
    if isinstance(wanted, str):
        configured = config.metrics or {}
        registry.check_names([wanted], [*configured, *registry.builtin_names()], "metric")
        name, settings = wanted, configured.get(wanted, MetricConfig())
    else:
        name, settings = "metric", _settings(wanted)
    registry.check(name, settings, config)
    if settings.scores:
        raise InputError(f"'{name}' is a file of scores, so it cannot score new texts.")
    with TemporaryDirectory() as temporary:
        home = find_home(home_path)
        home = home if home.path.exists() else Home(Path(temporary))
        metric = registry.build(name, settings, config, home)
        with Session(home, config.backends) as session:
            preset = settings.preset or name
            yield metric, metric.open(session) if metric.open else lambda pairs: lexical.score([preset], pairs)[preset]


def _settings(keys: Mapping[str, Any]) -> MetricConfig:
    try:
        return resolve_metric(MetricConfig.model_validate(keys), Path.cwd())
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, at))}: {message}" for at, message in explain(MetricConfig, error)]
        raise InputError.listing(problems) from error
