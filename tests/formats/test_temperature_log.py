from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echowatch.errors import InputError
from echowatch.formats.dates import parse_times
from echowatch.formats.options import ReadOptions
from echowatch.formats.series import Series

NOON = datetime(2027, 1, 13, 12, tzinfo=UTC).timestamp()
BY_TIME = [
    "time,temperature_c\n2027-01-13T12:10:00Z,20.5\n2027-01-13T13:50:00+01:00,-5\n",
    "Logger 7\n\nDate;Time;Temp (°C);RH (%)\n13.01.2027;12:10;20,5;40\n13.01.2027;12:50;-5,0;41\n",
    '"#","Date Time","Temp, °F (S/N: 1)"\n1,01/13/27 12:10:00 PM,68.9\n2,01/13/27 12:50:00 PM,23\n',
    "Temperature\tTimestamp\ndegC\ts\n-5\t1799844600\n20.5\t1799842200\n",
    "time,temp,Dew point (°C)\n13 Jan 2027 12:10,20.5 °C,3\n13 Jan 2027 12:50,23 °F,3\nMean,1,3\n",
    "time,temperature_K\n2027/1/13 12:10,293.65\n2027/1/13 12:30,n/a\n2027/1/13 12:50,268.15\n",
    'time,temp C,note\n2027-01-13 12:10,20.5,"lagging\nwet"\n2027-01-13 12:50,-5,\n',
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")
    times = NOON + np.array([0, 3000, 86_400])
    np.savez(folder / "timed.npz", samples=np.ones((3, 4)), sample_rate_hz=1, time=times)
    (folder / "shots").mkdir()
    for number in (1, 2, 3):
        (folder / f"shots/s{number}.csv").write_text(f"time,a\n0,{number}\n0.001,{number}\n")

    def read(name, text, encoding="utf-8"):
        (log := folder / "shots/log.csv").write_text(text, encoding)
        return list(Series([folder / name], ReadOptions(temperature_log=log, timezone="UTC")))

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
@pytest.mark.parametrize("text", BY_TIME, ids=range(len(BY_TIME)))
def test_the_nearest_time_within_reach(read, text, encoding):
    assert [a.temperature_c for a in read("timed.npz", text, encoding)] == [20.5, -5, None]


def test_names_give_times_temperatures_and_the_order(read):
    rows = [
        "C:\\data\\S1.CSV,2027-01-13 14:00,50",
        "s2,2027-01-13 12:00,",
        "s3.csv,2027-01-13 13:00,32",
    ]
    acquisitions = read("shots", "\n".join(["File name,Time,Temp F", *rows]))
    assert [(a.traces[0].samples[0], a.time - NOON, a.temperature_c) for a in acquisitions] == [
        (2, 0, None),
        (3, 3600, 0),
        (1, 7200, 10),
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("shots", "file,temperature\ns1,20", "names no unit"),
        ("shots", "file,temp in C,temp out C\ns1,20,21", "several temperatures"),
        ("shots", "file,temp C\ns1,20\ns1,21", "lines 2 and 3 disagree"),
        ("shots", "file,temp C\nother,20", "names none of the files"),
        ("shots", "file,temp C\ns1,20,5", "line 2 has more cells"),
        ("shots", "file,temp C\ns1,20\ns2,21\ns3", "line 4: cut short"),
        ("shots", "file,temp C\n" + "s1,20.5\n" * 5 + "s2,2", "line 7: cut short"),
        ("shots", 'file,temp C,note\ns1,20,"open\ns2,21,\n', "line 2: a quotation mark"),
        ("shots", "file,temp C\ns1,-9999", "line 2: '-9999' is no temperature"),
        ("shots", BY_TIME[0], "needs a 'file' column"),
        ("timed.npz", "time,temp C\n01/02/2027 10:00,20", "line 2: .* --date-order"),
        ("timed.npz", "time,temp C\n12:00,20", "lacks a day"),
        ("timed.npz", "time,temp C\n3600,20", "neither a date nor Unix time"),
        ("timed.npz", "time,temp C\n2027-01-13 12:00 CST,20", "zone CST"),
        ("timed.npz", "time,temp C\n2026-01-13 12:00,20", "no time near"),
    ],
)
def test_refusals(read, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(name, text)


@pytest.mark.parametrize(
    "text",
    [
        "20270113T120000",
        "20270113120000",
        "1799841600000",
        "Jan 13, 2027 2:00 PM UTC+2",
        "13/1/27 12:00",
    ],
)
def test_spellings_of_a_time(text):
    assert parse_times([text], ReadOptions(timezone="UTC")) == [NOON]


def test_one_clear_date_settles_the_order_of_all():
    times = parse_times(["12/01/2027 12:00", "13/01/2027 12:00"], ReadOptions(timezone="UTC"))
    assert times == [NOON - 86_400, NOON]


def test_the_hour_that_comes_twice():
    texts = [
        f"2026-10-25 {clock}" for clock in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")
    ]
    assert set(np.diff(parse_times(texts, ReadOptions(timezone="Europe/Oslo")))) == {1800}


@settings(max_examples=200)
@given(
    st.sampled_from(BY_TIME),
    st.integers(0, 90),
    st.integers(0, 9),
    st.text('09.,;:/-+ \n"Z', max_size=5),
)
def test_damage_never_crashes(read, text, place, removed, inserted):
    with suppress(InputError):
        assert len(read("timed.npz", text[:place] + inserted + text[place + removed :])) == 3
