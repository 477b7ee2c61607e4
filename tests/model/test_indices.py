import random

import pytest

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


def test_it_agrees_with_a_set():
    rng = random.Random(1)
    for _ in range(1000):
        a, b = (set(rng.sample(range(30), rng.randrange(31))) for _ in range(2))
        left, right = IndexSet.of(a), IndexSet.of(b)
        assert (list(left), len(left), bool(left)) == (sorted(a), len(a), bool(a))
        assert left | right == IndexSet.union([left, right]) == IndexSet.of(a | b)
        assert left & right == IndexSet.of(a & b)
        assert left - right == IndexSet.of(a - b)
        assert left.shifted(7) == IndexSet.of(index + 7 for index in a)
        assert IndexSet.parse(str(left)) in {left}
        probe = rng.randrange(-1, 32)
        assert (probe in left, left.position(probe)) == (probe in a, sum(index < probe for index in a))
        assert not a or (left.first, left.last) == (min(a), max(a))
