"""How often a campaign for cost ends `improved`, in simulated worlds whose true saving and loss are known.

python -m tests.benchmarks.savings [--runs 400]
"""

import argparse
import time

import numpy as np

from tests.evidence.cost_worlds import improved, runaways, skewed, steady

SIZES = {64: 0.15, 256: 0.05}  # sealed tasks, and a margin that so many can show
CASES = {
    "Equally dear, steady": (steady, {"saving": 0}),
    "Equally dear, skewed": (skewed, {"saving": 0}),
    "Equally dear, runaways of 4 times": (runaways(4), {"saving": 0}),
    "Equally dear, runaways of 10 times": (runaways(10), {"saving": 0}),
    "Equally dear, runaways of 50 times": (runaways(50), {"saving": 0}),
    "Half the cost, worse by the margin": (steady, {"saving": 0.5, "loss": None}),
    "The same, and 10% of tasks flip": (steady, {"saving": 0.5, "loss": None, "churn": 0.1}),
    "A true 30%, steady": (steady, {"saving": 0.3}),
    "A true 30%, skewed": (skewed, {"saving": 0.3}),
    "A true 50%, skewed": (skewed, {"saving": 0.5}),
    "A true 50%, steady, and 10% of tasks flip": (steady, {"saving": 0.5, "churn": 0.1}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs, rng = parser.parse_args().runs, np.random.default_rng(0)
    print("| Candidate | " + " | ".join(f"{n} tasks, margin {m}" for n, m in SIZES.items()) + " |")
    print("|---" * (1 + len(SIZES)) + "|")
    for name, (world, truth) in CASES.items():
        shares = [
            improved(world, rng, runs, tasks, margin, **truth | ({"loss": margin} if "loss" in truth else {}))
            for tasks, margin in SIZES.items()
        ]
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)
    print(f"\n{runs} runs each, in {time.process_time():.0f} s of CPU.")


if __name__ == "__main__":
    main()
