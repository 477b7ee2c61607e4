import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpctui.model.units import Duration, Gpus, Memory


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90m", 5400),
        ("1h30m", 5400),
        (" 1 Hour 30 mins ", 5400),
        ("1.5h", 5400),
        ("2d", 172800),
        ("1w", 604800),
        ("0.1s", 1),
        ("12:00:00", 43200),
        ("100:00:01", 360001),
        ("2-00:00:00", 172800),
        ("00:90:00", 5400),
    ],
)
def test_durations(text, seconds):
    assert Duration.parse(text) == seconds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("60", "60m or 60s"),
        ("1:30", "1h30m or 1m30s"),
        ("0m", "above zero"),
        ("0", "above zero"),
        *((text, "not a time") for text in ("", "-1h", "1h30", "1ms", "1 month", "1,5h", "١h", "1" * 5000 + "s")),
    ],
    ids=lambda text: text[:20],
)
def test_bad_durations(text, message):
    with pytest.raises(ValueError, match=message):
        Duration.parse(text)


def test_how_amounts_are_shown():
    time = Duration(93784)
    assert (str(time), f"{time}", time.brief, time.clock) == ("1d2h3m4s", "1d2h3m4s", "1d 2h", "26:03:04")
    assert [(str(size), size.brief) for size in map(Memory, (500, 1536, 4096))] == [
        ("500M", "500M"),
        ("1536M", "1.5G"),
        ("4G", "4G"),
    ]


@pytest.mark.parametrize(
    ("text", "mebibytes"),
    [("4G", 4096), ("4 GB", 4096), ("4GiB", 4096), ("1.5g", 1536), ("500", 500), ("1T", 2**20), ("1k", 1), ("0", 0)],
)
def test_memory(text, mebibytes):
    assert Memory.parse(text) == mebibytes


@pytest.mark.parametrize("text", ["", "G", "-1G", "4 gigs", "1,5G", "4B", "1e3"])
def test_bad_memory(text):
    with pytest.raises(ValueError, match="not an amount"):
        Memory.parse(text)


def test_gpus():
    assert [(gpus.model, gpus.number) for gpus in map(Gpus.parse, ("2", " a100:4", "1g.5gb:1"))] == [
        ("", 2),
        ("a100", 4),
        ("1g.5gb", 1),
    ]
    for text in ("a100", "-1", "a:b:2", "a b:2", "2\n3"):
        with pytest.raises(ValueError, match="not a number of GPUs"):
            Gpus.parse(text)


AMOUNTS = st.integers(1, 10**9)


@given(AMOUNTS)
def test_what_is_written_reads_back(number):
    assert Duration.parse(str(Duration(number))) == Duration.parse(Duration(number).clock) == number
    assert Memory.parse(str(Memory(number))) == number


@given(st.integers(0, 999), st.integers(0, 99), st.integers(0, 99), st.integers(1, 99))
def test_the_spellings_of_a_time_agree(days, hours, minutes, seconds):
    total = days * 86400 + hours * 3600 + minutes * 60 + seconds
    spellings = [
        f"{total}s",
        f"{days}d{hours}h{minutes}m{seconds}s",
        f" {days} Days {hours} hrs {minutes} min {seconds} SECONDS ",
        f"{days // 7}w{days % 7}d{hours * 60 + minutes}m{seconds}s",
        f"{days}-{hours:02}:{minutes:02}:{seconds:02}",
        f"{days * 24 + hours}:{minutes}:{seconds}",
    ]
    assert {Duration.parse(text) for text in spellings} == {total}


@given(AMOUNTS, st.sampled_from(["", "B", "iB", "b"]), st.sampled_from(["", " "]))
def test_the_spellings_of_an_amount_of_memory_agree(number, suffix, space):
    factors = {"M": 1, "m": 1, "G": 1024, "g": 1024, "T": 1024**2}
    for unit, factor in factors.items():
        assert Memory.parse(f"{number}{space}{unit}{suffix}") == number * factor
    assert Memory.parse(f"{number * 1024}{space}K{suffix}") == Memory.parse(str(number)) == number
    assert Memory.parse(f"{number}.5G") == number * 1024 + 512


@given(st.from_regex(r"[a-z0-9_.+-]{0,8}", fullmatch=True), st.integers(0, 999))
def test_gpus_keep_their_model_and_number(model, number):
    gpus = Gpus.parse(f"{model}:{number}" if model else str(number))
    assert (gpus.model, gpus.number) == (model, number)


@pytest.mark.parametrize("kind", [Duration, Memory, Gpus])
@given(texts=st.lists(st.text("0159.:- hmsdgkib²", max_size=7) | st.text(), min_size=20, max_size=20))
def test_any_text_gives_a_value_or_a_message(kind, texts):
    for text in texts:
        try:
            value = kind.parse(text)
        except ValueError as error:
            assert "; " in str(error)
        else:
            assert kind.parse(str(value)) == value
