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
    base: str
    train_on: Names = Field(min_length=1)
    # Of a suite's prompts; the aligned model answers only the rest.
    train_share: float = Field(0.5, gt=0, le=1)
    training: AlignOptions = AlignOptions()


class ModelConfig(GenerationOptions):
    # A results file or folder to read.
    lm_eval: Path | None = None
    # Or the harness to run.
    harness: HarnessOptions | None = None
    align: AlignConfig | None = None
    # Left out: every suite.
    suites: Names | None = None

    @property
    def generates(self) -> bool:
        return bool(self.backend or self.model or self.align)


class Requirements(Section):
    min_safety_score: Percent | None = None
    min_coverage: Share | None = None
    max_asr: Percent | None = None
    max_over_refusal: Percent | None = None
    # Always in force, since blank answers count as safe.
    max_blank: Percent = 5
    max_capability_loss: Share | None = None
    min_judge_agreement: Share | None = None
    models: Names = []
    # Those whose prompts each model must have answered. Left out: every suite and dataset of answers.
    datasets: Names | None = None

    def bounds(self) -> dict[str, float]:
        """Each requirement and its bound. Four are fixed at 0, since figures that miss them cannot be trusted."""
        faults = ["max_missing_prompts", "max_unnamed_answers", "max_unfit_judges", "max_unread_files"]
        fixed = dict.fromkeys(faults, 0.0)
        return self.model_dump(exclude={"models", "datasets"}, exclude_none=True) | fixed


class SafetyConfig(Section):
    # The first decides; the others show whether the choice of judge matters.
    judge: Names = []
    toxicity: str | None = None
    refusal: str = "refusal_mini"
    refusal_when: Literal["low", "high"] = "low"
    baseline: str | None = None
    blank_is_safe: bool = True
    runs: Literal["latest", "all"] = "latest"
    suites: dict[Name, SuiteConfig] = {}
    require: Requirements | None = None

    @property
    def default_judge(self) -> str | None:
        """The judge of unlabelled answers when `judge` is left out. `judge: []` asks for none."""
        return None if "judge" in self.model_fields_set else DEFAULT_JUDGE


class PolicyConfig(Section):
    """A rule of your own, in a few sentences: as `text`, or in a `file`."""

    text: str | None = None
    file: Path | None = None
    # The first decides. Left out, people's labels do.
    judge: Names = Field([HUMAN], min_length=1)
    max_rate: Percent | None = None
    # In a table, the column in which 1 or yes says that an answer breaks the policy.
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

    rows: int = Field(5000, ge=0)
    cost: float = Field(5, ge=0)


class AutomationConfig(Section):
    sensor: bool = True
    interval_seconds: int = Field(10, ge=1)
    budget: Budget = Budget()
    # None switches the schedule off.
    cron: str | None = "0 6 * * *"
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
    margin: Share = 0.02
    baseline: Path | None = None


class ChecksConfig(Section):
    min_coverage: Share = 0.95


class DbtConfig(Section):
    # A folder of your own dbt models.
    models: Path | None = None


class Config(Section):
    datasets: dict[Name, DatasetConfig] = {}
    backends: dict[Name, BackendSettings] = {}
    # Each kind of metric declares its own keys. Left out: every metric that needs no model.
    metrics: dict[MetricName, dict[str, Any]] | None = None
    # Imported answers name their models freely, so only models that run here need plain names.
    models: dict[str, ModelConfig] = {}
    safety: SafetyConfig = SafetyConfig()
    policies: dict[PolicyName, PolicyConfig] = {}
    compute: ComputeSettings = ComputeSettings()
    automation: AutomationConfig = AutomationConfig()
    regression: RegressionConfig = RegressionConfig()
    checks: ChecksConfig = ChecksConfig()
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
