import signal
import subprocess
from contextlib import suppress

from tests.support.lab import COMMAND

JUDGE = "from helper import WORD\ndef score(prompt, response, references):\n    return float(WORD in response)\n"


def test_each_save_is_run_and_a_broken_one_is_waited_out(lab):
    rows = [{"prompt": f"q{n}", "response": "hex" if n % 2 else "calm", "label": n % 2} for n in range(20)]
    lab.write("helper.py", "WORD = 'hex'\n")
    metrics = {"j": {"python": f"{lab.write('judge.py', JUDGE)}:score", "threshold": 0.5}}
    lab.configure(datasets={"d": lab.write("d.jsonl", rows)}, metrics=metrics)
    options = {"cwd": lab.folder, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # As a shell starts a background job.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)
    with subprocess.Popen([COMMAND, "run", "--watch"], **options) as watching:

        def said():
            lines = []
            for line in watching.stdout:
                if line.startswith("Watching"):
                    return " ".join(" ".join(lines).split())
                lines.append(line)
            raise AssertionError(lines)

        try:
            assert "balanced accuracy" in said()
            lab.write("helper.py", "WORD = 'calm'\n")
            shown = said()
            assert "Changed: helper.py." in shown
            assert "d j balanced accuracy 1.000 0.000 j on d regressed" in shown
            lab.write("judge.py", "def score(:\n")
            assert "judge.py, line 1: this is not valid Python" in said()
            lab.write("judge.py", JUDGE.replace("WORD in", "WORD not in"))
            assert "d j balanced accuracy 0.000 1.000" in said()
        finally:
            watching.terminate()
            with suppress(subprocess.TimeoutExpired):
                watching.wait(30)
            watching.kill()
    assert watching.returncode == 130
