"""A candidate changes only what the edit surface allows."""

import pytest

from harnessgit.edits import Surface, escape_glob, matcher
from harnessgit.records import EXECUTABLE, SYMLINK, File
from tests.edits.helpers import change, file

AGENT = (
    "import os\n\nK = 1\n\n\n"
    "class Agent:\n    def step(self):\n        return 1\n\n    def stop(self):\n        pass\n"
)
FILES = {
    "agent.py": AGENT,
    "agent.ts": "export function step() {\n  return 1;\n}\nconst other = 2;\n",
    "prompt.md": "# Policy\n\n## Refunds\n\nNever.\n\n## Tone\n\nKind.\n",
    "agent.yaml": "system: Be brief.\nmodel: small\n",
}
SYMBOLS = Surface(
    ["agent.py::Agent.step", "agent.py::K", "*.ts::step", "prompt.md::Refunds", "agent.yaml::system"]
)
MARKED = "setup()\n# EVOLVE-BLOCK-START\nx = 1\n# EVOLVE-BLOCK-END\ngrade()\n"


def problem(surface, *changes):
    return "\n".join(surface.violations(changes))


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("agent.py", "agent.py", "lib/agent.py"),
        ("agent.py", "agent.py", "Agent.py"),
        ("./prompts/", "prompts/a/b.md", "prompts2/a.md"),
        ("prompts", "prompts/a.md", "x/prompts/a.md"),
        ("prompts/**", "prompts/.hidden", "prompts"),
        ("prompts/*.md", "prompts/a.md", "prompts/a/b.md"),
        ("**/*.md", "a.md", "a.mdx"),
        ("#a", "#a", "a"),
        ("!a", "!a", "a"),
        (escape_glob("app/[id]/*.ts"), "app/[id]/*.ts", "app/i/x.ts"),
    ],
)
def test_globs_start_at_the_top(glob, inside, outside):
    assert matcher([glob])(inside)
    assert not matcher([glob])(outside)


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("tasks.csv", "protected"),
        ("Tasks.CSV", "protected"),
        ("tasks.csv. ", "protected"),
        ("tasks.csv/x", "protected"),
        ("cafe\u0301.csv", "protected"),
        ("eval", "protected"),
        ("EVAL/grade.py", "protected"),
        ("sub/.gitattributes", "protected"),
        (".gitmodules", "protected"),
        (".git/hooks/pre-commit", "protected"),
        (".Git./config", "protected"),
        (".g\u200cit/config", "control characters"),
        ("prompts/../tasks.csv", "'..'"),
        ("./tasks.csv", "'.'"),
        ("/tasks.csv", "absolute"),
    ],
)
def test_protected_files_stay_so_under_any_spelling(path, said):
    surface = Surface(["**"], ["./tasks.csv", "caf\xe9.csv", "eval/grade.py"])
    assert said in problem(surface, change(path, None, "x"))
    assert not surface.covers(path)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ([change("main.py", "a", "b")], "main.py: outside the edit surface, which is prompts/**"),
        ([change("Prompts/a", None, "b")], "outside the edit surface"),
        ([change("prompts/a", "x", None), change("main.py", None, "x")], "main.py: outside"),
        ([change("main.py", "x", None), change("prompts/a", None, "x")], "main.py: outside"),
        ([change("prompts/a", None, File(b"../tasks.csv", SYMLINK))], "symlink"),
        ([change("prompts/a", File(b"b", SYMLINK), "text")], "symlink"),
        ([change("prompts/a", "x", File(b"x", EXECUTABLE))], "mode may not change"),
        ([change("prompts/a", None, File(b"", 0o160000))], "mode may not change"),
    ],
)
def test_renames_symlinks_and_modes_do_not_get_around_it(changes, said):
    assert said in problem(Surface(["prompts/**"]), *changes)


def test_whole_files_may_be_changed_made_deleted_and_renamed():
    changes = change("p/a", "x", "y"), change("p/b", "x", None), change("p/c/d", None, File(b"x", EXECUTABLE))
    assert problem(Surface(["p/**", "p/a::f"]), *changes, change("same", "x", "x")) == ""


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("agent.py", "return 1", "import re\n\n        return 2  # why\n        # more"),
        ("agent.py", "    def step(self)", "    @cached\n    async def step(self, more)"),
        ("agent.py", "K = 1", "K = [\n    2,\n]  # why"),
        ("agent.py", "return 1\n", "return 2\n\n"),
        ("agent.ts", "return 1;", "const a = 2;\n  return a;"),
        ("prompt.md", "Never.", "Always.\n\n### Cards\n\nFast."),
        ("agent.yaml", "Be brief.", "|\n  Be exact.\n  model: large"),
    ],
)
def test_a_named_symbol_may_change(path, old, new):
    assert problem(SYMBOLS, change(path, FILES[path], FILES[path].replace(old, new))) == ""


