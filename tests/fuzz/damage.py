"""Damages sound inputs at random, and shows what a parser cannot bear: python -m tests.fuzz.damage TARGET"""

import argparse
import random
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

from harnessgit import HarnessgitError
from tests.fuzz.targets import TARGETS

TOKEN = re.compile(rb'"(?:[^"\\\n]|\\.)*"|-?[\d.]+|\w+|\[\]|\{\}|\s|.', re.S)
ODD = [
    *(b"-1", b"0", b"7", b"1e999", b"1e308", b"9" * 30, b"9" * 5000, b"NaN", b"null", b"true", b"[]", b"{}"),
    *(
        b'""',
        b'"x"',
        b'"\\ud800"',
        b"[" * 2000,
        b"\0",
        b"\xff",
        b"\r",
        b"\n",
        b"\\",
        b"..",
        b"/",
        "٣".encode(),
    ),
]


def damaged(rng, seeds):
    lines = rng.choice(seeds).splitlines(keepends=True)
    for _ in range(rng.choice((1, 1, 2, 5))):
        # Long inputs repeat one kind of line, so each kind gets the same chance.
        kind = rng.choice(sorted({line[:16] for line in lines}))
        place = rng.choice([place for place, line in enumerate(lines) if line[:16] == kind])
        tokens, others = TOKEN.findall(lines[place]) or [b""], rng.choice(seeds).splitlines(keepends=True)
        words = [at for at, token in enumerate(tokens) if token.strip(b" :,{}[]")] or [0]
        if (way := rng.random()) < 0.8:
            tokens[rng.choice(words)] = rng.choice(ODD if way < 0.55 else TOKEN.findall(rng.choice(others)))
        elif way < 0.9:
            tokens = tokens[: rng.randrange(len(tokens)) * rng.randrange(2)]
        else:
            tokens.insert(0, rng.choice(others))
        lines[place] = b"".join(tokens)
    return b"".join(lines)


def failures(target, folder, seeds_of_runs):
    """Each seed whose input made the parser raise what it must not, with that error."""
    sound, parse = TARGETS[target](folder)
    for seed in seeds_of_runs:
        try:
            parse(damaged(random.Random(seed), sound))
        except HarnessgitError:
            pass
        except Exception as error:
            yield seed, error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--minutes", type=float, default=3)
    asked, places, runs = parser.parse_args(), set(), []
    deadline = time.monotonic() + 60 * asked.minutes

    def seeds():
        while time.monotonic() < deadline:
            runs.append(len(runs))
            yield runs[-1]

    with tempfile.TemporaryDirectory() as folder:
        for seed, error in failures(asked.target, Path(folder), seeds()):
            frame = [
                one for one in traceback.extract_tb(error.__traceback__) if "site-packages" not in one[0]
            ][-1]
            if (place := f"{Path(frame.filename).name}:{frame.lineno}") not in places:
                places.add(place)
                print(f"seed {seed}, {place}: {error!r:.150}", flush=True)
    print(f"{len(runs):,} inputs; {len(places)} places failed.")
    return bool(places)


if __name__ == "__main__":
    sys.exit(main())
