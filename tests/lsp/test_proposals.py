import pytest
from pygls.uris import to_fs_path

from tests.lsp import editor as editors
from tests.lsp.campaigns import AGENT, PROMPT, Scripted, new_repo


def version(toy, number, path):
    commit = next(one["commit"] for one in toy.events("candidate") if one["number"] == number)
    return toy.git("show", f"{commit}:{path}") + "\n" * (path == "agent.py")


def reviews(folder):
    return [(one["candidate"], one["action"], one.get("commit")) for one in folder.events("reviewed")]


def test_lenses_show_the_finalist_and_runners_up_with_their_standing(editor, toy):
    agent = editor.open(toy.root / "agent.py")
    by_row = {}
    for row, title in editor.titles(agent):
        by_row.setdefault(row, []).append(title)

    split, verbs, hello = (by_row.pop(editor.row(agent, text)) for text in ("split", "more verbs", "hello"))
    assert not by_row
    assert split[:3] == verbs[:3] == hello[:3] == ["Accept", "Diff", "Reject"]
    sealed = "improved, +75.0 points on 16 sealed tasks, 12 fixed, 0 broken"
    assert split[3] == f"finalist {toy.name}/3: {sealed} · Handle the rest"
    selected = "+62.5 points on 8 val tasks (selection only), 6 fixed, 1 broken"
    assert hello[3] == f"runner-up {toy.name}/4: {selected} · Be formal"
    assert [title.split(":")[0] for title in verbs[3:]] == [
        f"finalist {toy.name}/3",
        f"runner-up {toy.name}/5",
    ]


def test_a_prompt_has_lenses_too(editor, toy):
    assert "Handle upper" in editor.titles(editor.open(toy.root / "prompt.md"))[3][1]


def test_accepting_edits_the_buffers_is_recorded_and_can_be_undone(either, toy):
    agent, before = either.open(toy.root / "agent.py"), toy.checkout_hash()
    offered = either.titles(agent)
    either.click(agent, "Accept")

    assert either.texts[agent] == version(toy, 3, "agent.py")
    assert either.texts[toy.root / "prompt.md"] == "# Rules\n\nBe brief. 🙂\nShout when asked. 🎉"
    assert not either.questions
    assert not either.lenses(agent)
    assert reviews(toy) == [(3, "accepted", None)]
    assert toy.checkout_hash() == before

    either.type(agent, AGENT)
    either.type(toy.root / "prompt.md", PROMPT)
    assert either.titles(agent) == offered


def test_accepting_keeps_crlf(either, toy):
    agent = either.open(toy.root / "agent.py", AGENT.replace("\n", "\r\n"))
    (toy.root / "prompt.md").write_bytes(PROMPT.replace("\n", "\r\n").encode())
    either.click(agent, "Accept")

    for path in ("agent.py", "prompt.md"):
        assert either.texts[toy.root / path] == version(toy, 3, path).replace("\n", "\r\n")


def test_accepting_beside_unsaved_uncommitted_and_untracked_work_loses_nothing(either, toy):
    toy.write("prompt.md", "Mine, on disk.\n\n" + PROMPT).write("notes.txt", "Untracked.\n")
    before, mine = toy.checkout_hash(), "# Unsaved \u2028 with a \f in it\nimport os\n"
    agent = either.open(toy.root / "agent.py")
    rows = [row for row, _ in either.titles(agent)]
    either.type(agent, mine + AGENT)

    assert [row for row, _ in either.titles(agent)] == [row + 2 for row in rows]
    either.click(agent, "Accept")
    assert either.texts[agent] == mine + version(toy, 3, "agent.py")
    assert either.texts[toy.root / "prompt.md"] == "Mine, on disk.\n\n" + version(toy, 3, "prompt.md")
    assert toy.checkout_hash() == before


@pytest.mark.parametrize("path", ["agent.py", "prompt.md"])
def test_work_that_is_in_the_way_is_named_and_nothing_is_applied(editor, toy, path):
    agent = editor.open(toy.root / "agent.py")
    accept = editor.lenses(agent)[0].command
    if path == "agent.py":
        editor.replace(agent, "text.split()", "text.split(' ', 1)")
    else:
        toy.write(path, "# Rules\n\nBe thorough.")
    texts = dict(editor.texts)

    editor.until(lambda: [title for _, title in editor.titles(agent)][:2] == ["Diff", "Reject"])
    assert f"no longer fits {path} ·" in editor.titles(agent)[2][1]
    editor.execute(accept)
    assert f"your edits are in the way in {path}" in editor.messages[-1]
    assert editor.texts == texts
    assert not reviews(toy)


def test_one_hunk_is_marked_as_not_measured_and_is_no_acceptance(either, toy):
    agent = either.open(toy.root / "agent.py")
    actions = either.actions(agent, either.row(agent, "split"))
    either.apply(next(action.edit for title, action in actions.items() if "(not measured)" in title))

    assert either.texts[agent] == AGENT.replace("text.split()", 'text.replace("valword4", "lost").split()')
    assert "partly applied, which is not measured" in either.titles(agent)[3][1]
    assert "This mix is not measured" in either.hovered(agent, "valword4")
    assert not reviews(toy)

    actions = either.actions(agent, either.row(agent, "more verbs"))
    either.execute(next(one.command for title, one in actions.items() if "Accept all of finalist" in title))
    assert either.texts[agent] == version(toy, 3, "agent.py")


