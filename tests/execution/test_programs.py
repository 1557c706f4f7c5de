"""A program gets its input, and its answer or failure comes back as it was."""

import pytest

from harnessgit.execution import Program
from harnessgit.records import EXECUTABLE, File
from tests.support.slots import SOLVE, agent, shell, snapshot


def test_entries_and_commands_answer_in_any_order(project):
    slot = project.slot()
    files = snapshot(
        {
            "agent.py": """
                import asyncio, sys
                def solve(x):
                    print("thinking"); print("hmm", file=sys.stderr)
                    return {"got": x}
                class Agent:
                    @staticmethod
                    async def later(x):
                        await asyncio.sleep(0)
                        return x * 2
            """,
            "evals/my-run.py": "import sibling\ndef go(x): return sibling.NAME",
            "evals/sibling.py": "NAME = 'sibling'",
            "run.sh": File(b"#!/bin/sh\necho script", EXECUTABLE),
        }
    )
    first = slot.run(files, SOLVE, ["é", 1.5, None], 20)
    assert (first.cause, first.output) == ("", {"got": ["é", 1.5, None]})
    assert (first.stdout, first.stderr) == ("thinking\n", "hmm\n")
    assert slot.run(files, shell("cat"), "as it is ✓", 20).output == "as it is ✓"
    assert slot.run(files, Program("agent:Agent.later"), 21, 20).output == 42
    assert slot.run(files, shell("cat"), {"a": [1]}, 20).output == '{"a":[1]}'
    assert slot.run(files, Program("evals/my-run.py:go"), 0, 20).output == "sibling"
    assert slot.run(files, Program(command=("./run.sh",)), "", 20).output == "script\n"
    assert slot.run(files, SOLVE, "x" * 3_000_000, 20).output == {"got": "x" * 3_000_000}
    assert slot.run(files, shell("true"), "x" * 3_000_000, 20).cause == ""
    assert slot.slow_reason is None


def test_the_output_file_wins_and_is_never_left_over(project):
    slot, files = project.slot(), agent("")
    written = slot.run(files, shell('echo noise; printf answer > "$HARNESSGIT_OUTPUT"'), "", 20)
    assert (written.output, written.stdout) == ("answer", "noise\n")
    assert [path.name for path in slot.folder.iterdir()] == ["agent.py"]
    assert slot.run(files, shell('test -e "$HARNESSGIT_OUTPUT" || printf none'), "", 20).output == "none"
    assert "not a plain file" in slot.run(files, shell('mkfifo "$HARNESSGIT_OUTPUT"'), "", 20).error


def test_bytes_that_are_not_utf8_are_replaced(project):
    slot = project.slot()
    files = agent("""
        import os
        def solve(x):
            os.write(1, b"a\\xff\\xfeb"); print("🙂")
            return "c\\ud800d"
    """)
    outcome = slot.run(files, SOLVE, "", 20)
    assert (outcome.cause, outcome.output, outcome.stdout) == ("", "c?d", "a\ufffd\ufffdb🙂\n")
    assert slot.run(files, shell(r"printf 'a\377b'"), "", 20).output == "a\ufffdb"


def test_python_in_a_command_is_the_harnesss_interpreter(local):
    (local.venv() / "only_here.py").write_text("NAME = 'from the venv'")
    command = Program(command=("python", "-c", "import only_here; print(only_here.NAME, end='')"))
    slot = local.slot()
    assert slot.run(agent(""), command, "", 20).output == "from the venv"
    by_path = Program(command=(".venv/bin/python", *command.command[1:]))
    assert slot.run(agent(""), by_path, "", 20).output == "from the venv"


def test_any_return_value_becomes_json(plain):
    files = agent("""
        import dataclasses, decimal, enum
        @dataclasses.dataclass
        class Point:
            x: int
        class Colour(enum.Enum):
            RED = "red"
        def solve(source):
            loop = []; loop.append(loop)
            return eval(source)
    """)
    slot = plain.slot()
    for source, expected in {
        "Point(1)": {"x": 1},
        "(Colour.RED, {2, 1}, b'hi')": ["red", [1, 2], "hi"],
        "{1: float('nan'), None: decimal.Decimal('1.5')}": {"1": "nan", "None": "1.5"},
        "loop": ["..."],
        "None": None,
        "10 ** 30": 10**30,
    }.items():
        outcome = slot.run(files, SOLVE, source, 20)
        assert (outcome.cause, outcome.output) == ("", expected), source


