from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpctui.model.indices import Array, IndexSet


@pytest.mark.parametrize(
    ("text", "size", "tidy", "throttle"),
    [
        ("5-40%4", 36, "5-40", 4),
        ("1-3,7,10-12", 7, "1-3,7,10-12", None),
        ("0-20:5%2", 5, "0,5,10,15,20", 2),
        (" 3, 1 - 2, 2, % 10", 3, "1-3", 10),
        ("0", 1, "0", None),
        ("1-1000000", 1_000_000, "1-1000000", None),
    ],
)
def test_arrays(text, size, tidy, throttle):
    array = Array.parse(text)
    assert (len(array.indices), str(array.indices), array.throttle) == (size, tidy, throttle)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs indices"),
        ("1-5%0", "above zero after %"),
        ("5-1", "lower end first"),
        ("1-5:0", "step of 1 or more"),
        ("1 2", "not an index"),
        ("1-3,...", "not an index"),
        ("-1", "not an index"),
        ("0-1000000", "at most 1,000,000"),
        ("0-9999999999:2", "at most 1,000,000"),
    ],
)
def test_bad_arrays(text, message):
    with pytest.raises(ValueError, match=message):
        Array.parse(text)


# Ranges in any order, which may touch and overlap.
RANGES = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 6)).map(lambda pair: (pair[0], sum(pair))), max_size=12)


def members(ranges):
    return {index for low, high in ranges for index in range(low, high + 1)}


@given(RANGES, st.integers(-5, 50))
def test_it_has_the_members_of_a_set(ranges, number):
    indices, plain = IndexSet(ranges), members(ranges)
    assert (list(indices), len(indices), bool(indices)) == (sorted(plain), len(plain), bool(plain))
    assert not plain or (indices.first, indices.last) == (min(plain), max(plain))
    assert list(indices.shifted(number)) == sorted(index + number for index in plain)
    for probe in range(-1, 48):
        assert (probe in indices) == (probe in plain)
        places = [at for at, index in enumerate(sorted(plain)) if probe <= index <= probe + 5]
        assert list(indices.positions(IndexSet([(probe, probe + 5)]))) == places
    assert IndexSet.parse(indices.with_step()) == indices == IndexSet.union(parts := list(indices.split_text(25)))
    assert all(len(str(part)) <= 25 for part in parts)


@given(RANGES, RANGES)
def test_its_operations_agree_with_those_of_sets(first, second):
    left, right, a, b = IndexSet(first), IndexSet(second), members(first), members(second)
    assert left | right == IndexSet.union([left, right]) == IndexSet.of(a | b)
    assert left & right == IndexSet.of(a & b)
    assert left - right == IndexSet.of(a - b)
    assert (left == right) == (a == b)


@given(RANGES)
def test_equal_sets_have_one_form_that_reads_back(ranges):
    indices = IndexSet(ranges)
    assert {indices} == {IndexSet.of(members(ranges)), IndexSet.parse(str(indices))}
    assert all(high + 1 < low for (_, high), (low, _) in pairwise(indices.ranges))


@given(RANGES, st.integers(1, 5))
def test_a_range_with_a_step_reads_like_pythons(ranges, step):
    text = ", ".join(f"{low}-{high}:{step}" for low, high in ranges)
    assert set(IndexSet.parse(text)) == {index for low, high in ranges for index in range(low, high + 1, step)}


@given(st.text("0129-:,% ²", max_size=8) | st.text())
def test_any_text_gives_an_array_or_a_value_error(text):
    try:
        array = Array.parse(text)
    except ValueError:
        return
    assert array.indices
    assert array.throttle is None or array.throttle > 0
