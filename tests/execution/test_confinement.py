"""In bubblewrap and Docker, a candidate that reaches outside its folder fails harmlessly."""

import socket
import socketserver
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.support.slots import SOLVE, agent, shell, snapshot

CONNECT = agent("""
    import socket
    def solve(port):
        with socket.create_connection(("127.0.0.1", port), 5) as link:
            link.sendall(b"ping" * 50_000)
            link.shutdown(socket.SHUT_WR)
            return link.makefile().read()
""")


class CountBytes(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"%d" % len(self.rfile.read()))


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address
        server.shutdown()


def test_the_checkout_its_history_and_the_home_folder_cannot_be_read(confined):
    paths = [confined.write(path, "MARKER") for path in ("tasks.csv", ".git/config", "../.netrc", "seen.txt")]
    slot, files = (
        confined.slot(),
        snapshot({"agent.py": "def solve(x): return open(x).read()", "seen.txt": "mine"}),
    )
    for path in [*paths[:3], ".git/config", "../../../config"]:
        outcome = slot.run(files, SOLVE, str(path), 20)
        assert (outcome.cause, "FileNotFoundError" in outcome.error) == ("crash", True), path
    assert slot.run(files, SOLVE, str(paths[3]), 20).output == "mine"


def test_writes_reach_neither_the_users_files_nor_another_trial(confined):
    tracked, mounted = confined.write("agent.py", "the user's"), confined.write("data/big/rows", "rows")
    single = confined.write("index.db", "index")
    slot, files = confined.slot(mounts=("data/big", "index.db")), agent("")
    folders = (confined.home, "/tmp", "/dev/shm", "", "/etc", "/dev", "/dev/mqueue", "/.harnessgit/worker")
    leaks = " ".join(f"{folder}/leak" for folder in folders)
    slot.run(
        files, shell(f"for path in {tracked} {mounted} {single} {leaks}; do echo x > $path; done"), "", 20
    )
    assert (slot.folder / "agent.py").read_text() == "x\n"
    assert [path.read_text() for path in (tracked, mounted, single)] == ["the user's", "rows", "index"]
    assert not (confined.home / "leak").exists()
    look = shell(f"ls {leaks}; cat agent.py data/big/rows index.db")
    assert slot.run(files, look, "", 20).output == "rowsindex"
    assert slot.run(files, shell("mv data elsewhere"), "", 20).cause == ""
    assert slot.run(files, look, "", 20).output == "rowsindex"


def test_a_trial_has_no_capabilities_and_cannot_end_its_worker(confined):
    slot, files = confined.slot(), agent("")
    assert slot.run(files, shell("grep CapEff /proc/self/status"), "", 20).output.split() == [
        "CapEff:",
        "0" * 16,
    ]
    script = 'test "$PPID" = 1 && kill -9 "$PPID" && kill -INT "$PPID" && echo still here'
    assert slot.run(files, shell(script), "", 20).output == "still here\n"


def test_the_interpreter_is_read_only_even_inside_the_checkout(make_project):
    project = make_project("bubblewrap")
    module = project.venv() / "installed.py"
    module.write_text("N = 1")
    outcome = project.slot().run(agent(""), shell(f"cat {module}; echo x > {module}"), "", 20)
    assert (outcome.stdout, "Read-only" in outcome.stderr, module.read_text()) == ("N = 1", True, "N = 1")


def test_a_checkout_inside_a_folder_that_is_shown_stays_hidden(make_project, monkeypatch, tmp_path):
    from harnessgit.execution import bubblewrap

    project = make_project("bubblewrap")
    monkeypatch.setattr(bubblewrap, "SYSTEM", (*bubblewrap.SYSTEM, str(tmp_path)))  # as /opt or /usr/src is
    (tmp_path / "system-file").write_text("shown")
    hidden = [project.write(path, "MARKER") for path in ("tasks.csv", "../.netrc")]
    script = f"cat {tmp_path}/system-file {hidden[0]} {hidden[1]} agent.py"
    assert project.slot().run(agent(" mine"), shell(script), "", 20).stdout == "shownmine"


def test_without_a_network_only_the_gateway_answers(confined):
    with (
        tempfile.TemporaryDirectory() as short,
        serving(socketserver.UnixStreamServer(f"{short}/s", CountBytes)) as path,
        serving(socketserver.TCPServer(("127.0.0.1", 0), CountBytes)) as (_, other_port),
        socket.create_server(("127.0.0.1", 0)) as reserved,
    ):
        port = reserved.getsockname()[1]
        slot = confined.slot(network=False, gateway=(port, Path(path)))
        assert "ConnectionRefusedError" in slot.run(CONNECT, SOLVE, other_port, 20).error
        assert [slot.run(CONNECT, SOLVE, port, 20).output for _ in range(2)] == ["200000"] * 2


def test_with_a_network_the_gateway_answers_too(project):
    with (
        tempfile.TemporaryDirectory() as short,
        serving(socketserver.UnixStreamServer(f"{short}/s", CountBytes)) as path,
        serving(socketserver.TCPServer(("127.0.0.1", 0), CountBytes)) as (_, port),
    ):
        assert project.slot(gateway=(port, Path(path))).run(CONNECT, SOLVE, port, 20).output == "200000"


def test_a_trial_sees_only_the_variables_that_were_passed(project, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "marker-other")
    project.environ |= {"OTHER_KEY": "marker-other", "API_KEY": "marker-real", "SEARCH_KEY": "search"}
    slot = project.slot(env=("SEARCH_KEY", "API_KEY"), overrides={"API_KEY": "slot-token"})
    env = slot.run(agent("import os\ndef solve(x): return dict(os.environ)"), SOLVE, "", 20).output
    assert (env["SEARCH_KEY"], env["API_KEY"]) == ("search", "slot-token")
    assert "marker" not in str(env)
    assert env["HOME"] != str(project.home)


def test_mounts_appear_at_their_own_place(project):
    project.write("node_modules/tool/index.js", "tool ")
    cached = project.write("../.cache/models/weights", "weights ").resolve()
    slot = project.slot(mounts=("node_modules", "~/.cache/models"))
    script = f"cat node_modules/tool/index.js {cached} ~/.cache/models/weights"
    assert slot.run(agent(""), shell(script), "", 20).output == "tool weights weights "
    slot.close()
    assert cached.exists()
    assert (project.root / "node_modules/tool/index.js").exists()
