"""What counts as a symbol in each language, and where it begins and ends."""

import pytest

from harnessgit.edits import DeleteSymbol, EditError, symbols
from tests.edits.helpers import refusal

PYTHON = """\
import os
LIMIT: int = 3  # tune: 1..9
a, b = 1, 2
c = 1; d = 2


@tool
class Agent(Base):
    name = "🙂"

    async def step(self):
        local = 1
        def inner(): pass
        # the end of step

    # about run
    def run(self): ...

try:
    import fast
except ImportError:
    def slow(): pass
if os.name:
    pass
elif a:
    def middle(): pass
else:
    def last(): pass
try:
    pass
finally:
    def closing(): pass
"""
TYPESCRIPT = """\
import x from "x";
export const LIMIT = 3; // tuned
const { a, b } = x, c = 1;
interface Tool { name: string }
export function pick(a: string): string;
export function pick(a: any) { return a; }
export default class Agent {
  private name = "🙂";
  @logged
  async step(): Promise<void> {}
}
namespace Util { export const go = () => 1; }
enum Kind { A }
"""
JAVASCRIPT = """\
function* ids() {}
const solve = async (text) => text;
class A { static #count = 0; get size() { return 1; } }
module.exports.run = function () {};
export default () => 1;
"""
MARKDOWN = """\
---
title: Front matter
---
# Policy #

```sh
# not a heading
```

> # nor this

## Refunds
Thirty days.

Shipping
--------
Free.

Returns
-------
### Last"""
YAML = """\
# about the model
model: small  # cheap
"system prompt": |
  Be brief.
  # still the prompt

# about tools
tools:
  - name: search
    args: {limit: 3}
  - plain
"""


@pytest.mark.parametrize(
    ("path", "text", "outline"),
    [
        (
            "a.py",
            PYTHON,
            "LIMIT variable 2-2, Agent class 7-17, Agent.name variable 9-9, Agent.step method 11-14,"
            " Agent.step.inner function 13-13, Agent.run method 17-17, slow function 22-22,"
            " middle function 26-26, last function 28-28, closing function 32-32",
        ),
        (
            "a.ts",
            TYPESCRIPT,
            "LIMIT variable 2-2, Tool type 4-4, pick function 5-6, Agent class 7-11, Agent.name variable 8-8,"
            " Agent.step method 9-10, Util namespace 12-12, Util.go function 12-12, Kind type 13-13",
        ),
        (
            "a.js",
            JAVASCRIPT,
            "ids function 1-1, solve function 2-2, A class 3-3, A.#count variable 3-3, A.size method 3-3,"
            " run function 4-4, default function 5-5",
        ),
        ("a.tsx", "const View = () => <b>hi</b>;\n", "View function 1-1"),
        (
            "a.MD",
            MARKDOWN,
            "Policy section 4-21, Policy.Refunds section 12-13, Policy.Shipping section 15-17,"
            " Policy.Returns section 19-21, Policy.Returns.Last section 21-21",
        ),
        (
            "a.yaml",
            YAML,
            "model key 2-2, system prompt key 3-5, tools key 8-11, tools.0 item 9-10, tools.0.name key 9-9,"
            " tools.0.args key 10-10, tools.1 item 11-11",
        ),
        ("a.txt", "def f(): pass\n", ""),
    ],
    ids=["python", "typescript", "javascript", "tsx", "markdown", "yaml", "text"],
)
@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff", "\r\n")], ids=["unix", "windows"])
def test_the_outline_of_each_language(path, text, outline, start, ending):
    found = symbols(path, (start + text.replace("\n", ending)).encode())
    assert ", ".join(f"{s.name} {s.kind} {s.first_line}-{s.last_line}" for s in found) == outline


@pytest.mark.parametrize(
    ("path", "data", "span"),
    [
        ("a.py", b"\xef\xbb\xbfx = 1\r\n", b"x = 1"),
        ("a.py", b"# coding: latin-1\n# caf\xe9\nx = '\xe9'\n", b"x = '\xe9'"),
        ("a.py", b"try:\n  pass\nexcept A :\n  pass\n\x0cdef f():\n  pass", b"def f():\n  pass"),
        ("a.py", b"import a\rdef f():\r  pass\rf()\r", b"def f():\r  pass"),
        ("a.py", "'\u2028\x0c'\ndef f[T](x: T): pass\n".encode(), b"def f[T](x: T): pass"),
        ("a.py", b"x = (\n  1\n)\nprint(x)\n", b"x = (\n  1\n)"),
        ("a.js", "/* 🙂 */ function f() {}\n".encode(), b"function f() {}"),
        ("a.js", b"\xef\xbb\xbfconst a = '\xe9';\r\n", b"const a = '\xe9';"),
        ("a.md", b"\xef\xbb\xbf# A\r\ntext\r\n\r\n", b"# A\r\ntext"),
        ("a.yaml", b"\xef\xbb\xbfa: caf\xe9\r\n", b"a: caf\xe9"),
    ],
)
def test_spans_are_exact_bytes_in_odd_files(path, data, span):
    [symbol] = symbols(path, data)
    assert data[symbol.start : symbol.end] == span


@pytest.mark.parametrize(
    ("path", "text", "name", "said"),
    [
        ("a.py", PYTHON, "step", "The nearest: 'Agent.step' (line 11)"),
        ("a.py", PYTHON, "Agent.stpe", "'Agent.step' (line 11)"),
        ("a.py", PYTHON, "zzzzzz", "It has 'LIMIT' (line 2), 'Agent' (line 7)"),
        ("a.md", MARKDOWN, "## Refunds", "'Policy.Refunds' (line 12)"),
        ("a.md", "# A\n## Rules\n# B\n## Rules\n", "Rules", "'A.Rules' (line 2), 'B.Rules' (line 4)"),
        ("a.py", "def f(): pass\ndef f(): pass\n", "f", "Edit it by its text"),
        ("a.py", "x = 1\ndef f(:\n", "f", "a.py:2: not valid Python"),
        ("a.yaml", "a: 1\nb: [\nc: 2\n", "a", "not valid YAML"),
        ("a.txt", "x", "x", "only Python, TypeScript, JavaScript, Markdown and YAML"),
    ],
    ids=range(9),
)
def test_a_name_that_finds_no_one_symbol_is_refused_with_the_choices(path, text, name, said):
    assert said in refusal({path: text}, DeleteSymbol(path, name))


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        ("a.py", "x = " + " + ".join(["1"] * 5000), "nested too deeply"),
        ("a.py", "x = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("a.md", "> " * 5000 + "x", "nested too deeply"),
        ("a.yaml", "- " * 5000 + "x", "nested too deeply"),
        ("a.yaml", "".join(f"{' ' * depth}k:\n" for depth in range(400)), "nested too deeply"),
        ("a.ts", "namespace a {" * 500 + "}" * 500, "nested too deeply"),
        ("a.py", "x = 1\n" * 200_000, "up to 1,000,000 bytes"),
    ],
    ids=range(7),
)
def test_past_a_limit_a_file_is_refused_and_no_parser_crashes(path, text, said):
    with pytest.raises(EditError, match=said):
        symbols(path, text.encode())