def test_keywords_go_to_the_parameters_that_name_them(plain):
    files = agent("""
        def some(output, /, task, strict=False): return [output, task, strict]
        def every(output, **rest): return sorted(rest)
        def wrong(answer): pass
    """)
    slot, offered = plain.slot(), {"task": 1, "output": 2, "trace": 3}

    def call(name):
        return slot.run(files, Program(f"agent:{name}", keywords=True), offered, 20)

    assert call("some").output == [2, 1, False]
    assert call("every").output == ["task", "trace"]
    assert (
        call("wrong").error
        == "TypeError: wrong() asks for 'answer', but the choices are: task, output, trace"
    )


def test_a_crash_shows_the_users_frames_alone(project):
    slot = project.slot()
    outcome = slot.run(
        agent("async def solve(x):\n    print('so far')\n    raise KeyError(x)"), SOLVE, "k", 20
    )
    assert (outcome.cause, outcome.stdout) == ("crash", "so far\n")
    assert outcome.error.splitlines() == [
        "Traceback (most recent call last):",
        '  File "agent.py", line 3, in solve',
        "    raise KeyError(x)",
        "KeyError: 'k'",
    ]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def solve(:", "SyntaxError"),
        ("import not_installed_anywhere", "No module named 'not_installed_anywhere'"),
        ("", "has no attribute 'solve'"),
        ("solve = 3", "not a function"),
        ("import os; os._exit(3)", "while importing agent:solve: exited with status 3"),
        ("import os\ndef solve(x): os.kill(os.getpid(), 11)", "signal 11"),
        ("import os\ndef solve(x): os._exit(0)", "without an answer"),
        ("def solve(x): raise SystemExit('usage')", "exit('usage')"),
    ],
)
def test_a_broken_candidate_is_a_crash_and_the_next_one_runs(plain, source, words):
    slot = plain.slot()
    outcome = slot.run(agent(source), SOLVE, "", 20)
    assert outcome.cause == "crash"
    assert words in outcome.error
    assert slot.run(agent("def solve(x): return 'fine'"), SOLVE, "", 20).output == "fine"


def test_a_command_that_fails_or_is_missing_is_a_crash(project):
    slot = project.slot()
    failed = slot.run(agent(""), shell("echo half; echo why >&2; exit 3"), "", 20)
    assert (failed.cause, failed.output, failed.error) == ("crash", None, "exited with status 3")
    assert (failed.stdout, failed.stderr) == ("half\n", "why\n")
    missing = slot.run(agent(""), Program(command=("no-such-program",)), "", 20)
    assert (missing.cause, "no-such-program" in missing.error) == ("crash", True)


def test_outages_are_told_from_crashes(plain):
    files = agent("""
        import os, sys, urllib.error
        class RateLimitError(Exception): pass
        class SpendLimit(RateLimitError): pass
        def http(code): return urllib.error.HTTPError("", code, "", None, None)
        def throw(error): raise error
        def wrapped(error): raise ValueError("the agent gave up") from error
        def solve(source): eval(source)
    """)
    slot = plain.slot()
    for source, cause in {
        "throw(ConnectionRefusedError())": "outage",
        "throw(SpendLimit())": "outage",
        "wrapped(SpendLimit())": "outage",
        "throw(ExceptionGroup('', [KeyError(), SpendLimit()]))": "outage",
        "throw(http(503))": "outage",
        "sys.exit(75)": "outage",
        "os._exit(75)": "outage",
        "throw(http(404))": "crash",
        "throw(BrokenPipeError())": "crash",
        "throw(ValueError('rate limit: ConnectionError'))": "crash",
    }.items():
        assert slot.run(files, SOLVE, source, 20).cause == cause, source
    assert slot.run(files, shell("exit 75"), "", 20).cause == "outage"


def test_a_worker_that_cannot_start_is_not_the_candidates_fault(local):
    local.venv()
    slot = local.slot()
    (local.root / ".venv/bin/python").unlink()
    outcome = slot.run(agent("def solve(x): return 1"), SOLVE, "", 20)
    assert (outcome.cause, ".venv/bin/python" in outcome.error) == ("sandbox", True)
