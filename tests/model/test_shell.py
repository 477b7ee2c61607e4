import random
import subprocess

import pytest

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


def some_texts(seed, extra=()):
    rng = random.Random(seed)
    return ["".join(rng.choices([*PIECES, *extra], k=rng.randrange(7))) for _ in range(1000)]


def test_quoted_text_arrives_as_it_is(tmp_path):
    texts = some_texts(1, ["$A", "$"])
    assert bash_reads(map(quote, texts), tmp_path) == bash_reads([words(texts)], tmp_path) == texts


def test_only_the_given_variables_expand(tmp_path):
    texts = some_texts(2, ["$A.", "${A}", "$B.", "$AB."])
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


def test_any_path_below_home(tmp_path):
    texts = some_texts(3)
    assert bash_reads((quote_path(f"~/{text}") for text in texts), tmp_path) == [f"/my home/{text}" for text in texts]


def test_braces(tmp_path):
    indices = IndexSet.of(random.Random(4).sample(range(200), 120))
    assert bash_reads([braces(indices)], tmp_path) == list(map(str, indices))


def test_a_reply_that_failed_says_why():
    assert Reply(0, b"a\xff").checked().text == "a\ufffd"
    assert Reply(3).complaint == "exit code 3"
    with pytest.raises(Inconclusive, match=r"^no such queue$"):
        Reply(1, b"noise", b"no such queue\n").checked()
