"""A real Gitea on loopback, with a repo's owner and a stranger."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import httpx2
import pytest

from tests.support.slots import eventually
from tests.support.tools import conda_program

SETTINGS = """\
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


class Gitea:
    def __init__(self, port, tokens):
        self.host, self.tokens = f"127.0.0.1:{port}", tokens

    def send(self, method, path, body=None, user="owner"):
        headers = {"Authorization": f"Bearer {self.tokens[user]}"}
        return httpx2.request(
            method, f"http://{self.host}/api/v1{path}", json=body, headers=headers, timeout=60
        )

    def call(self, *args, **options):
        response = self.send(*args, **options)
        assert response.is_success, response.text
        return response.json()

    def is_up(self):
        try:
            return self.send("GET", "/version").is_success
        except httpx2.TransportError:
            return False


@pytest.fixture(scope="session")
def gitea():
    program = conda_program("gitea")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="gitea-") as folder:
        Path(folder, "app.ini").write_text(SETTINGS.format(port=port, folder=folder))
        command = [program, "--work-path", folder, "--config", f"{folder}/app.ini"]
        options = {"cwd": folder, "env": {"PATH": f"{program.parent}:/usr/bin:/bin", "HOME": folder}}
        if os.geteuid() == 0:  # it is meant to run as an ordinary user
            for path in (folder, f"{folder}/app.ini"):
                shutil.chown(path, "nobody")
            options |= {"user": "nobody", "group": "nogroup", "extra_groups": []}

        def admin(*args):
            done = subprocess.run([*command, *args], capture_output=True, text=True, **options)
            if done.returncode:
                pytest.skip(f"Gitea does not start here: {(done.stdout + done.stderr)[-300:]}")
            return done.stdout.split()[-1:]

        admin("migrate")
        tokens = {}
        for user in ("owner", "stranger"):
            named = ("--username", user)
            login = (
                "--email",
                f"{user}@example.invalid",
                "--random-password",
                "--must-change-password=false",
            )
            admin("admin", "user", "create", *named, *login)
            (tokens[user],) = admin(
                "admin", "user", "generate-access-token", *named, "--raw", "--scopes", "all"
            )
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, "web"], **quiet, **options) as server:
            try:
                forge = Gitea(port, tokens)
                if not eventually(forge.is_up, 90):
                    pytest.skip("Gitea did not answer within 90 seconds")
                yield forge
            finally:
                server.terminate()