def test_a_runner_up_is_accepted_only_after_a_warning(editor, toy):
    agent = editor.open(toy.root / "agent.py")
    editor.answers = ["Accept", None, "Accept", "Accept"]
    editor.click(agent, "Add, do not multiply")
    assert "has not been through the sealed test" in editor.questions[1]
    assert editor.texts[agent] == AGENT

    editor.click(agent, "Add, do not multiply")
    assert editor.texts[agent] == version(toy, 5, "agent.py")
    assert reviews(toy) == [(5, "accepted", None)]
    assert not editor.lenses(agent)


def test_an_edit_that_the_editor_refuses_is_not_recorded(editor, toy):
    editor.refuses_edits = True
    editor.click(editor.open(toy.root / "agent.py"), "Accept")
    assert "did not apply" in editor.messages[-1]
    assert not reviews(toy)


def test_rejecting_is_recorded_with_its_reason_and_hides_the_candidate(editor, toy):
    agent = editor.open(toy.root / "agent.py")
    editor.execute(editor.lenses(agent)[2].command, "It loses a word.")

    assert toy.json("show", "3")["reviews"][0]["reason"] == "It loses a word."
    titles = " ".join(title for _, title in editor.titles(agent))
    assert "finalist" not in titles
    assert "runner-up" in titles


def test_diff_gives_both_sides_or_a_file_with_the_patch(editor, neovim_profile, toy):
    editor.click(editor.open(toy.root / "agent.py"), "Diff")
    (pair,) = editor.comparisons[0].pairs
    assert [editor.ask("page", uri=uri) for uri in pair] == [AGENT, version(toy, 3, "agent.py")]

    neovim_profile.click(neovim_profile.open(toy.root / "agent.py"), "Diff")
    toy.git("apply", to_fs_path(neovim_profile.client.shown_documents[0].uri))
    assert toy.read("agent.py") == version(toy, 3, "agent.py")


def test_a_merged_proposal_does_not_come_back_when_its_lines_change(editor, toy):
    toy.git("merge", "--squash", toy.json("status")["best"]["branch"])
    agent = editor.open(toy.commit("Squashed").root / "agent.py")
    editor.replace(agent, "word.upper()", "word.title()")
    assert not editor.lenses(agent)


def test_files_are_made_and_removed_only_where_nothing_is_lost(editor, tmp_path):
    folder = new_repo(tmp_path, {"a.txt": "one\n", "old.txt": "old\n"})
    Scripted(folder).propose({"a.txt": "two\n", "old.txt": None, "new dir/new.txt": "new\r\n"}).save()
    first, editor.answers = editor.open(tmp_path / "a.txt"), ["Accept"]
    accept = editor.lenses(first)[0].command
    folder.write("new dir/new.txt", "untracked\n").write("old.txt", "edited\n")
    editor.type(first, "one\n")
    editor.execute(accept)
    assert "in the way in new dir/new.txt, old.txt" in editor.messages[-1]

    folder.git("clean", "-fd")
    folder.git("restore", ".")
    editor.execute(accept)
    assert editor.texts == {
        first: "two\n",
        tmp_path / "old.txt": None,
        tmp_path / "new dir/new.txt": "new\r\n",
    }


def test_what_is_not_text_is_left_to_the_command_line(editor, tmp_path):
    folder = new_repo(tmp_path, {"a.txt": "one\n", "b.txt": b"caf\xe9\n"})
    Scripted(folder).propose({"a.txt": "two\n", "b.txt": b"th\xe9\n"}).save()
    editor.click(editor.open(tmp_path / "a.txt"), "Accept")
    assert "Run `harnessgit accept c1/1`" in editor.messages[-1]
    assert editor.texts == {tmp_path / "a.txt": "one\n"}


def test_a_later_incumbent_starts_from_the_one_that_was_accepted(editor, tmp_path):
    folder = new_repo(tmp_path, {"bot/a.txt": "size = 1\n"})
    campaign = Scripted(folder, inside="bot").propose({"bot/a.txt": "size = 2\n"}).save()
    file, editor.answers = editor.open(tmp_path / "bot/a.txt"), ["Accept", "Accept"]
    editor.click(file, "Accept")
    campaign.propose({"bot/a.txt": "size = 3\n"}, parent=1).save()

    assert "incumbent c1/2" in editor.until(lambda: editor.titles(file))[3][1]
    editor.click(file, "Accept")
    assert editor.texts[file] == "size = 3\n"


@pytest.mark.slow
def test_an_editor_without_lenses_markdown_or_questions_can_still_accept(toy):
    with editors.bare() as editor:
        agent = editor.open(toy.root / "agent.py")
        assert editor.diagnostics(agent, "proposal")[0].message.startswith("finalist")
        assert editor.hover(agent, editor.row(agent, "split")).contents.kind == "plaintext"

        actions = editor.actions(agent, editor.row(agent, "hello"))
        editor.execute(next(one.command for title, one in actions.items() if title.startswith("Accept")))
        assert "good day" in editor.texts[agent]
        assert "has not been through the sealed test" in editor.messages[-1]
