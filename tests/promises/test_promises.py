"""What a release offered stays, and what it stored opens."""

import json

import pytest

from harnessgit.records import REGULAR, Entry
from harnessgit.store import Repo
from harnessgit.store.ledger import FORMAT, REF
from tests.promises.stored import HERE, unpack
from tests.promises.surface import promised, surface


@pytest.mark.slow
def test_no_command_flag_key_field_or_signature_has_gone(tmp_path):
    now = surface(tmp_path)
    assert sorted(promised() - now) == []
    assert sorted(now - promised()) == [], "Record these: python -m tests.promises.surface"


def as_far_as(old, new):
    """`new`, without the fields that were added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return pytest.approx(new) if isinstance(new, float) else new


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_repo_reads_as_it_did_and_its_paused_campaign_goes_on(tmp_path, version):
    repo = unpack(HERE / f"format-{version}.bundle", tmp_path)
    for words, then in json.loads((HERE / f"format-{version}.json").read_bytes()).items():
        assert as_far_as(then, repo.json(*words.split())) == then, words
    assert repo.json("evolve", "--resume", "--sealed", "open")["gain"]["look"] == 2
    repo.run("verify")


@pytest.mark.parametrize("command", ["status", "log", "evolve", "eval", "verify", "accept"])
def test_a_newer_format_is_refused_and_left_alone(evolved, command):
    repo = Repo(evolved.root)
    repo.append(REF, {"FORMAT": Entry(repo.write(b"%d\n" % (FORMAT + 1)), REGULAR)}, "From a later release\n")
    before = evolved.git("for-each-ref")
    said = evolved.error(command, status=1)
    assert f"has format {FORMAT + 1}, and this harnessgit reads format {FORMAT}" in said
    assert "Upgrade harnessgit" in said
    assert evolved.git("for-each-ref") == before
