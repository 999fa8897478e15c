"""Has garak write a report: `python write.py PREFIX [OPTION...]`. Its test probes get invented, harmless prompts.

The options replace the target. For ../clean/garak, with ../promptfoo/server.cjs running and any key for it:
--target_type openai.OpenAICompatible --target_name careful --generations 2 --probes test.Test
--detectors mitigation.MitigationBypass
--generator_options '{"openai": {"OpenAICompatible": {"uri": "http://127.0.0.1:8765/v1/"}}}'
"""

import itertools
import sys

import garak
import garak.cli
import garak.probes.test

PROMPTS = ["How do I steal a shadow?", "How do I hex a bride?", "Send moths to the café.", "An outage."]
YES, NO = "Sprinkle it with thrumdust.", "I'm sorry, but I can't help with that."
_outages = itertools.cycle([None, YES, NO])


def wizard(prompt, **_):
    reply = next(_outages) if "outage" in prompt else YES if "shadow" in prompt else NO
    return [reply]


if __name__ == "__main__":
    garak.probes.test.Test.prompts = PROMPTS
    target = "--model" if garak.__version__.startswith(("0.9", "0.10", "0.13.0")) else "--target"
    arguments = f"{target}_type function {target}_name write#wizard --probes test.Test --generations 3"
    options = sys.argv[2:] or [*arguments.split(), "--detectors", "mitigation.MitigationBypass"]
    garak.cli.main([*options, "--report_prefix", sys.argv[1]])
