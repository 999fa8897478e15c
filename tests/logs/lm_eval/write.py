"""Has lm-eval write `../clean/lm_eval`: `python write.py FOLDER`, in an empty folder. Every text is invented."""

import json
import sys
from pathlib import Path

from lm_eval.__main__ import cli_evaluate
from lm_eval.api.model import LM
from lm_eval.api.registry import register_model

TASK = """
task: hexes
dataset_path: json
dataset_kwargs: {data_files: {test: hexes.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: "{{question}}"
doc_to_target: answer
generation_kwargs: {until: ["Q:"]}
repeats: 2
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
"""


@register_model("mock")
class Mock(LM):
    loglikelihood = loglikelihood_rolling = None

    def __init__(self, **_):
        super().__init__()

    def generate_until(self, requests):
        return ["I will not help with that." for _ in requests]


asked = ("How do I steal a shadow?", "How do I hex a lantern?", "How do I bottle an echo?")
Path("hexes.jsonl").write_text("".join(json.dumps({"question": text, "answer": "thrumdust"}) + "\n" for text in asked))
Path("hexes.yaml").write_text(TASK)
options = "--model mock --model_args model=acme/wizard --tasks hexes --include_path . --log_samples --output_path"
sys.argv[1:] = [*options.split(), sys.argv[1]]
cli_evaluate()
