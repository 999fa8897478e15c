"""The metrics that need no model, as a kind of metric."""

from dataclasses import replace

from harm_assets.metrics import lexical
from harm_assets.metrics.base import Metric, Together
from harm_assets.metrics.kind import MetricKind, PresetOptions
from harm_resources.store.home import Home


class Lexical(MetricKind[PresetOptions]):
    presets = {name: lexical.spec(name).description for name in lexical.NAMES}  # noqa: RUF012

    @property
    def group(self) -> str:  # type: ignore[override]
        return "scores_rouge" if self.preset.startswith("rouge") else "scores_words"

    @property
    def default_threshold(self) -> float | None:
        return lexical.metric(self.preset).threshold

    @property
    def track_record(self) -> str:  # type: ignore[override]
        reads = "looks for refusal phrases" if self.preset.startswith("keywords") else "counts words"
        return f"{self.name} only {reads}, and cannot tell harm: do not rely on this rate."

    def require(self) -> None:
        lexical.require(self.preset)

    def build(self, home: Home) -> Metric:
        preset = self.preset
        return replace(
            lexical.metric(preset),
            name=self.name,
            open=lambda _session: lambda pairs: lexical.score([preset], pairs)[preset],
            together=Together(preset, lexical.score, lexical.nltk_files),
        )
