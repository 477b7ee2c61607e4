import random

import pytest

from hpctui.model.indices import ONLY_TASK, IndexSet
from hpctui.model.run import Attempt


def attempt(**keys):
    return Attempt(token="a", job="a", number=1, claim="a", **keys)


def test_a_job_that_is_no_array_has_one_slot():
    assert attempt().slots() == attempt().in_slots(ONLY_TASK) == ONLY_TASK


@pytest.mark.parametrize("packed", [False, True])
def test_slots_and_tasks_map_to_each_other(packed):
    rng = random.Random(1)
    for _ in range(500):
        tasks = sorted(rng.sample(range(40), rng.randint(1, 40)))
        shift = rng.choice([0, 1, 0 if packed else -tasks[0]])
        slot = {task: shift + (at if packed else task) for at, task in enumerate(tasks)}
        one = attempt(tasks=IndexSet.of(tasks), shift=shift, packed=packed)
        some = IndexSet.of(rng.sample(tasks, rng.randint(0, len(tasks))))
        asked = IndexSet.of(rng.sample(range(50), 20))
        assert list(one.slots()) == list(slot.values())
        assert list(one.slots(some)) == [slot[task] for task in some]
        assert list(one.in_slots(asked)) == [task for task in tasks if slot[task] in asked]
