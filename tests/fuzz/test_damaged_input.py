"""What fuzzing found, and a short run of it."""

import re

import pytest

from harnessgit import HarnessgitError
from tests.fuzz.damage import failures
from tests.fuzz.targets import TARGETS, ledger, patches


@pytest.mark.parametrize("target", TARGETS)
def test_a_parser_refuses_damage_with_its_own_error(tmp_path, target):
    assert list(failures(target, tmp_path, range(60))) == []


def test_a_hunk_whose_number_is_too_long_to_read_is_refused(tmp_path):
    with pytest.raises(HarnessgitError, match="the diff cannot be read"):
        patches(tmp_path)[1](b"--- a/f\n+++ b/f\n@@ -%s +1 @@\n-a\n+b\n" % (b"9" * 5000))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"finalist":4', b'"finalist":7'),
        (b'"candidate":4,"standing"', b'"candidate":%s,"standing"' % (b"9" * 18)),
        (b'"number":1,"parents":[0]', b'"number":1,"parents":[1]'),
    ],
    ids=["finalist", "decision", "its own parent"],
)
def test_a_ledger_that_names_a_candidate_too_soon_is_refused(tmp_path, old, new):
    [sound], parse = ledger(tmp_path)
    with pytest.raises(HarnessgitError, match="names a candidate before it has one"):
        parse(sound.replace(old, new))


def test_a_ledger_whose_object_ids_are_none_or_of_the_wrong_kind_gives_no_traceback(tmp_path):
    [sound], parse = ledger(tmp_path)
    parse(sound.replace(b'"note":"', b'"note":"on'))
    with pytest.raises(HarnessgitError, match="of the wrong kind"):
        parse(re.sub(rb'"tree":("\w+")(.*"note":)"\w+"', rb'"tree":\1\2\1', sound))
