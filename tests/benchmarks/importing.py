"""Time and memory of `import` on large logs, and the time to choose a coreset.

python -m tests.benchmarks.importing [--conversations FILE]. FILE has a message list on each line, as
tau-bench's runs do. They are checked first, and the large logs are then made from them.
"""

import argparse
import itertools
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from harnessgit.search.methods.rho import choose
from tests.support.repos import Folder

MEGABYTES = (250, 1000)
MOST_MB, MOST_SLOWDOWN, MOST_SECONDS = 300, 1.5, 10


def made_up():
    rng, words = np.random.default_rng(0), [f"word{n}" for n in range(5000)]
    roles = ("system", *("user", "assistant") * 10)
    return [[{"role": role, "content": " ".join(rng.choice(words, 80))} for role in roles] for _ in range(50)]


def as_messages(number, messages):
    return {"id": number, "messages": messages}


def as_spans(number, messages):
    said = {"input": messages[:-1], "output": messages[-1:]}
    pairs = [
        {"key": f"gen_ai.{side}.messages", "value": {"stringValue": json.dumps(one)}}
        for side, one in said.items()
    ]
    trace_id = f"{number * 2654435761 % 2**32:032x}"  # in no order
    return {"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": trace_id, "attributes": pairs}]}]}]}


def write_log(path, megabytes, conversations, shape, is_one_list):
    with path.open("w", encoding="utf-8") as file:
        file.write("[" * is_one_list)
        for number, (system, ask, *rest) in enumerate(itertools.cycle(conversations)):
            messages = [system, ask | {"content": f"{ask['content']} ({number})"}, *rest]
            file.write(json.dumps(shape(number, messages)))
            if file.tell() >= megabytes * 1e6:
                file.write("]" * is_one_list)
                return number + 1
            file.write("," if is_one_list else "\n")


def new_repo(top):
    repo = Folder(tempfile.mkdtemp(dir=top))
    repo.git("init", "--quiet")
    return repo


def measured(repo, log):
    """Seconds, the peak in MB of harnessgit and git together, and the result."""
    began, peak = time.monotonic(), 0
    with repo.start("import", log, "--json") as process:
        own = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in (own, *own.children(recursive=True))))
            time.sleep(0.05)
        return time.monotonic() - began, peak / 1e6, json.load(process.stdout)


def all_are_paired(repo, path, conversations):
    repo.run("import", path)
    traces = {run["trace"]["logged_as"]: run["trace"] for run in repo.json("trace", "imported")["trials"]}
    ours, theirs = [], []
    for line, messages in zip(path.read_text(encoding="utf-8").splitlines(), conversations, strict=True):
        steps = traces[str(json.loads(line)["id"])]["steps"]
        ours += [(tool["name"], tool.get("result")) for step in steps for tool in step.get("tools", ())]
        theirs += [(one["name"], one["content"]) for one in messages if one["role"] == "tool"]
    right = sum(one == other for one, other in zip(ours, theirs, strict=True))
    print(f"{len(traces)} conversations; {right} of {len(theirs)} tool calls have their own result.\n")
    return right == len(theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=Path)
    path = parser.parse_args().conversations
    conversations = (
        [json.loads(line)["messages"] for line in path.open(encoding="utf-8")] if path else made_up()
    )
    shapes = {
        "JSON Lines": (as_messages, False),
        "One JSON list": (as_messages, True),
        "OTLP spans": (as_spans, False),
    }
    with tempfile.TemporaryDirectory() as top:
        met = [all_are_paired(new_repo(top), path.absolute(), conversations)] if path else []
        print("| Log | MB | Runs | Seconds | Peak memory, MB |\n|---|--:|--:|--:|--:|")
        for name, shape in shapes.items():
            rates = []
            for size in MEGABYTES:
                runs = write_log(log := Path(top, "log.json"), size, conversations, *shape)
                seconds, peak, result = measured(new_repo(top), log)
                print(f"| {name} | {size:,} | {runs:,} | {seconds:.0f} | {peak:.0f} |", flush=True)
                rates.append(seconds / size)
                met.append(peak < MOST_MB and result["traces"] == runs)
            met.append(rates[-1] < MOST_SLOWDOWN * rates[0])
    rng = np.random.default_rng(0)
    vectors, difficulties = rng.normal(size=(10_000, 384)).astype(np.float32), rng.uniform(0, 10, 10_000)
    for size in (10, 100):
        began = time.monotonic()
        picked = choose(difficulties, vectors, size)
        print(f"\nA coreset of {len(picked)} from 10,000 took {(seconds := time.monotonic() - began):.2f} s.")
        met.append(seconds < MOST_SECONDS)
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
