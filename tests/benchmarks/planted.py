"""A family of small harnesses with planted faults, and a scripted teacher that mends them by trial and error.

Each has five commands with made-up names, of which three are wrong. Half are tables of Python functions,
where the right one must be inferred from an example. The others route tickets by a YAML file.
"""

import json
import random
import sys

import tomlkit

OPERATIONS = {
    "w.upper()": str.upper,
    "w.title()": str.title,
    "w[::-1]": lambda word: word[::-1],
    "w + w": lambda word: word + word,
    "w[0]": lambda word: word[0],
    'w + "!"': lambda word: f"{word}!",
}
TEAMS = (
    "billing",
    "sales",
    "legal",
    "support",
    "security",
    "shipping",
    "returns",
    "design",
    "payroll",
    "press",
)
WORDS = (
    "apple",
    "river",
    "stone",
    "cloud",
    "tiger",
    "bread",
    "glass",
    "night",
    "house",
    "water",
    "plant",
    "chair",
)
AGENTS = {
    "rules.py": "from rules import RULES\n\ndef solve(text):\n    name, word = text.split()\n"
    "    return RULES[name](word)\n",
    "routes.yaml": "import pathlib\n\ndef solve(text):\n"
    "    lines = (pathlib.Path(__file__).parent / 'routes.yaml').read_text().splitlines()\n"
    "    return dict(line.split(': ') for line in lines)[text.split()[0]]\n",
}
# It mends the first failure of its brief, and one time in four it guesses wrong.
TEACHER = """\
import json, os, pathlib, random, sys
brief, (path, rights, choices) = pathlib.Path(os.environ["HARNESSGIT_BRIEF"]), json.loads(sys.argv[1])
name = json.loads((brief / "focus.jsonl").read_text().splitlines()[0])["input"].split()[0]
rng = random.Random(f"{name} {len(os.listdir(brief / 'history'))}")
value = rights[name] if rng.random() < 0.75 else rng.choice(choices)
new = f'    "{name}": lambda w: {value},' if path.endswith(".py") else f"{name}: {value}"
lines = pathlib.Path(path).read_text().splitlines()
is_it = lambda line: line.partition(":")[0].strip('" ') == name
pathlib.Path(path).write_text("".join((new if is_it(line) else line) + "\\n" for line in lines))
"""


def made_up_names(count):
    """No two harnesses share one."""
    names = [a + b + c + d for a in "bdfgklmnprstvz" for b in "aeiou" for c in "bdgklmnprstz" for d in "aio"]
    return random.Random(0).sample(names, count)


def write_harness(repo, number, teacher):
    rng, names = random.Random(number), made_up_names(2000)[5 * number : 5 * number + 5]
    path, choices = ("rules.py", list(OPERATIONS)) if number % 2 else ("routes.yaml", TEAMS)
    rights = {name: rng.choice(choices) for name in names}
    planted = rights | {
        name: rng.choice([one for one in choices if one != rights[name]]) for name in rng.sample(names, 3)
    }
    if path == "rules.py":
        text = "RULES = {\n" + "".join(f'    "{n}": lambda w: {v},\n' for n, v in planted.items()) + "}\n"
    else:
        text = "".join(f"{name}: {team}\n" for name, team in planted.items())
    words = rng.sample(WORDS, len(WORDS))
    tasks = [
        {"input": f"{name} {word}", "expected": OPERATIONS.get(right, lambda _, team=right: team)(word)}
        | {"split": "dev" if place < 2 else "val" if place < 4 else "test"}
        for name, right in rights.items()
        for place, word in enumerate(words[:10])
    ]
    config = {
        "harness": {"edit": [path], "entry": "agent:solve"},
        "tasks": {"path": "tasks.jsonl"},
        "grader": {"kind": "exact"},
        "proposer": {
            "kind": "command",
            "command": [sys.executable, "-S", str(teacher), json.dumps([path, rights, choices])],
        },
        "search": {"strategy": "greedy"},
        "run": {"workers": 2, "timeout": 5, "seed": number, "repeats": 1},
    }
    folder = f"harness-{number}"
    repo.write(f"{folder}/{path}", text).write(f"{folder}/agent.py", AGENTS[path])
    repo.write(f"{folder}/tasks.jsonl", "".join(f"{json.dumps(task)}\n" for task in tasks))
    repo.write(f"{folder}/harnessgit.toml", tomlkit.dumps(config))
    return repo.root / folder
