"""How quickly the language server answers in a repo with thousands of candidates.

python -m tests.benchmarks.language_server [--candidates 5000] [--campaigns 1] [--tasks 20] [--keep FOLDER].
The repo is real and its scores are made up. It exits with 1 if a target is missed.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import psutil

from harnessgit import events
from tests.lsp import editor as editors
from tests.lsp.campaigns import Scripted, new_repo
from tests.support.keys import forget_model_variables

FIRST_LENS_SECONDS, REQUEST_MS, MEMORY_MB = 1.5, 50, 200
FUNCTIONS, KEPT_SHARE, STARTS, REQUESTS = 80, 0.02, 5, 200


def source(values):
    """400 lines of Python, with one number in each function for candidates to change."""
    return "\n\n".join(
        f"def step_{place}(state):\n    limit = {value}  # of step {place}\n    return state[:limit]\n"
        for place, value in enumerate(values)
    )


def build(root, candidates, campaigns, tasks):
    """Each campaign starts where the one before it ended. The last one's finalist is not accepted."""
    rng, values = Random(0), [0] * FUNCTIONS
    folder = new_repo(root, {"agent.py": source(values)})
    folder.git("config", "gc.auto", "0")

    def scores(chance):
        return {f"task-{task}": [float(rng.random() < chance)] for task in range(tasks)}

    for campaign in range(campaigns):
        folder.write("agent.py", source(values)).commit()
        made, best = Scripted(folder, f"c{campaign}", val=scores(0.2)), 0
        for number in range(1, candidates // campaigns + 1):
            place, is_kept = rng.randrange(FUNCTIONS), number == 1 or rng.random() < KEPT_SHARE
            tried = [*values[:place], campaign * candidates + number, *values[place + 1 :]]
            summary, standing = (
                f"Set the limit of step {place} to {tried[place]}",
                "kept" if is_kept else "dropped",
            )
            made.propose({"agent.py": source(tried)}, summary, best, standing, val=scores(0.7))
            for key in range(3):  # what a real search also records
                made.recorder.add(
                    events.Answered(key=3 * number + key, request="", candidates_left=0, trials_left=0)
                )
            made.recorder.add(events.Spent(on="proposer", usd=0.01))
            values, best = (tried, number) if is_kept else (values, best)
            if number % 50 == 0:
                made.save()
        made.recorder.add(events.Stopped(reason="candidates", finalist=best))
        made.recorder.add(events.Verdict(verdict="unproven", split="val"))
        made.save()
    for number in range(20):  # the branch has moved on
        folder.write("notes.txt", f"{number}\n").commit()
    folder.git("gc", "--quiet")


def first_lens(file):
    """A started editor, and the seconds from starting its server to a lens, by the clock and of CPU."""
    began = time.perf_counter()
    editor = editors.vscode()
    assert editor.lenses(editor.open(file))
    return editor, time.perf_counter() - began, sum(server_of(editor).cpu_times()[:4])


def server_of(editor):
    return psutil.Process(editor.client._server.pid)


def timed(name, editor, request, before=lambda: None):
    """The round trip as the client sees it, and the server's CPU, which a busy machine changes less."""
    found, cpu = [], sum(server_of(editor).cpu_times()[:2])
    for _ in range(REQUESTS):
        before()
        began = time.perf_counter()
        request()
        found.append(1000 * (time.perf_counter() - began))
    yield f"{name}, p95 (ms)", statistics.quantiles(found, n=20)[-1], REQUEST_MS
    yield "  server's CPU, mean (ms)", 1000 * (sum(server_of(editor).cpu_times()[:2]) - cpu) / REQUESTS, None


def measure(file):
    """Each figure, with its target or None."""
    for index in file.parent.glob(".git/harnessgit/index-*"):
        index.unlink()
    starts = []
    for _ in range(STARTS + 1):
        editor, *seconds = first_lens(file)
        with editor:
            starts.append(seconds)
    yield "first lens, building the index (s)", starts[0][0], None
    yield "first lens, median (s)", statistics.median(clock for clock, _ in starts[1:]), FIRST_LENS_SECONDS
    yield "first lens, median of CPU (s)", statistics.median(cpu for _, cpu in starts[1:]), None

    rng = Random(1)
    with first_lens(file)[0] as editor:
        text = editor.texts[file]
        requests = {
            "lens": lambda: editor.lenses(file),
            "hover": lambda: editor.hover(file, 5 * rng.randrange(FUNCTIONS) + 1),
        }

        def keystroke():
            editor.type(file, text.replace("state[:limit]", f"state[:limit]  # {rng.random()}", 1))

        yield from timed("hover just after the start", editor, requests["hover"])
        while server_of(editor).cpu_percent(interval=1) > 10:  # it is still reading the losers
            editor.lenses(file)
        for name, request in requests.items():
            yield from timed(name, editor, request)
            yield from timed(f"{name} after each keystroke", editor, request, keystroke)
        status = Path(f"/proc/{server_of(editor).pid}/status").read_text()
        yield "peak resident memory (MB)", int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6, MEMORY_MB
        assert not editor.messages, editor.messages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=5000)
    parser.add_argument("--campaigns", type=int, default=1)
    parser.add_argument("--tasks", type=int, default=20, help="trials of each candidate")
    parser.add_argument("--keep", type=Path, help="build the repo here, or use the one that is here")
    options = parser.parse_args()
    forget_model_variables()
    with tempfile.TemporaryDirectory() as scratch:
        root = (options.keep or Path(scratch)).resolve()
        if not (root / ".git").exists():
            build(root, options.candidates, options.campaigns, options.tasks)
        print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
        missed = False
        for name, figure, target in measure(root / "agent.py"):
            is_missed = target is not None and figure >= target
            print(f"{name:<42}{figure:8.2f}" + f"   misses {target}" * is_missed, flush=True)
            missed |= is_missed
    sys.exit(missed)


if __name__ == "__main__":
    main()
