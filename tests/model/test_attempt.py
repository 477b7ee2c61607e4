import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpctui.model.indices import ONLY_TASK, IndexSet
from hpctui.model.run import Attempt


def attempt(**keys):
    return Attempt(token="a", job="a", number=1, claim="a", **keys)


def test_a_job_that_is_no_array_has_one_slot():
    assert attempt().slots() == attempt().tasks_in_slots(ONLY_TASK) == ONLY_TASK


INDICES = st.sets(st.integers(0, 40), min_size=1, max_size=40)


@pytest.mark.parametrize("packed", [False, True])
@given(tasks=INDICES.map(sorted), chosen=INDICES, asked=INDICES, first_slot=st.none() | st.integers(0, 3))
def test_slots_and_tasks_map_to_each_other(packed, tasks, chosen, asked, first_slot):
    shift = 0 if first_slot is None else first_slot - (0 if packed else tasks[0])
    slot = {task: shift + (at if packed else task) for at, task in enumerate(tasks)}
    one = attempt(tasks=IndexSet.of(tasks), shift=shift, gapless=packed)
    some = IndexSet.of(chosen.intersection(tasks))
    assert list(one.slots()) == list(slot.values())
    assert list(one.slots(some)) == [slot[task] for task in some]
    assert list(one.tasks_in_slots(IndexSet.of(asked))) == [task for task in tasks if slot[task] in asked]
    assert one.tasks_in_slots(one.slots(some)) == some
