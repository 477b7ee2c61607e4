import pytest

from hpctui.files.sites import load_site, shipped_sites
from hpctui.model.errors import BadInput
from hpctui.model.launcher import Launcher
from hpctui.model.site import QueueLimits, Site


def test_a_profile_of_ones_own(tmp_path, natives):
    path = tmp_path / "mine.yaml"
    path.write_text("scheduler: PBS\nlauncher: aprun\nqueues:\n  mem: {max-time: 12:00:00}\n  01:\n")
    assert load_site(str(path), natives) == Site(
        name="mine",
        scheduler="pbs",
        launcher=Launcher("aprun"),
        queues={"mem": QueueLimits(max_time=43200), "01": QueueLimits()},
    )


def test_a_shipped_profile(natives):
    assert "perlmutter" in shipped_sites()
    assert load_site("Perlmutter", natives).scheduler == "slurm"
    with pytest.raises(BadInput, match='did you mean "perlmutter"'):
        load_site("perlmuter", natives)


def test_a_shebang_without_quotes_is_not_lost(tmp_path, natives):
    path = tmp_path / "mine.yaml"
    path.write_text("retired: no\nshell: #!/bin/bash -l\n")
    with pytest.raises(BadInput, match=r"mine\.yaml:2: YAML takes a leading # for a comment"):
        load_site(str(path), natives)


def test_an_empty_profile_is_refused(tmp_path, natives):
    (tmp_path / "mine.yaml").touch()
    with pytest.raises(BadInput, match="is empty"):
        load_site(str(tmp_path / "mine.yaml"), natives)
