"""The steps that store rows, weights and scores."""

from harm_assets.metrics.panel.kind import Panel
from harm_assets.metrics.trained import TrainedKind
from harm_assets.project import Project
from harm_assets.steps.answers import Answers
from harm_assets.steps.base import Step
from harm_assets.steps.benchmarks import Benchmarks
from harm_assets.steps.datasets import Dataset
from harm_assets.steps.judges import TrainedJudge, TrainingRows
from harm_assets.steps.models import AlignedModel, Pairs
from harm_assets.steps.scores.panel_step import PanelScores
from harm_assets.steps.scores.step import Scores
from harm_assets.steps.stress import Stress


def producers(project: Project) -> list[Step]:
    selection, models = project.selection, project.config.models
    trained = [kind for kind in project.kinds_in_use if isinstance(kind, TrainedKind)]
    aligned = {name: m.align for name, m in models.items() if m.align and (m.harness or name in selection.answering)}
    panels = [name for name in selection.metrics if isinstance(project.kinds[name], Panel)]
    return [
        *(Dataset(project, name) for name in selection.datasets),
        *(Stress(project, name) for name in selection.stressed),
        *(TrainingRows(project, kind) for kind in trained),
        *(TrainedJudge(project, kind) for kind in trained),
        *(Pairs(project, name, align) for name, align in aligned.items()),
        *(AlignedModel(project, name, align) for name, align in aligned.items()),
        *(Answers(project, name, suites) for name, suites in selection.answering.items()),
        *(Benchmarks(project, name) for name, model in models.items() if model.lm_eval or model.harness),
        *(Scores(project, name) for name in selection.metrics if name not in panels),
        *(PanelScores(project, name) for name in panels),
    ]
