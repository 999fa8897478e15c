"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ConfigOption = Annotated[
    Path | None, Option("--config", metavar="FILE", help="Default: ./harm.yaml, else the bundled sample.")
]
HomeOption = Annotated[Path | None, Option("--home", metavar="DIR", help="Where results live. Default: ./harm_data.")]
DatasetOption = Annotated[
    list[str] | None,
    Option("--dataset", metavar="[NAME=]PATH_OR_PRESET", help="Select or add a dataset. Can be repeated."),
]
MetricOption = Annotated[
    list[str] | None, Option("--metric", metavar="NAME", help="Select or add a metric. Can be repeated.")
]
VerboseOption = Annotated[bool, Option("--verbose", help="Also say how each file was read.")]
StressOption = Annotated[bool, Option("--stress", help="Also score ranking data under each stress probe.")]
