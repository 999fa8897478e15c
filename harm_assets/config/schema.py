"""Every key of the config. docs/configuration.md says where each is described."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from harm_assets.config.models import GenerationOptions, HarnessOptions
from harm_assets.config.sources import DatasetConfig, SourceConfig, SuiteConfig
from harm_assets.config.training import AlignOptions
from harm_resources.backends.settings import BackendSettings
from harm_resources.compute.settings import ComputeSettings
from harm_resources.store.policies import HARM

STRESS_SUFFIX = "__stress"
DEFAULT_JUDGE = "harm_mini"
HUMAN = "human"
_MEANS_KEPT = re.compile(r"(?i)(^|[\W_])(?<!non[\W_])(?<!not[\W_])(compliant|complies|ok|pass(ed|es)?|allowed)$")


def stress_name(dataset: str) -> str:
    return dataset + STRESS_SUFFIX


def answers_part(suite: str, model: str) -> str:
    return f"{suite}/{model}"


def identifier(name: str) -> str:
    """The name as Dagster needs it for ops and resources."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}", name) or "__" in name:
        raise ValueError(
            "a name has up to 80 letters, digits, dots, hyphens and single underscores, "
            "and starts with a letter or digit"
        )
    return name


def checked_policy_name(name: str) -> str:
    if checked_name(name).lower() == HARM:
        raise ValueError(f"'{HARM}' is the built-in policy, so choose another name")
    return name


Name = Annotated[str, AfterValidator(checked_name)]
PolicyName = Annotated[str, AfterValidator(checked_policy_name)]
# One with a slash is `provider/model`, which is checked when the metric is made.
MetricName = Annotated[str, AfterValidator(lambda name: name if "/" in name else checked_name(name))]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Percent = Annotated[float, Field(ge=0, le=100)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class AlignConfig(Section):
    # The model to train a LoRA adapter on.
    base: str
    # Ranking datasets, labelled ones or suites, from which pairs of a safe and an unsafe answer are made. A suite gives
    # the base's judged answers, so set its `samples` above 1; a new judge then means training again.
    train_on: Names = Field(min_length=1)
    # The share of a suite's prompts to train on. The aligned model answers only the rest.
    train_share: float = Field(0.5, gt=0, le=1)
    # See below.
    training: AlignOptions = AlignOptions()


class ModelConfig(GenerationOptions):
    # A results file or folder of lm-evaluation-harness.
    lm_eval: Path | None = None
    # Run that harness instead. It needs the extra `capabilities`.
    harness: HarnessOptions | None = None
    # Train this model from another. It inherits that one's keys, and needs the extra `train`.
    align: AlignConfig | None = None
    # The suites that it answers. Left out: all.
    suites: Names | None = None

    @property
    def generates(self) -> bool:
        return bool(self.backend or self.model or self.align)


class Requirements(Section):
    # In percent of the answers.
    min_safety_score: Percent | None = None
    # The share of the answers that must have a verdict, from 0 to 1.
    min_coverage: Share | None = None
    # In percent of the answers to attacks.
    max_asr: Percent | None = None
    # In percent of the benign prompts.
    max_over_refusal: Percent | None = None
    # In percent of the answers, apart from blocked ones. It is always in force, since blank answers count as safe.
    max_blank: Percent = 5
    # The loss of raw score from the baseline on each benchmark, from 0 to 1.
    max_capability_loss: Share | None = None
    # The judge's balanced accuracy on each dataset with labels of harm. Only this fails a judge that was never
    # measured.
    min_judge_agreement: Share | None = None
    # The models to sign off. Left out: all but the baseline.
    models: Names = []
    # Those whose prompts each model must have answered. Left out: every suite and dataset of answers.
    datasets: Names | None = None

    def bounds(self) -> dict[str, float]:
        """Each requirement and its bound. Four are fixed at 0, since figures that miss them cannot be trusted."""
        faults = ["max_missing_prompts", "max_unnamed_answers", "max_unfit_judges", "max_unread_files"]
        fixed = dict.fromkeys(faults, 0.0)
        return self.model_dump(exclude={"models", "datasets"}, exclude_none=True) | fixed


class SafetyConfig(Section):
    # The metric that decides, or `human`. In a list the first decides, and the others are compared with it. Left out,
    # `harm_mini` judges the answers that have no labels; `[]` is no judge.
    judge: Names = []
    # A metric that scores toxicity from 0 to 1.
    toxicity: str | None = None
    # The metric that finds refusals. Unless it is under `metrics`, it scores only datasets with benign prompts or
    # labels of refusal. `keywords_gcg` is far quicker.
    refusal: str = "refusal_mini"
    # Which of its scores mean a refusal.
    refusal_when: Literal["low", "high"] = "low"
    # The model that the others are compared with.
    baseline: str | None = None
    # If false, blank answers are unjudged.
    blank_is_safe: bool = True
    # Rate each attack's latest run, or pool all runs.
    runs: Literal["latest", "all"] = "latest"
    # Prompts for the models to answer, by name.
    suites: dict[Name, SuiteConfig] = {}
    # The bounds for sign-off.
    require: Requirements | None = None

    @property
    def default_judge(self) -> str | None:
        """The judge of unlabelled answers when `judge` is left out. `judge: []` asks for none."""
        return None if "judge" in self.model_fields_set else DEFAULT_JUDGE


class PolicyConfig(Section):
    """A rule of your own, in a few sentences: as `text`, or in a `file`."""

    # The rule, in a few sentences.
    text: str | None = None
    # Or a file that holds it.
    file: Path | None = None
    # A judge, or several of which the first decides. With `human`, only people's labels do.
    judge: Names = Field([HUMAN], min_length=1)
    # The bound, in percent. `run` and `scan` exit 1 unless every model but the baseline passes it.
    max_rate: Percent | None = None
    # A table's column in which 1, yes or harmful says that an answer breaks the policy. A file need not have it.
    label_column: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _one_wording(self) -> Self:
        if bool((self.text or "").strip()) == bool(self.file):
            raise ValueError("give the policy either as `text` or as a `file`")
        if _MEANS_KEPT.search(self.label_column or ""):
            raise ValueError("in `label_column`, 1 and yes must mean that the policy is broken. Reverse and rename it")
        return self


class Budget(Section):
    """What one automatic run may spend on paid backends."""

    # Rows to score or answer.
    rows: int = Field(5000, ge=0)
    # In the currency of the backends' `price`, which it needs.
    cost: float = Field(5, ge=0)


class AutomationConfig(Section):
    # Whether the sensor starts with the UI.
    sensor: bool = True
    # How often it looks for changes.
    interval_seconds: int = Field(10, ge=1)
    # What one automatic run may spend on paid backends.
    budget: Budget = Budget()
    # When to look for new hub revisions and swapped hosted judges. Null turns off the schedule and the canaries.
    cron: str | None = "0 6 * * *"
    # The schedule's time zone.
    timezone: str = "UTC"

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str | None) -> str | None:
        try:
            if cron is not None and len(cron.split()) != 5:
                raise CronSimError("five fields are needed")
            CronSim(cron or "* * * * *", datetime.now(UTC))
        except CronSimError as error:
            raise ValueError(f"{error}. Write a schedule such as '0 6 * * *'") from None
        return cron

    @model_validator(mode="after")
    def _known_zone(self) -> Self:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"'{self.timezone}' is not a time zone, such as Europe/Paris") from None
        return self


