"""The whole pipeline: the steps that store data, then the summaries, checks and report."""

from harm_assets.project import Project
from harm_assets.steps.plan import Plan
from harm_assets.steps.producers import producers
from harm_assets.steps.regression_check import RegressionCheck
from harm_assets.steps.report import Report
from harm_assets.steps.summaries.step import Summaries


def plan_for(project: Project) -> Plan:
    steps = producers(project)
    summaries = Summaries(project, steps)
    checks = [RegressionCheck(project, RegressionCheck.key, [summaries.key])] if project.owns_home else []
    return Plan(project, [*steps, summaries, *checks, Report(project, summaries)])
