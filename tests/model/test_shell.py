import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hpctui.model.errors import Inconclusive
from hpctui.model.indices import IndexSet
from hpctui.model.shell import Reply, braces, quote, quote_except, quote_path, words

PIECES = [*"a1 \t\n\r'\"\\`!#&*?;|<>()[]{}~=%,/-é😀\x01\x7f", "$(echo no)", "$1", "$$-", "${A:-no}", "{1..3}"]


def bash_reads(quoted, folder):
    """The words that bash makes of the text, in a folder where a pattern would match."""
    (folder / "a").touch()
    script = f"HOME='/my home' A='one  *' B=two; printf '%s\\0' {' '.join(quoted)}"
    done = subprocess.run(["bash", "-s"], input=script.encode(), capture_output=True, check=True, cwd=folder)
    return done.stdout.decode().split("\0")[:-1]


def texts_with(*extra):
    """Return a strategy for many texts at once, so that one bash call checks them all. No word can hold a NUL."""
    piece = st.sampled_from([*PIECES, *extra])
    other = st.characters(codec="utf-8", exclude_characters="\0$")
    text = st.lists(piece, max_size=7) | st.lists(piece | other, max_size=7)
    return st.lists(text.map("".join), min_size=40, max_size=40)


few_batches = settings(max_examples=25, suppress_health_check=list(HealthCheck))


@few_batches
@given(texts=texts_with("$A", "$"))
def test_quoted_text_arrives_as_it_is(tmp_path, texts):
    assert bash_reads(map(quote, texts), tmp_path) == bash_reads([words(texts)], tmp_path) == texts
    assert not {"\n", "\r"} & set(words(texts))


@few_batches
@given(texts=texts_with("$A.", "${A}", "$B.", "$AB."))
def test_only_the_given_variables_expand(tmp_path, texts):
    wanted = [text.replace("${A}", "one  *").replace("$A.", "one  *.") for text in texts]
    assert bash_reads((quote_except(text, ["A"]) for text in texts), tmp_path) == wanted


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ("~", "/my home"),
        ("~/fit(v2) x", "/my home/fit(v2) x"),
        ("$A/${B}s/*", "one  */twos/*"),
        ("a/~", "a/~"),
        ("~ x", "~ x"),
        ("~-", "~-"),
        ("~0/x", "~0/x"),
        ("~/$(echo no)", "/my home/$(echo no)"),
        ("", ""),
    ],
)
def test_paths(tmp_path, path, wanted):
    assert bash_reads([quote_path(path)], tmp_path) == [wanted]


@pytest.mark.parametrize(("start", "expanded"), [("~/", "/my home/"), ("/", "/"), ("${A}", "one  *")])
@few_batches
@given(texts=texts_with("${B}"))
def test_in_any_path_only_home_and_variables_expand(tmp_path, start, expanded, texts):
    wanted = [expanded + text.replace("${B}", "two") for text in texts]
    assert bash_reads((quote_path(start + text) for text in texts), tmp_path) == wanted


@few_batches
@given(sets=st.lists(st.sets(st.integers(0, 30) | st.integers(0, 10**9), min_size=1), min_size=10, max_size=10))
def test_braces_expand_to_the_indices(tmp_path, sets):
    wanted = [str(index) for indices in sets for index in sorted(indices)]
    assert bash_reads((braces(IndexSet.of(indices)) for indices in sets), tmp_path) == wanted


def test_a_reply_that_failed_says_why():
    assert Reply(0, b"a\xff").checked().text == "a\ufffd"
    assert Reply(3).error_message == "exit code 3"
    with pytest.raises(Inconclusive, match=r"^no such queue$"):
        Reply(1, b"noise", b"no such queue\n").checked()
