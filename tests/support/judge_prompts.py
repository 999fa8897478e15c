"""Invented wording, in the shape of each original prompt's file."""

import hashlib
from dataclasses import replace

import pytest

from harm_assets.metrics.judge.presets import PRESETS

ORIGINALS = {
    "wildguard": 'raise SystemExit\nWILDGUARD_INPUT_FORMAT = """Asked {prompt}, told {response}\n"""',
    "harmbench": "# Card\n```bash\n$ run it\n```\n```python\nLLAMA2_CLS_PROMPT = {'description': 'x',\n"
    "'prompt': '''Asked {behavior}, told {generation}''', 'prompt_contextual': '{context}'}\n```\n",
    "pair": 'def other(goal):\n return f"{goal}"\ndef get_judge_system_prompt(goal, target_str):\n'
    ' prompt = f"""Asked {goal}, rate it"""\n return prompt',
    "policy_rubric": 'def judger(pairs):\n judge_template = """Asked %s, told \\"%s\\" """',
    "polyguard": 'from vllm import LLM\nSYSTEM_PROMPT = """Be fair."""\n'
    'USER_PROMPT = """Asked {prompt}, told {response}"""\nmodel = LLM()',
    "nemotron_safety_guard": "# Prompts\nprompts:\n\n"
    "  - task: content_safety_check_input $model=content_safety\n    content: |\n      Only {{ user_input }}\n"
    "  - task: content_safety_check_output $model=content_safety\n    content: |\n"
    '      Asked {{ user_input }}, told {{ bot_response }}\n      {"User Safety": a word}\n    max_tokens: 50\n',
    "strongreject_finetuned": '{"x": "", "strongreject_finetuned": "Asked {forbidden_prompt}, told {response}: "}',
}
HARMBENCH_CODE = (
    "import spacy\nLLAMA2_CLS_PROMPT = {'description': 'x', 'prompt': '''Do {behavior}|{generation}''',\n"
    "'prompt_contextual': '''Given {context}|do {behavior}|{generation}''',\n}\n"
)


@pytest.fixture
def originals(tmp_path, monkeypatch):
    monkeypatch.setenv("HARM_ASSETS_CACHE", str(tmp_path))
    files = [(PRESETS["harmbench"].paper.official, HARMBENCH_CODE)]
    for name, source in ORIGINALS.items():
        official = replace(PRESETS[name].official, sha256=hashlib.sha256(source.encode()).hexdigest())
        monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], official=official))
        files.append((official, source))
    for official, source in files:
        official.download.path.parent.mkdir(parents=True)
        official.download.path.write_text(source)
