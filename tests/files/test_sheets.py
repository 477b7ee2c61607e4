"""Sample sheets as people save them."""

import pytest

from hpctui.files import sheets
from tests.support.cluster import hpctui

CLEAN = {"sample": ("S1", "0012"), "note": ("a, b", 'say "x"')}
FLOW = "{table: s.csv, run: echo $sample, %s}"


@pytest.mark.parametrize(
    "saved",
    [
        'sample,note\nS1,"a, b"\n0012,"say ""x"""\n',
        '\ufeffsample,note\r\nS1,"a, b"\r\n0012,"say ""x"""',
        'sample,note\rS1,"a, b"\r0012,"say ""x"""\r',
        'sample;note\nS1;a, b\n0012;"say ""x"""\n',
        'sample\tnote\nS1\ta, b\n0012\tsay "x"\n',
        '"sample","note"  \n"S1" , "a, b"\t\n"0012","say ""x"""\n',
        '\n\nsample,note\n\nS1,"a, b"\n,\n  \n0012,"say ""x"""\n,,\n\n',
        'Samples of March,\n\n sample , note \nS1,"a, b"\n0012,"say ""x"""\n',
        'sep=;\nBatch 3, from the lab\nsample;note;;\nS1;a, b;;\n0012;"say ""x""";;\n',
        '# one, two\nsample,note\nS1,"a, b"\n0012,"say ""x"""\n',
    ],
)
def test_each_way_of_saving_gives_the_same_cells(tmp_path, saved):
    (tmp_path / "s.csv").write_bytes(saved.encode())
    assert sheets.read_sheet(tmp_path / "s.csv", "s.csv").columns == CLEAN


@pytest.mark.parametrize(
    ("saved", "keys", "message"),
    [
        (b"sample,Read 1\nS1,a\n", "", 's.csv:1: the heading "Read 1" is no shell variable'),
        (b"Sample ID\nS1\nS2\n", "", 's.csv:1: the heading "Sample ID" is no shell variable'),
        (b"title\n\nsample,PATH\nS1,a\n", "", 's.csv:3: the heading "PATH" is a variable of the login'),
        (b"sample,a,a\nS1,a,b\n", "", 'the heading "a" is there twice'),
        (b",sample,a\n0,S1,b\n", "", "s.csv:1: column 1 has no heading"),
        (b"sample,a\nS1,x\n\nS2\n", "", "s.csv:4: this row has 1 cell, but there are 2 headings"),
        (b"sample,a\nS1,x,y\n", "", "s.csv:2: this row has 3 cells"),
        (b'sample,a\nS1,x\nS2,"open\nS3,y\n', "", "s.csv:3: a quote here is not closed"),
        (b"sample,a\n", "", "a row below it"),
        (b"sample,a\nS1,x\n,y\n", "", 's.csv:3: "sample" is empty'),
        (b"sample,a\nS1,x\nS2,x\n", "label: $a", 's.csv:3 has the same label as s.csv:2, "x"'),
        (b"sample,a\nS1,x\nS1,x\n", "", "s.csv:3 has the same label as s.csv:2"),
        (b"sample,m\nS1,1G\nS2,lots\n", "memory: $m", "memory: s.csv:3: "),
        (b"sample,m\nS1,1G\n", "memory: $mem", "$mem is no parameter"),
        (b"sample\nS1\n../../x\n", "creates: [out/$sample]", "s.csv:3: a parameter leads this out of its folder"),
        (b"sample,a\nS1,x\nS2,x\n", "creates: [out/$a]", 'flow[S1] and flow[S2] would both create "out/x"'),
        (b"Sample,a\nS1,x\n", "", 'uses $sample, but the heading is "Sample"'),
        (b"Samples\nsample\nS1\n", "", 'has the headings Samples, but not "sample"'),
        (b"Samples,March\nsample,a\nS1,x\n", "", 'but not "sample"'),
        (b"sample\nS1\n", "array: 1-2", "can't go with a table"),
        (b"sample\nS1\n", "sweep: {sample: [a]}", "is also a column"),
        (b"PK\x03\x04rest", "", "a spreadsheet's own format; save it as CSV"),
        ("sample\nS1\n".encode("utf-16"), "", "not UTF-8"),
        ("sample\nS1\n".encode("utf-16-le"), "", "not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, saved, keys, message):
    (tmp_path / "s.csv").write_bytes(saved)
    (tmp_path / "flow.yaml").write_text(FLOW % keys)
    said = hpctui("render", tmp_path / "flow.yaml", "--scheduler", "slurm", code=2).stderr
    assert "flow.yaml:1: " in said
    assert message in said


@pytest.mark.parametrize("above", ["", "Samples of March\n\n", "sep=,\n", "# note\n", "\n"])
def test_a_single_column_may_have_a_title_too(above):
    assert sheets.parse_sheet(f"{above}sample\n\nS1\n", "s").columns == {"sample": ("S1",)}


def test_a_table_past_the_limit_is_refused_without_reading_on(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 3)
    with pytest.raises(sheets.BadInput, match="s:5: a table can have at most 3 rows"):
        sheets.parse_sheet('a,b\n1,1\n2,2\n3,3\n4,4\n"never read', "s")


@pytest.mark.parametrize("scheduler", ["slurm", "lsf", "pbs", "torque", "local"])
def test_a_script_does_not_grow_with_the_table(tmp_path, scheduler):
    def script_size(rows):
        (tmp_path / "s.csv").write_text("sample\n" + "".join(f"S{at}\n" for at in range(rows)))
        (tmp_path / "flow.yaml").write_text(FLOW % "creates: [out/$sample]")
        files = hpctui("render", tmp_path / "flow.yaml", "--scheduler", scheduler).stdout.split("==> ")
        return len(next(text for text in files if text.startswith("scripts/flow.sh")))

    assert script_size(100) == script_size(900)


def test_blanks_after_a_quote_within_a_cell_stay():
    sheet = sheets.parse_sheet('a,b\n"say ""hi"" , ok" ,5" \n"two "" \nlines",x\n', "s.csv")
    assert sheet.columns == {"a": ('say "hi" , ok', 'two " \nlines'), "b": ('5"', "x")}