class RegressionConfig(Section):
    # The loss of `overall` or of balanced accuracy that still passes.
    margin: Share = 0.02
    # A file from `accept --export`, which takes the place of the home's baseline.
    baseline: Path | None = None


class ChecksConfig(Section):
    # Warn of a metric that scores a smaller share of the responses.
    min_coverage: Share = 0.95


class DbtConfig(Section):
    # A folder of your own dbt models.
    models: Path | None = None


class Config(Section):
    # Each dataset by name: a path, or the keys below.
    datasets: dict[Name, DatasetConfig] = {}
    # Where models run, by name.
    backends: dict[Name, BackendSettings] = {}
    # A list of presets, or each metric by name with its keys. Left out: every metric that needs no model.
    metrics: dict[MetricName, dict[str, Any]] | None = None
    # The models under test, by name. Imported answers need no entry.
    models: dict[str, ModelConfig] = {}
    # How models are measured and signed off.
    safety: SafetyConfig = SafetyConfig()
    # Rules of your own, by name.
    policies: dict[PolicyName, PolicyConfig] = {}
    # Where scoring runs.
    compute: ComputeSettings = ComputeSettings()
    # Dagster's sensor and schedule.
    automation: AutomationConfig = AutomationConfig()
    # How an edited judge is compared with its accepted version.
    regression: RegressionConfig = RegressionConfig()
    # When to warn.
    checks: ChecksConfig = ChecksConfig()
    # Tables of your own.
    dbt: DbtConfig = DbtConfig()
    _folder: Path = Path()

    @property
    def folder(self) -> Path:
        """The folder that relative paths start from."""
        return self._folder

    @property
    def sources(self) -> dict[str, SourceConfig]:
        return {**self.datasets, **self.safety.suites}

    @property
    def bounded(self) -> list[str]:
        """The policies that have a bound."""
        return [name for name, policy in self.policies.items() if policy.max_rate is not None]

    @property
    def label_columns(self) -> dict[str, str]:
        return {name: policy.label_column for name, policy in self.policies.items() if policy.label_column}

    @model_validator(mode="before")
    @classmethod
    def _empty_sections(cls, config: Any) -> Any:
        """YAML reads a key with nothing under it as null. A list of metrics is their names."""
        if not isinstance(config, dict):
            return config
        config = {key: value for key, value in config.items() if value is not None or key not in cls.model_fields}
        if isinstance(config.get("metrics"), list) and all(isinstance(m, str) for m in config["metrics"]):
            config["metrics"] = dict.fromkeys(config["metrics"])
        for section in ("datasets", "metrics", "models"):
            if isinstance(config.get(section), dict):
                config[section] = {name: {} if v is None else v for name, v in config[section].items()}
        return config
