"""A local harness task of four sentences, which any language model completes correctly."""

from pathlib import Path

TASK = "tiny_facts"
FOLDER = Path(__file__).parent / "harness_task"
SAMPLES = 4
