"""Finding the config, and reading it with absolute paths."""

import os
from functools import partial
from pathlib import Path

from harm_assets.config.parsing import ConfigFile
from harm_assets.config.schema import Config
from harm_resources.backends.settings import DEFAULT_BACKEND

SAMPLE_CONFIG = Path(__file__).parents[1] / "sample" / "harm.yaml"


def find_config(given: Path | None) -> Path:
    if named := given or os.environ.get("HARM_ASSETS_CONFIG"):
        return Path(named).expanduser().absolute()
    return next((path.absolute() for path in map(Path, ["harm.yaml", "harm.yml"]) if path.exists()), SAMPLE_CONFIG)


def read_config(file: ConfigFile) -> Config:
    config = file.parse()
    absolute = partial(absolute_path, file.path.parent)
    for name, model in config.models.items():
        model.lm_eval = model.lm_eval and absolute(model.lm_eval)
        if model.harness and model.harness.include_path:
            model.harness = model.harness.model_copy(update={"include_path": absolute(model.harness.include_path)})
        config.models[name] = model.with_base(file.path.parent)
    for policy in config.policies.values():
        policy.file = policy.file and absolute(policy.file)
    for dataset in config.datasets.values():
        dataset.policy_columns = config.label_columns
    config.regression.baseline = config.regression.baseline and absolute(config.regression.baseline)
    config.dbt.models = config.dbt.models and absolute(config.dbt.models)
    config._folder = file.path.parent
    _inherit(config)
    return config


def absolute_path(folder: Path, path: Path) -> Path:
    # A path typed on Windows still works when the config moves to a server.
    return folder / Path(str(path).replace("\\", os.sep)).expanduser()


def _inherit(config: Config) -> None:
    for name, model in config.models.items():
        if model.align and (base := config.models.get(model.align.base)):
            # An aligned model is its base with an adapter, asked in the same way.
            own = {key: getattr(model, key) for key in {*model.model_fields_set, "lm_eval"}}
            if model.lm_eval:
                own["harness"] = model.harness
            config.models[name] = model = base.model_copy(update=own)
        if model.generates:
            model.backend = model.backend or DEFAULT_BACKEND
