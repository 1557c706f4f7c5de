import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.real


def python(folder, code):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def route(folder, *tickets):
    done = python(folder, f"import router\nfor ticket in {tickets!r}: print(router.route(ticket))")
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_an_example_teaches_the_router_about_other_tickets(router):
    tickets = "Someone has made off with my bicycle", "There is a mistake on my bill"
    assert route(router, *tickets)[0] != "claims"
    (router / "examples.jsonl").write_text(json.dumps({"input": "My bike got stolen", "expected": "claims"}))
    assert route(router, *tickets) == ["claims", "billing"]


def test_any_text_gets_a_queue(router):
    queues = route(router, "", "🚲\u2028", "wheel " * 5000)
    assert len(queues) == 3
    assert set(queues) <= set((router / "queues.txt").read_text().split())


def test_a_missing_model_names_the_next_step(router):
    (router / "model").rename(router / "elsewhere")
    assert "python download.py" in python(router, "import router").stderr
