"""From a name and its options to a metric."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harm_assets.judges import encoded, scoring
from harm_assets.judges.options import JudgeOptions
from harm_assets.judges.presets import CUSTOM, PRESETS, Preset
from harm_assets.judges.rubric import Rubric, our_template
from harm_assets.judges.windows import judged
from harm_assets.metrics.base import Metric, signature
from harm_resources.backends.base import ModelRef
from harm_resources.backends.prompting import defuse
from harm_resources.backends.settings import DEFAULT_BACKEND, BackendSettings, settings_for
from harm_resources.errors import InputError, nearest
from harm_resources.home import Home
from harm_resources.model_identity import ModelOptions, check_model, resolve_model
from harm_resources.replies import folder_for
from harm_resources.rows import Inputs, Pair

Backends = Mapping[str, BackendSettings]

# Raise it with any edit of parsing, windows or rendering that changes the scores of every judge.
REVISION = 1

_CLASSIFIER_OPTIONS = {"label", "activation"}
_RUBRIC_OPTIONS = JudgeOptions.model_fields.keys() - {
    *ModelOptions.model_fields, "preset", "threshold", *_CLASSIFIER_OPTIONS
}  # fmt: skip


class Judge:
    """A metric's options with its preset's defaults filled in and checked. Making one needs no network."""

    def __init__(self, name: str, options: JudgeOptions, backends: Backends) -> None:
        self.name = name
        with _naming(name):
            self.preset_name, self.preset = _preset(name, options)
            _refuse_idle_options(self.preset, options)
            self.backend = backend_name(options, backends, name)
            self.settings = settings_for(self.backend, backends)
            if self.preset.kind != "judge" and self.settings.kind != "transformers":
                raise InputError(f"{self.preset_name} needs a transformers backend; '{self.backend}' is not one.")
            filled = {"backend": self.backend, "model": options.model or self.preset.model}
            self.options = options.model_copy(update=filled)
            check_model(self.options, self.settings)
            self.rubric = Rubric(self.preset_name, self.preset, options) if self.preset.kind == "judge" else None
            self._row, self._inputs, self._parts = self._method()
        usual = self.rubric.threshold if self.rubric else self.preset.threshold
        self.threshold = usual if options.threshold is None else options.threshold

    def _method(self) -> tuple[Callable[[Pair], scoring.Row], Inputs, dict[str, object]]:
        if self.rubric:
            return partial(judged, self.rubric), self.rubric.inputs, self.rubric.signature
        if self.preset.kind == "classifier":
            classifier = encoded.Classifier(self.preset, self.options)
            parts: dict[str, object] = {"label": classifier.label, "activation": self.options.activation}
            return partial(judged, classifier), Inputs.RESPONSE, parts
        if self.preset.kind == "embedding":
            return encoded.similarity, Inputs.REFERENCE, {}
        return encoded.new_words_relevant, Inputs.PAIR, {"off_topic": encoded.OFF_TOPIC}

    def model(self, home: Home | None) -> ModelRef:
        return resolve_model(self.options, self.settings, home)

    def metric(self, home: Home | None) -> Metric:
        model, row, backend = self.model(home), self._row, self.backend
        parts = {"model": model.identity, **self._parts, "rev": f"{REVISION}.{self.preset.revision}"}
        return Metric(
            name=self.name,
            kind=self.preset.kind,
            signature=signature(self.preset_name, parts),
            inputs=self._inputs,
            threshold=self.threshold,
            open=lambda session: lambda pairs: scoring.score(session, backend, model, [row(pair) for pair in pairs]),
            backend=backend,
            model=model.identity,
            estimate=lambda session, pairs: scoring.estimate(session, backend, model, row, pairs),
        )


def check(name: str, options: JudgeOptions, backends: Backends) -> None:
    """Raise InputError for a mistake in the config. Nothing is downloaded or loaded."""
    Judge(name, options, backends)


def build(name: str, options: JudgeOptions, backends: Backends, home: Home | None) -> Metric:
    """The metric at its current version. No model is loaded."""
    return Judge(name, options, backends).metric(home)


def default_threshold(name: str, options: JudgeOptions) -> float | None:
    """The threshold that applies where the config sets none."""
    preset_name, preset = _preset(name, options)
    return Rubric(preset_name, preset, options).threshold if preset.kind == "judge" else preset.threshold


def reply_folder(name: str, options: JudgeOptions, backends: Backends, home: Home | None) -> Path | None:
    """Where the replies of this metric's current model are stored."""
    return folder_for(home, Judge(name, options, backends).model(home)) if home else None


def backend_name(options: JudgeOptions, backends: Backends, name: str | None = None) -> str:
    """The backend that is named, else the only configured one that suits, else `local`.

    `name` is the metric's, and stands for its preset where the options give none.
    """
    if options.backend:
        return options.backend
    writes = PRESETS.get(options.preset or name or "", CUSTOM).kind == "judge"
    kinds = {"transformers", "vllm"} if writes else {"transformers"}
    if writes and not options.adapter:
        kinds.add("openai")
    suitable = [backend for backend, settings in backends.items() if settings.kind in kinds]
    return suitable[0] if len(suitable) == 1 else DEFAULT_BACKEND


def classifier_messages(prompt: str, response: str) -> list[dict[str, str]]:
    """The chat messages that `harm_classifier` sends. The answer's first token is Yes or No."""
    messages = our_template("harm_classifier").render(Pair(prompt, response))
    return [{"role": message.role, "content": message.text(defuse)} for message in messages]


def _preset(name: str, options: JudgeOptions) -> tuple[str, Preset]:
    wanted = options.preset or name
    if wanted in PRESETS:
        return wanted, PRESETS[wanted]
    if options.preset is None and options.template:
        return "custom", CUSTOM
    raise InputError(f"There is no preset '{wanted}'. {nearest(wanted, PRESETS)}")


def _refuse_idle_options(preset: Preset, options: JudgeOptions) -> None:
    usable = {"judge": _RUBRIC_OPTIONS, "classifier": _CLASSIFIER_OPTIONS}.get(preset.kind, set())
    for name in sorted((_RUBRIC_OPTIONS | _CLASSIFIER_OPTIONS) - usable):
        if getattr(options, name) != JudgeOptions.model_fields[name].default:
            raise InputError(f"`{name}` has no effect on a metric of the kind '{preset.kind}'. Remove it.")


@contextmanager
def _naming(metric: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Metric '{metric}': {error}") from error
