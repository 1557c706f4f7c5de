"""Objects that wait in a scratch folder, and the packs that they become."""

import shutil

import psutil
import pytest

from harnessgit.errors import HarnessgitError
from harnessgit.records import REGULAR, Entry
from harnessgit.store import Repo
from harnessgit.store.staging import MOST_PACKS
from tests.support.repos import Toy

REF = "refs/harnessgit/test"


@pytest.fixture
def toy(tmp_path):
    toy = Toy(tmp_path)
    toy.git("gc", "--quiet")
    return toy


def add(repo, number, ref=REF):
    return repo.append(ref, {f"{number}.txt": Entry(repo.write(b"text %d" % number), REGULAR)}, "Add\n")


def packs(toy):
    return set((toy.root / ".git/objects/pack").glob("*.pack"))


def files(toy):
    return toy.git("ls-tree", "--name-only", REF).split()


def test_git_has_every_object_by_the_time_that_a_ref_moves(toy):
    repo = Repo(toy.root)
    with repo.staging(toy.top / "staged"):
        with repo.together():
            add(repo, 1), add(repo, 2), add(repo, 3, f"{REF}-other")
            assert repo.read(repo.find(repo.resolve(REF), "1.txt")) == b"text 1"
            assert (toy.git("for-each-ref", "refs/harnessgit"), len(packs(toy))) == ("", 1)
        assert (files(toy), len(packs(toy))) == (["1.txt", "2.txt"], 2)
        toy.git("fsck", "--full", "--strict")


def test_packs_stay_few_and_the_users_own_is_left_alone(toy):
    repo, (theirs,), most = Repo(toy.root), packs(toy), 0
    open_before = psutil.Process().num_fds()
    with repo.staging(toy.top / "staged"):
        for number in range(6 * MOST_PACKS):
            add(repo, number)
            most = max(most, len(packs(toy)))
        assert psutil.Process().num_fds() < open_before + 3 * MOST_PACKS
    assert most < 3 * MOST_PACKS and len(packs(toy)) <= 5 and theirs in packs(toy)
    assert toy.git("count-objects").startswith("0 objects") and len(files(toy)) == 6 * MOST_PACKS
    toy.git("fsck", "--full", "--strict")


@pytest.mark.parametrize("chore", ["gc --quiet --prune=now", "multi-pack-index write"])
def test_the_user_may_tidy_the_repo_meanwhile(toy, chore):
    repo = Repo(toy.root)
    with repo.staging(toy.top / "staged"):
        for number in range(2 * MOST_PACKS):
            add(repo, number)
            if number == 5:
                toy.git(*chore.split())
    toy.git("fsck", "--full", "--strict")
    assert len(files(toy)) == 2 * MOST_PACKS == len(Repo(toy.root).children(repo.resolve(REF)))


def test_a_write_that_failed_is_made_good_before_the_next(toy):
    repo, folder = Repo(toy.root), toy.root / ".git/objects/pack"
    with repo.staging(toy.top / "staged"):
        with pytest.raises(HarnessgitError, match="cannot write"), repo.together():
            add(repo, 1)
            shutil.move(folder, toy.top / "packs")
            folder.touch()
        folder.unlink()
        shutil.move(toy.top / "packs", folder)
        assert toy.git("for-each-ref", "refs/harnessgit") == ""
        add(repo, 2)
    assert files(toy) == ["1.txt", "2.txt"]


def test_a_ref_that_another_program_moved_is_not_overwritten(toy):
    repo = Repo(toy.root)
    with pytest.raises(HarnessgitError, match="moved by another program"), repo.together():
        add(repo, 1)
        toy.git("update-ref", REF, "HEAD")
    assert toy.git("rev-parse", REF) == toy.git("rev-parse", "HEAD")
