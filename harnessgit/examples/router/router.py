"""Sends a support ticket to the queue whose name and examples are closest to it in meaning."""

import json
from pathlib import Path

import numpy as np

from embedding import Vectors, embed, unit

# How many of a queue's examples speak for it: those that are most like the ticket.
NEIGHBOURS = 1  # tune: 1..20
# How many examples the queue's name counts for.
NAME_WEIGHT = 1.0  # tune: 0.25..4
# How much to ignore of what all tickets have in common.
CENTRING = 0.0  # tune: 0..1

HERE = Path(__file__).parent
QUEUES = (HERE / "queues.txt").read_text(encoding="utf-8").splitlines()
EXAMPLES = [json.loads(line) for line in (HERE / "examples.jsonl").read_bytes().splitlines() if line.strip()]

# Embedded once, on import, so that routing embeds only the ticket. The names come first.
_known = embed([queue.replace("_", " ") for queue in QUEUES] + [example["input"] for example in EXAMPLES])
_common: Vectors = _known.mean(axis=0) * CENTRING
_names, _examples = np.split(unit(_known - _common), [len(QUEUES)])
_by_queue = [_examples[[example["expected"] == queue for example in EXAMPLES]] for queue in QUEUES]


def route(ticket: str) -> str:
    vector = unit(embed([ticket])[0] - _common)
    centres = _names * NAME_WEIGHT
    for centre, examples in zip(centres, _by_queue, strict=True):
        nearest = (examples @ vector).argsort()[-NEIGHBOURS:]
        centre += examples[nearest].sum(axis=0)
    return QUEUES[int((unit(centres) @ vector).argmax())]
