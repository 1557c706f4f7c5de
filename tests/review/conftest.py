import pytest

from tests.support.repos import Folder


@pytest.fixture
def origin(tmp_path):
    """An empty bare repo."""
    remote = Folder(tmp_path / "origin.git")
    remote.root.mkdir()
    remote.git("init", "--quiet", "--bare", "--initial-branch=main")
    return remote


@pytest.fixture
def shared(evolved, origin):
    """The evolved repo, whose main branch is on the remote."""
    evolved.git("remote", "add", "origin", str(origin.root))
    evolved.git("push", "--quiet", "origin", "main")
    return evolved
