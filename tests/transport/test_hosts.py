import pytest

from hpctui.transport.hosts import configured_hosts


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home [1]"))
    (folder := tmp_path / "home [1]" / ".ssh").mkdir(parents=True)
    return folder


def test_no_file_means_no_hosts(folder):
    assert configured_hosts() == []


def test_only_concrete_aliases_are_offered(folder):
    (folder / "config").write_bytes(
        b"\xef\xbb\xbfHost one two # it's \xff\r\n  HostName not-this\r\n"
        b'host=three\n\tHOST = "four" one\nHost * n?de *.org !bad -x\n# Host commented\nMatch host five\nHost "open\n'
    )
    assert configured_hosts() == ["one", "two", "three", "four"]


def test_includes_are_followed_in_order_and_once(folder, tmp_path):
    (folder / "d").mkdir()
    (folder / "d" / "2").write_text("Host b\nInclude config")
    (folder / "d" / "1").write_text("Host a")
    (folder / "my hosts").write_text("Host c")
    (tmp_path / "far").write_text("Host d")
    (folder / "config").write_text(f'Host first\nInclude d/* d "~/.ssh/my hosts" missing {tmp_path}/far\nHost last')
    assert configured_hosts() == ["first", "a", "b", "c", "d", "last"]
