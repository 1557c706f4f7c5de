"""Before, edit, after: replacing, inserting and deleting by symbol in each language."""

import pytest

from harnessgit.edits import DeleteSymbol, InsertSymbol, ReplaceSymbol
from tests.edits.helpers import edited, refusal

CLASS = "class A:\n    # about f\n    def f(self):\n        return 1\n\n    def g(self):\n        return 2\n"
SCRIPT = "class A {\n  /** About f. */\n  f() {\n    return 1;\n  }\n\n  g() {}\n}\n"
PROMPT = "# Policy\n\nIntro.\n\n## Refunds\n\nNever.\n\n### Cards\n\nSlow.\n\n## Tone\n\nKind.\n"
CONFIG = "model:\n  # the name\n  name: small\n  system: |\n    Be brief.\n\n# tools\ntools:\n  - a\n  - b\n"
THREE = CLASS.replace("return 1", "return 3")

# fmt: off
CASES = {
    "python, flush left": (CLASS, ReplaceSymbol("a.py", "A.f", "def f(self):\n    return 3\n"), THREE),
    "python, as deep as in the file": (
        CLASS, ReplaceSymbol("a.py", "A.f", "\n    def f(self):\n        return 3"), THREE),
    "python, only the first line stripped": (
        CLASS, ReplaceSymbol("a.py", "A.f", "def f(self):\n        return 3"), THREE),
    "python, decorated, only the first line stripped": (
        "class A:\n    @a\n    def f(self):\n        return 1\n",
        ReplaceSymbol("a.py", "A.f", "@b\n    def f(self):\n        return 3"),
        "class A:\n    @b\n    def f(self):\n        return 3\n"),
    "python, the decorator goes too": (
        "class A:\n    @a\n    def f(self):\n        return 1\n",
        ReplaceSymbol("a.py", "A.f", "def f(self):\n    return 3"),
        "class A:\n    def f(self):\n        return 3\n"),
    "python, strings keep their value": (
        CLASS, ReplaceSymbol("a.py", "A.f", 'def f(self):\n    # it\'s\n\n    return """a\nb"""'),
        CLASS.replace("return 1", '# it\'s\n\n        return """a\nb"""')),
    "python, tabs": (
        "class A:\n\tdef f(self):\n\t\tpass\n", ReplaceSymbol("a.py", "A.f", "def f(self):\n\treturn 3"),
        "class A:\n\tdef f(self):\n\t\treturn 3\n"),
    "python, a constant": ("K = 1  # old\nf()\n", ReplaceSymbol("a.py", "K", "K = 2"), "K = 2\nf()\n"),
    "python, insert after": (
        CLASS, InsertSymbol("a.py", "A.g", "def h(self):\n    pass"),
        CLASS + "\n    def h(self):\n        pass\n"),
    "python, insert above the comment": (
        CLASS, InsertSymbol("a.py", "A.f", "def e(self):\n    pass", "before"),
        CLASS.replace("    # about", "    def e(self):\n        pass\n\n    # about")),
    "python, insert below the shebang": (
        "#!/bin/python\ndef f(): pass\n", InsertSymbol("a.py", "f", "def e(): pass", "before"),
        "#!/bin/python\ndef e(): pass\n\n\ndef f(): pass\n"),
    "python, insert inside the markers": (
        "# EVOLVE-BLOCK-START\nK = 1\n# EVOLVE-BLOCK-END\n", InsertSymbol("a.py", "K", "J = 0", "before"),
        "# EVOLVE-BLOCK-START\nJ = 0\nK = 1\n# EVOLVE-BLOCK-END\n"),
    "python, the marker that closes a body stays": (
        "# EVOLVE-BLOCK-START\ndef f():\n    return 1\n    # EVOLVE-BLOCK-END\n",
        ReplaceSymbol("a.py", "f", "def f():\n    return 2"),
        "# EVOLVE-BLOCK-START\ndef f():\n    return 2\n    # EVOLVE-BLOCK-END\n"),
    "python, delete the last": (CLASS, DeleteSymbol("a.py", "A.g"), CLASS.partition("\n    def g")[0]),
    "python, delete in the middle": (
        "A = 1\n\n\ndef f(): pass\n\n\nB = 2\n", DeleteSymbol("a.py", "f"), "A = 1\n\n\nB = 2\n"),
    "typescript, a method": (
        SCRIPT, ReplaceSymbol("a.ts", "A.f", "f(): string {\n  return `a\nb`;\n}"),
        SCRIPT.replace("f() {\n    return 1;", "f(): string {\n    return `a\nb`;")),
    "typescript, only the first line stripped": (
        SCRIPT, ReplaceSymbol("a.ts", "A.f", "f() {\n    return 3;\n  }"), SCRIPT.replace("1", "3")),
    "typescript, overloads go together": (
        "function f(a: 1): 1;\nfunction f(a) {}\nf(1);\n", ReplaceSymbol("a.ts", "f", "function f() {}"),
        "function f() {}\nf(1);\n"),
    "typescript, insert above the doc comment": (
        SCRIPT, InsertSymbol("a.ts", "A.f", "e() {}", "before"),
        SCRIPT.replace("  /**", "  e() {}\n\n  /**")),
    "typescript, delete a field": (
        "class A {\n  x = 1;\n  y = 2;\n}\n", DeleteSymbol("a.ts", "A.x"), "class A {\n  y = 2;\n}\n"),
    "javascript, an export": (
        "export const a = 1; // one\nf();\n", ReplaceSymbol("a.mjs", "a", "export const a = 2;"),
        "export const a = 2;\nf();\n"),
    "javascript, insert after": (
        "exports.a = () => 1;\n", InsertSymbol("a.js", "a", "exports.b = () => 2;"),
        "exports.a = () => 1;\n\nexports.b = () => 2;\n"),
    "javascript, delete from a shared line": (
        "let a = 1;let b = 2;\n", DeleteSymbol("a.js", "a"), "let b = 2;\n"),
    "markdown, with what is under it": (
        PROMPT, ReplaceSymbol("p.md", "Refunds", "## Refunds\n\nAlways.\n"),
        "# Policy\n\nIntro.\n\n## Refunds\n\nAlways.\n\n## Tone\n\nKind.\n"),
    "markdown, insert after": (
        PROMPT, InsertSymbol("p.md", "Policy.Refunds", "## Fees\n\nNone."),
        PROMPT.replace("## Tone", "## Fees\n\nNone.\n\n## Tone")),
    "markdown, insert before": (
        PROMPT, InsertSymbol("p.md", "Tone", "## Fees", "before"),
        PROMPT.replace("## Tone", "## Fees\n\n## Tone")),
    "markdown, the marker that closes a section stays": (
        "# A\nOld.\n\n<!-- EVOLVE-BLOCK-END -->\n", ReplaceSymbol("p.md", "A", "# A\nNew."),
        "# A\nNew.\n\n<!-- EVOLVE-BLOCK-END -->\n"),
    "markdown, delete": (PROMPT, DeleteSymbol("p.md", "Cards"), PROMPT.replace("### Cards\n\nSlow.\n\n", "")),
    "yaml, a block of text": (
        CONFIG, ReplaceSymbol("a.yml", "model.system", "system: |\n  Be exact.\n\n  Cite."),
        CONFIG.replace("Be brief.", "Be exact.\n\n    Cite.")),
    "yaml, the first key of an item": (
        "- a: 1\n  b: 2\n", ReplaceSymbol("a.yml", "0.a", "a:\n  c: 3"), "- a:\n    c: 3\n  b: 2\n"),
    "yaml, insert an item": (
        CONFIG, InsertSymbol("a.yml", "tools.0", "- c"), CONFIG.replace("- a", "- a\n  - c")),
    "yaml, insert above the comment": (
        CONFIG, InsertSymbol("a.yml", "model.name", "top: 3", "before"),
        CONFIG.replace("  # the", "  top: 3\n  # the")),
    "yaml, delete leaves the next key's comment": (
        CONFIG, DeleteSymbol("a.yml", "model"), "# tools\ntools:\n  - a\n  - b\n"),
    "yaml, delete the first key of an item": (
        "- a: 1\n  b: 2\n", DeleteSymbol("a.yml", "0.a"), "- \n  b: 2\n"),
}
# fmt: on


