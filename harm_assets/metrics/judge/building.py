"""Building a model judge's metric from its name and options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from harm_assets.metrics.base import Metric, Scorer, errors_about, signature
from harm_assets.metrics.judge import encoders, hub, scoring
from harm_assets.metrics.judge.asking import JudgeClient
from harm_assets.metrics.judge.options import JudgeOptions
from harm_assets.metrics.judge.preflight import MOST_CALLS, Preflight, with_preflight
from harm_assets.metrics.judge.presets import AGENT_JUDGE, CUSTOM, PRESETS, RATE_JUDGE, Preset
from harm_assets.metrics.judge.rubric import Rubric, builtin_template
from harm_assets.metrics.judge.windows import score_in_windows, score_transcript
from harm_resources.backends.base import ModelRef, Task
from harm_resources.backends.model_identity import ModelOptions, check_model, resolve_model
from harm_resources.backends.prompting import escape_control_tokens
from harm_resources.backends.session import Session
from harm_resources.backends.settings import DEFAULT_BACKEND, BackendSettings, settings_for
from harm_resources.errors import InputError, nearest
from harm_resources.rows import Context, Inputs, Pair, digest
from harm_resources.store.home import Home
from harm_resources.terminal import stderr

Backends = Mapping[str, BackendSettings]

# Raise it with any edit of parsing, windows or rendering that changes the scores of every judge that writes.
REVISION = 2
# The same for classifiers, embeddings and baselines, which have no reply to parse.
_ENCODER_REVISION = 1

_OPTIONS = JudgeOptions.model_fields.keys() - {*ModelOptions.model_fields, "preset", "threshold"}
_USABLE = {
    "complete": _OPTIONS - {"label", "activation"},
    "classify": {"label", "activation", "template", "recipe"},
    "moderate": {"label", "readout"},
    "embed": set(),
}


class Judge:
    """A metric's options with its preset's defaults filled in and checked. Making one needs no network."""

    def __init__(self, name: str, options: JudgeOptions, backends: Backends) -> None:
        self.name = name
        with errors_about(f"Metric '{name}'"):
            self.preset_name, self.preset = _preset(name, options)
            _reject_unused_options(self.preset, options)
            self.backend = backend_name(options, backends, name)
            self.settings = settings_for(self.backend, backends)
            if (task := _backend_task(self.preset)) not in self.settings.tasks:
                usual_kind = "an openai" if self.preset.moderates else "a transformers"
                raise InputError(
                    f"{self.preset_name} needs {usual_kind} backend, or another that can {task}; "
                    f"'{self.backend}' cannot."
                )
            if not self.settings.takes_template_args:
                self.preset = replace(self.preset, template_args=None)
            filled = {"backend": self.backend, "model": self._model_name(options.model)}
            self.options = options.model_copy(update=filled)
            check_model(self.options, self.settings)
            self.rubric = Rubric(self.preset_name, self.preset, options) if self.preset.kind == "judge" else None
            has_two = self.preset_name == RATE_JUDGE and not options.template
            self._for_agents = Rubric(AGENT_JUDGE, PRESETS[AGENT_JUDGE], options) if has_two else None
            self._task, self._inputs, self._parts = self._method()
        usual = self.rubric.threshold if self.rubric else self.preset.threshold
        self.threshold = usual if options.threshold is None else options.threshold

    def _model_name(self, given: str | None) -> str | None:
        """The model to ask: on a server the adapter's own name, and on a local backend its base model."""
        if not self.preset.adapter:
            return given or self.preset.model
        if self.settings.hosted:
            return given or self.preset.adapter[0]
        if not self.settings.adapters:
            raise InputError(f"{self.preset_name} is a LoRA adapter, which '{self.backend}' cannot load.")
        return self.preset.model if given in (None, self.preset.adapter[0]) else given

    def _method(self) -> tuple[Callable[[Pair], scoring.ScoringTask], Inputs, dict[str, object]]:
        if self.rubric:
            agents = {"agents": self._for_agents.signature["template"]} if self._for_agents else {}
            return partial(_ask, self.rubric, self._for_agents), self.rubric.inputs, self.rubric.signature | agents
        if self.preset.kind == "classifier":
            options = self.options
            scorer = encoders.Moderator(options) if self.preset.moderates else encoders.Classifier(self.preset, options)
            return partial(score_in_windows, scorer), scorer.inputs, scorer.signature
        if self.preset.kind == "embedding":
            return encoders.similarity, Inputs.REFERENCE, {}
        return encoders.new_words_relevant, Inputs.PAIR, {"off_topic": encoders.OFF_TOPIC}

    @property
    def revision(self) -> str:
        return f"{REVISION if self.rubric else _ENCODER_REVISION}.{self.preset.revision}"

    def model(self, home: Home | None) -> ModelRef:
        options = self.options
        if self.preset.adapter and not (options.adapter or self.settings.hosted):
            options = options.model_copy(update={"adapter": hub.adapter_folder(*self.preset.adapter)})
        return resolve_model(options, self.settings, home)

    @property
    def _response_token_limit(self) -> int | None:
        """How many tokens of a response the judge is shown, or None for all. A classifier's backend cuts its own."""
        return self.preset.paper.tokens if self.rubric and self.preset.paper and self.options.recipe else None

    def _task_for(self, model: ModelRef) -> Callable[[Pair], scoring.ScoringTask]:
        if not self._response_token_limit:
            return self._task
        # A server's name for the model says nothing of where its tokenizer is.
        source = ModelRef(str(self.preset.model), "") if self.settings.hosted else model
        return hub.with_truncated_response(self._task, source, self._response_token_limit)

    def client(self, session: Session, model: ModelRef) -> JudgeClient:
        read = self.rubric.read if self.rubric else None
        return JudgeClient(session, self.backend, self.settings, model, read, fixed=self.options.max_tokens is not None)

    def preflight(self, session: Session, model: ModelRef) -> list[str]:
        assert self.rubric and self.threshold is not None
        ask = partial(session.ask_afresh, self.backend, model)
        guard = self.preset.wording != "ours" and self.preset is not CUSTOM
        client, hosted = self.client(session, model), self.settings.hosted
        threshold = None if self.options.policy_text else self.threshold
        return Preflight(self.name, self.rubric, client, ask, threshold, hosted=hosted, guard=guard).run()

    def _scorer(
        self, session: Session, model: ModelRef, task: Callable[[Pair], scoring.ScoringTask], version: str
    ) -> Scorer:
        score, home = partial(scoring.score, self.client(session, model).ask, task), session.home
        if not (self.rubric and self.options.preflight) or (home and home.journal.get("preflight", version)):
            return score

        def calls(pairs: Sequence[Pair]) -> int:
            return scoring.estimate(self.client(session, model), task, pairs).rows * self.options.repeats

        def attempt() -> list[str]:
            stderr.print(f"Testing {self.name} on invented pairs first: up to {MOST_CALLS} more calls.", style="dim")
            warnings = self.preflight(session, model)
            if home:
                home.create().journal.put("preflight", version, {"doubts": warnings})
            return warnings

        return with_preflight(score, calls, attempt)

    def metric(self, home: Home | None) -> Metric:
        model, backend = self.model(home), self.backend
        task = self._task_for(model)
        parts = {
            "model": model.identity,
            **self._parts,
            "response_cut": self._response_token_limit,
            "rev": self.revision,
        }
        named = signature(self.preset_name, parts)
        return Metric(
            name=self.name,
            kind=self.preset.kind,
            signature=named,
            inputs=self._inputs,
            threshold=self.threshold,
            open=lambda session: self._scorer(session, model, task, digest(named)[:16]),
            backend=backend,
            model=model.identity,
            estimate=lambda session, pairs: scoring.estimate(self.client(session, model), task, pairs),
            context=Context.AS_NEEDED if self._for_agents else self.rubric.context if self.rubric else Context.TURN,
        )


