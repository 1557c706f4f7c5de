"""A layered mapping acts as the plain one that it stands for."""

from hypothesis import given
from hypothesis import strategies as st

from harnessgit.layered import Layered

KEYS = st.sampled_from("abcdef")
EDITS = st.lists(st.dictionaries(KEYS, st.none() | st.integers(0, 2)), max_size=3)


def is_vowel(key):
    return key in "ae"


def applied(layered, edits):
    plain = dict(layered)
    for edit in edits:
        layered = layered.changed(edit)
        plain = {key: value for key, value in (plain | edit).items() if value is not None}
    return layered, plain


@given(st.dictionaries(KEYS, st.integers(0, 2)), EDITS, EDITS, st.booleans())
def test_it_reads_compares_and_searches_as_a_dict_does(base, edits, other_edits, share_a_base):
    start = Layered(base)
    one, plain = applied(start, edits)
    other, other_plain = applied(start if share_a_base else Layered({"a": 1}), other_edits)
    assert (dict(one), len(one)) == (plain, len(plain))
    assert sorted(one.differing(other)) == [key for key in "abcdef" if plain.get(key) != other_plain.get(key)]
    assert one.where(is_vowel) == sorted(filter(is_vowel, plain))
    assert other.where(is_vowel) == sorted(filter(is_vowel, other_plain))