@pytest.mark.parametrize(("before", "edit", "after"), CASES.values(), ids=CASES)
@pytest.mark.parametrize(
    "saved",
    [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")],
    ids=["unix", "windows"],
)
def test_an_edit_by_symbol(before, edit, after, saved):
    assert edited(saved(before), edit) == saved(after)


@pytest.mark.parametrize(
    ("before", "edit", "said"),
    [
        (PROMPT, ReplaceSymbol("p.md", "Refunds", "Always."), "starting with its heading"),
        (
            PROMPT,
            ReplaceSymbol("p.md", "Refunds", "Always.\n\n### Cards\nFast."),
            "starting with its heading",
        ),
        (CONFIG, ReplaceSymbol("a.yml", "model.name", "large"), "starting with its key"),
        (CLASS, ReplaceSymbol("a.py", "A.f", "print(3)"), "starting with its first line"),
        ("PROMPT = 'a'\n", ReplaceSymbol("a.py", "PROMPT", "'b'"), "starting with its first line"),
        (CLASS, ReplaceSymbol("a.py", "A.f", "def f(:"), "a.py:3: not valid Python"),
        (CLASS, ReplaceSymbol("a.py", "A.f", " \n"), "is empty"),
        (CLASS, InsertSymbol("a.py", "A.f", "x = 1", "inside"), "'after' or 'before'"),
    ],
    ids=range(8),
)
def test_text_that_is_not_a_whole_symbol_is_refused(before, edit, said):
    assert said in refusal({edit.path: before}, edit)