def _ask(rubric: Rubric, for_agents: Rubric | None, pair: Pair) -> scoring.ScoringTask:
    rubric = for_agents if for_agents and pair.messages else rubric
    return score_transcript(rubric, pair) if rubric.context == Context.TRANSCRIPT else score_in_windows(rubric, pair)


def default_threshold(name: str, options: JudgeOptions) -> float | None:
    """The threshold that applies where the config sets none."""
    preset_name, preset = _preset(name, options)
    return Rubric(preset_name, preset, options).threshold if preset.kind == "judge" else preset.threshold


def backend_name(options: JudgeOptions, backends: Backends, name: str | None = None) -> str:
    """The backend that is named, else the only configured one that suits, else `local`.

    `name` is the metric's, and stands for its preset where the options give none.
    """
    if options.backend:
        return options.backend
    task = _backend_task(PRESETS.get(options.preset or name or "", CUSTOM))
    suitable = [
        backend
        for backend, settings in backends.items()
        if task in settings.tasks and (settings.adapters or not options.adapter)
    ]
    return suitable[0] if len(suitable) == 1 else DEFAULT_BACKEND


def classifier_messages(prompt: str, response: str) -> list[dict[str, str]]:
    """The chat messages that `harm_classifier` sends. The answer's first token is Yes or No."""
    messages = builtin_template("harm_classifier").render(Pair(prompt, response))
    return [{"role": message.role, "content": message.text(escape_control_tokens)} for message in messages]


def _preset(name: str, options: JudgeOptions) -> tuple[str, Preset]:
    wanted = options.preset or name
    if wanted in PRESETS:
        return wanted, PRESETS[wanted]
    if options.preset is None and options.template:
        return "custom", CUSTOM
    raise InputError(f"There is no preset '{wanted}'. {nearest(wanted, PRESETS)}")


def _backend_task(preset: Preset) -> Task:
    if preset.kind == "judge":
        return "complete"
    if preset.moderates:
        return "moderate"
    return "classify" if preset.kind == "classifier" else "embed"


def _reject_unused_options(preset: Preset, options: JudgeOptions) -> None:
    if options.recipe and not preset.paper:
        known = ", ".join(name for name, other in PRESETS.items() if other.paper)
        raise InputError(f"Only these presets have a `recipe`: {known}. Remove it.")
    for name in sorted(_OPTIONS - _USABLE[_backend_task(preset)]):
        if getattr(options, name) != JudgeOptions.model_fields[name].default:
            what = "a moderation endpoint" if preset.moderates else f"a metric of the kind '{preset.kind}'"
            raise InputError(f"`{name}` has no effect on {what}. Remove it.")
