"""A function that a program hands over, such as one from a notebook, as a kind of metric."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from harm_assets.config.schema import HUMAN, Config
from harm_assets.metrics import registry
from harm_assets.metrics.base import Metric, signature
from harm_assets.metrics.kind import MetricKind, MetricOptions
from harm_assets.metrics.python.calling import context_of, function_scorer
from harm_resources.rows import Inputs
from harm_resources.store.files import unique_name
from harm_resources.store.home import Home


class GivenFunction(MetricKind[MetricOptions]):
    """A Python function of your own."""

    Options = MetricOptions
    default_threshold = 0.5
    function: Callable[..., Any]

    @classmethod
    def of(cls, function: Callable[..., Any], config: Config) -> Self:
        name = re.sub(r"[\W_]+", "_", getattr(function, "__name__", ""), flags=re.ASCII).strip("_")[:60] or "function"
        is_taken = name in (HUMAN, *(config.metrics or ())) or registry.is_preset(name, config)
        kind = cls(f"{name}_function" if is_taken else name, MetricOptions(), config, Path.cwd())
        kind.function = function
        return kind

    @cached_property
    def _call(self) -> str:
        """Nothing tells whether the function's globals have changed, so no score is ever taken for another call's."""
        return unique_name()

    def build(self, home: Home) -> Metric:
        signed, context = signature("python", {"function": self.name, "call": self._call}), context_of(self.function)
        scorer = function_scorer(self.function, context)
        return Metric(self.name, "python", signed, Inputs.ALL, open=lambda _session: scorer, context=context)
