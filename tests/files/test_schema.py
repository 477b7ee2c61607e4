import json
import re

import pytest

from hpctui.files.schema import json_schema


@pytest.mark.parametrize("kind", ["workflow", "settings", "site"])
def test_every_reference_is_defined(natives, kind):
    schema = json_schema(kind, natives)
    assert set(re.findall(r'"#/definitions/(\w+)"', json.dumps(schema))) == set(schema["definitions"])


def test_it_has_the_keys_of_a_file_and_not_those_of_the_model(natives):
    schema = json_schema("workflow", natives)
    job = schema["definitions"]["JobSpec"]["properties"]
    assert {"run", "slurm", "partition", "cpus-per-task"} <= job.keys() < schema["properties"].keys()
    assert not {"native", "folder", "scripts"} & schema["properties"].keys()
    assert "bid" in schema["definitions"]["CondorOptions"]["properties"]
    assert job["nodes"]["anyOf"][0] == {"type": "integer", "minimum": 1}


def test_schedulers_are_offered(natives):
    cluster = json_schema("settings", natives)["definitions"]["ClusterSettings"]
    assert cluster["properties"]["scheduler"]["anyOf"][0] == {"enum": list(natives)}
