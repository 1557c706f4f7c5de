import re
from pathlib import Path

import pytest

from tests.lsp.campaigns import AGENT, Scripted, new_repo
from tests.support.neovim import run_lua

pytestmark = pytest.mark.real

MANUAL = (Path(__file__).parents[2] / "docs" / "editor.md").read_text(encoding="utf-8")
PRELUDE = (
    re.search(r"```lua\n(.*?)```", MANUAL, re.DOTALL)[1]
    + """
local function wait(test) assert(vim.wait(60000, test, 20), debug.traceback("it never happened")) end
local function text(buffer) return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\\n") end
local function lenses()
  return vim.tbl_map(function(one) return one.lens end, vim.lsp.codelens.get({ bufnr = 0 }))
end
local function accept(row)
  vim.ui.select = function(items, _, choose) choose(items[1]) end
  vim.api.nvim_win_set_cursor(0, { row + 1, 0 })
  vim.lsp.codelens.run()
end
"""
)


def test_a_lens_is_accepted_and_undone_in_a_dirty_crlf_buffer(toy):
    (toy.root / "agent.py").write_bytes(AGENT.replace("\n", "\r\n").encode())
    script = """
        vim.cmd.edit("agent.py")
        vim.api.nvim_buf_set_lines(0, 0, 0, true, { "# unsaved 🎉" })
        wait(function() return #lenses() > 0 end)
        local seen = { encoding = vim.lsp.get_clients()[1].offset_encoding, lenses = lenses() }
        vim.o.undolevels = vim.o.undolevels -- ends the undo step, as leaving insert mode does
        accept(3)
        wait(function() return text(0):find("upper") and #lenses() == 0 end)
        local warned = function() return vim.diagnostic.get(0, { severity = "WARN" })[1] end
        wait(warned)
        seen.regression, seen.prompt = warned().message, text(vim.fn.bufnr("prompt.md"))
        vim.cmd("silent write")
        vim.cmd("silent undo")
        seen.undone = text(0)
        wait(function() return #lenses() > 0 end)
        return seen
    """
    seen = run_lua(PRELUDE + script, toy.root)

    best = toy.json("status")["best"]
    assert seen["encoding"] == "utf-8"
    titles = [one["command"]["title"] for one in seen["lenses"] if one["range"]["start"]["line"] == 3]
    assert titles[:3] == ["Accept", "Diff", "Reject"]
    assert titles[3].startswith(f"finalist {best['id']}")
    wanted = f"# unsaved 🎉\n{toy.git('show', best['commit'] + ':agent.py')}\n"
    assert (toy.root / "agent.py").read_bytes() == wanted.replace("\n", "\r\n").encode()
    assert seen["prompt"] == toy.git("show", f"{best['commit']}:prompt.md")
    assert seen["regression"].endswith("broke 1 task: val-4")
    assert seen["undone"] == f"# unsaved 🎉\n{AGENT}".rstrip()
    assert toy.states()[3] == "accepted"


def test_files_that_are_empty_new_or_without_a_last_line_ending_come_out_exact(tmp_path):
    before = {"harnessgit.toml": "", "a.md": "one 🙂", "empty.txt": "", "b.txt": "one\n", "old.txt": "x\n"}
    after = {"a.md": "one 🙂\ntwo\n", "empty.txt": "one\ntwo\n", "b.txt": "one\ntwo\n", "new.txt": "new\n"}
    Scripted(new_repo(tmp_path, before)).propose(after | {"old.txt": None}).save()
    script = """
        vim.lsp.handlers["window/showMessageRequest"] = function(_, params) return params.actions[1] end
        vim.cmd.edit("empty.txt")
        vim.cmd.split("a.md")
        wait(function() return #lenses() > 0 end)
        accept(lenses()[1].range.start.line)
        wait(function() return text(0):find("two") end)
        vim.cmd("silent wall")
        return true
    """
    assert run_lua(PRELUDE + script, tmp_path)
    assert {path: (tmp_path / path).read_text() for path in after} == after
    assert not (tmp_path / "old.txt").exists()