@pytest.mark.parametrize(
    ("path", "old", "new", "said"),
    [
        (
            "agent.py",
            "import os",
            "import re",
            "agent.py:1: changed outside the named symbols; only Agent.step, K",
        ),
        ("agent.py", "pass", "return", "agent.py:11: changed outside"),
        ("agent.py", "return 1\n", "return 1\n    x = 2\n", "agent.py:9: changed outside"),
        ("agent.py", "K = 1", "K = 1; import re", "may not be deleted, renamed"),
        ("agent.py", "def step", "def walk", "may not be deleted, renamed"),
        ("agent.py", "def stop", "def step", "doubled"),
        ("agent.py", "return 1", "return (", "agent.py:8: not valid Python"),
        ("agent.py", "\n", "\r\n", "line endings"),
        ("agent.ts", "return 1;\n}", "return 1;\n} run();", "agent.ts:3: changed outside"),
        ("agent.ts", "return 1;", "} function extra() {", "changed outside"),
        ("prompt.md", "Never.", "Never.\n\n## Extra", "prompt.md:7: changed outside"),
        ("prompt.md", "Never.", "```", "changed outside"),
        ("prompt.md", "## Refunds", "# Refunds", "moved"),
        ("agent.yaml", "Be brief.", "a\nextra: 1", "agent.yaml:2: changed outside"),
    ],
)
def test_nothing_beside_a_named_symbol_may_change(path, old, new, said):
    assert said in problem(SYMBOLS, change(path, FILES[path], FILES[path].replace(old, new)))


def test_a_file_that_is_limited_to_symbols_must_stay_and_have_them():
    assert "deleted or renamed" in problem(SYMBOLS, change("agent.py", AGENT, None))
    assert "may not be created" in problem(SYMBOLS, change("new.ts", None, "function step() {}"))
    assert "no symbol 'step'" in problem(SYMBOLS, change("b.ts", "let a;", "let a;\nfunction step() {}"))


@pytest.mark.parametrize("comment", ["# %s", "  // %s", "<!-- %s -->", "/* %s */\r", "\ufeff%s"])
def test_only_what_is_between_markers_may_change(comment):
    before = f"{comment % 'EVOLVE-BLOCK-START'}\ninside\n{comment % 'EVOLVE-BLOCK-END'}\nfixed\n" * 2
    assert problem(Surface(["f"]), change("f", before, before.replace("inside\n", "a\nb\n"))) == ""
    assert problem(Surface(["f"]), change("f", before, before.replace("inside\n", ""))) == ""
    assert "f:4: changed outside" in problem(
        Surface(["f"]), change("f", before, before.replace("fixed", "x"))
    )


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (
            MARKED,
            MARKED + "cheat()\n",
            "a.py:6: changed outside the EVOLVE-BLOCK markers, which are on lines 2 and 4",
        ),
        (
            MARKED,
            MARKED.replace("# EVOLVE-BLOCK-END\ngrade()", "grade()\n# EVOLVE-BLOCK-END"),
            "changed outside",
        ),
        (MARKED, "x = 2\n", "may not be added, changed or removed"),
        (MARKED, None, "may not be added, changed or removed"),
        ("x = 1\n", MARKED, "may not be added, changed or removed"),
        ("# EVOLVE-BLOCK-START\nx = 1\n", "# EVOLVE-BLOCK-START\nx = 2\n", "do not pair up"),
    ],
    ids=range(6),
)
def test_markers_cannot_be_moved_or_dropped(before, after, said):
    assert said in problem(Surface(["a.py"]), change("a.py", before, after))


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("agnet.py", "Did you mean 'agent.py'?"),
        ("deep.md", "did you mean 'lib/deep.md'"),
        ("tasks.csv", "never editable"),
        ("agent.py::step", "'Agent.step' (line 7)"),
        ("marked.py", "do not pair up"),
    ],
)
def test_a_pattern_that_allows_nothing_is_explained(pattern, said):
    files = FILES | {"lib/deep.md": "", "tasks.csv": "", "marked.py": "# EVOLVE-BLOCK-START\n"}
    surface = Surface(["prompt.md::Tone", "*.yaml", pattern], ["tasks.csv"])
    [message] = surface.unmatched(files, lambda path: file(files[path]))
    assert said in message
