import json

import pytest

from tests.support.repos import Folder


class Logs(Folder):
    """A repo with no commit and no config."""

    def take(self, name, content):
        """Import text, or records as JSON Lines."""
        text = (
            content
            if isinstance(content, str | bytes)
            else "".join(json.dumps(one) + "\n" for one in content)
        )
        (self.root / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return self.json("import", name)

    def traces(self):
        return [run["trace"] for run in self.json("trace", "imported")["trials"]]

    def only(self):
        [trace] = self.traces()
        tools = [tool for step in trace["steps"] for tool in step.get("tools", ())]
        return trace, [(tool["name"], json.loads(tool["arguments"]), tool.get("result")) for tool in tools]


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "repo").mkdir()
    folder = Logs(tmp_path / "repo")
    folder.git("init", "--quiet")
    return folder
