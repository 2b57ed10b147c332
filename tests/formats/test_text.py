from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.readers import read_file, recorded_time

ROWS = 200
A = np.round(np.sin(np.arange(ROWS)), 3)
B = np.round(np.cos(np.arange(ROWS)) * 20, 3)
LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nDate\t2021/03/04\nTime\t05:06:07,25\n"
    "***End_of_Header***\t\n\t\n"
)
SEGMENT = (
    "Channels\t2\t\t\nSamples\t200\t200\t\nX_Dimension\tTime\tTime\t\nX0\t0,0E+0\t0,0E+0\t\n"
    "Delta_X\t2,000000E-6\t2,000000E-6\t\n***End_of_Header***\t\t\t\nX_Value\ta\tb\tComment\n"
)


def body(row, start_s=-1e-4):
    """Rows at 500 kHz, laid out by a format string."""
    times = start_s + np.arange(ROWS) * 2e-6
    return "".join(
        row.format(i=i, n=i + 22, t=t, us=t * 1e6, ns=t * 1e9, a=a, b=b) + "\n"
        for i, (t, a, b) in enumerate(zip(times, A, B, strict=True))
    )


def commas(text):
    return text.replace(".", ",")


def beside(notes, text):
    notes = notes + [",,"] * ROWS
    return "".join(f"{note},{line}\n" for note, line in zip(notes, text.split(), strict=False))


PLAIN = "time,a,b\n" + body("{t:.6e},{a:.3f},{b:.3f}")
TEKTRONIX_NOTES = ["Record Length,200,Points", "Sample Interval,2e-6,s", ",,", "Source,CH3,"]

# text, channels, start_s
LAYOUTS = {
    "plain": (PLAIN, "a b", -1e-4),
    "no header": (body("{t:.9e} {a:.4e} {b:.4e}"), "ch1 ch2", -1e-4),
    "savetxt header": ("# time (us)  a (V)  b (V)\n" + body("  {us:.1f}   {a} {b}"), "a b", -1e-4),
    "unit as suffix": ("a,b,t_ns\n" + body("{a},{b},{ns:.0f}"), "a b", -1e-4),
    "index and time": ("nr,time,a,b\n" + body("{i},{t:.6g},{a},{b}"), "a b", -1e-4),
    "pandas index": (",Time [us],a,b\n" + body("{i},{us:.0f},{a},{b}"), "a b", -1e-4),
    "an axis called x": ("# Sample rate: 500 kHz\nx,y\n" + body("{a},{b}"), "x y", 0),
    "one column": ("fs = 0.5 MS/s\nsignal\n" + commas(body("{a:.3f}")), "signal", 0),
    "title and total": ("Trial 4\n\n" + PLAIN + "Total,1.5,2.5\n,,\n", "a b", -1e-4),
    "quoted decimal commas": (
        "time,a\n" + body('"{t:.6f}"|"{a}"').translate({46: 44, 124: 44}),
        "a",
        -1e-4,
    ),
    "Rigol, index from 22": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-1.44e-04,2.0e-06,\n"
        + body("{n},{a},{b},"),
        "CH1 CH2",
        -1e-4,
    ),
    "Rigol, unnamed time": (
        ",CH2,CH4\nSecond,Volt,Volt\n" + body("{t:.5e},{a},{b}, "),
        "CH2 CH4",
        -1e-4,
    ),
    "Rigol, units in names": ("X,CH1 (V),CH2 (V)\n" + body("{t:.8f},{a},{b}"), "CH1 CH2", -1e-4),
    "Rigol, memory": ("CH1V,t0 =-1.0e-04, tInc = 2.0e-06,\n" + body("{a},,"), "CH1V", -1e-4),
    "Keysight": ("x-axis,1,2\nsecond,Volt,Volt\n" + body("{t:+.4E},{a:+},{b:+}"), "1 2", -1e-4),
    "Keysight, one header row": ("x-axis,1,2\n" + body("{t:+.4E},{a:+},{b:+}"), "1 2", -1e-4),
    "Keysight, samples only": (
        "Revision:,0\nPoints:,200\nXInc:,2E-6\nXOrg:,-1E-4\nXUnits:,second\nData:,\n" + body("{a}"),
        "ch1",
        -1e-4,
    ),
    "Tektronix, notes beside": (beside(TEKTRONIX_NOTES, body("{t:.9f},{a},")), "CH3", -1e-4),
    "Tektronix, notes above": (
        "Model,MSO58\n\nHorizontal Units,s,s\nSample Interval,2e-06,2e-06\nRecord Length,200,200\n"
        "Vertical Units,V,A\nLabel,,\nTIME,CH1,CH2,\n" + body("{t:.6e},{a},{b},"),
        "CH1 CH2",
        -1e-4,
    ),
    "Keysight, a start row and an origin": (
        "Start:,0\nPoints:,200\nXInc:,2E-6\nXOrg:,-1E-4\nData:,\n" + body("{a}"),
        "ch1",
        -1e-4,
    ),
    "Rohde and Schwarz": ("in s,C1 in V,C2 in V\n" + body("{t:.5E},{a},{b}"), "C1 C2", -1e-4),
    "unit run into the name": ("TimeUs,a\n" + body("{us:.1f},{a}"), "a", -1e-4),
    "told apart by brackets": ("t,U(a),U(b)\n" + body("{t:.6f},{a},{b}"), "U(a) U(b)", -1e-4),
    "LeCroy": (
        "LECROYWR,1,Waveform\nSegments,1,SegmentSize,200\nSegment,TrigTime,TimeSinceSegment1\n"
        "#1,04-Mar-2021 05:06:07,0\nTime,Ampl\n" + body("{t:.7g},{a}"),
        "Ampl",
        -1e-4,
    ),
    "Siglent": (
        "Record Length,Analog:200\nSource,CH1,CH2\nSecond,Volt,Volt\n" + body("{t:.6e},{a},{b}"),
        "CH1 CH2",
        -1e-4,
    ),
    "PicoScope in German": (
        "Zeit;A;B\n(µs);(V);(mV)\n\n" + commas(body("{us:.8f};{a};{b}")),
        "A B",
        -1e-4,
    ),
    "PicoScope in Czech": (
        "Čas;A;B\n(us);(V);(mV)\n\n" + commas(body("{us:.8f};{a};{b}")),
        "A B",
        -1e-4,
    ),
    "LabVIEW, no time column": (LABVIEW + SEGMENT + commas(body("\t{a:.6f}\t{b:.6f}")), "a b", 0),
    "LabVIEW, comments": (
        LABVIEW + SEGMENT + body("{t:.6f}\t{a}\t{b}", 0).replace("\n", "\tOK\n", 5),
        "a b",
        0,
    ),
    "LabVIEW, a time column each": (
        "X_Value\ta\tX_Value\tb\tComment\n" + body("{t:.6f}\t{a}\t{t:.6f}\t{b}", 3600),
        "a b",
        0,
    ),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "shot.CSV"

    def read(text, encoding="utf-8", **options):
        path.write_bytes(text.encode(encoding))
        return list(read_file(path, ReadOptions(**options)))

    read.path = path
    return read


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_waveforms(read, layout, line_end):
    text, channels, start_s = LAYOUTS[layout]
    (acquisition,) = read(text.replace("\n", line_end), "utf-8-sig")
    assert [trace.channel for trace in acquisition.traces] == channels.split()
    for trace, expected in zip(acquisition.traces, (A, B), strict=False):
        assert trace.setup.sample_rate_hz == 500_000
        assert trace.setup.start_s == pytest.approx(start_s)
        np.testing.assert_array_equal(trace.samples, expected.astype(np.float32))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n" + body("{a},{b}"), "pass --sample-rate-hz"),
        ("index,a\n" + body("{i},{a}"), "pass --sample-rate-hz"),
        ("time,a\n" + body("{us:.0f},{a}"), "no unit"),
        ("time (min),a\n" + body("{t},{a}"), "unknown unit 'min'"),
        (PLAIN.replace(PLAIN.split()[90] + "\n", ""), "rows are missing"),
        (PLAIN.replace(PLAIN.split()[90], "\n".join([PLAIN.split()[90]] * 2)), "repeated"),
        (PLAIN.replace(",0.000,", ",abc,", 1), "line 2: 'abc' in column 2"),
        (PLAIN.replace(",0.841,", ",0,841,", 1), "line 3: .* one number more"),
        ("t\ta\n0.001\t0.5\n0.002\t1,234\n0.003\t0.5\n", "decimal or thousands"),
        ("Sample rate: 1,000,000\na,b\n" + body("{a},{b}"), "pass --sample-rate-hz"),
        (LABVIEW + SEGMENT.replace("6\t2,", "6\t4,") + body("\t{a}\t{b}"), "different steps"),
        (PLAIN[:-3], "cut short in line 201"),
        (PLAIN[: PLAIN.rindex(",") + 1], "cut short in line 201"),
        (PLAIN[: PLAIN.rindex(",")], "cut short"),
        (LAYOUTS["LeCroy"][0].rsplit("\n", 2)[0] + "\n", "199 of 200 rows"),
        (PLAIN + "\0" * 512, "NUL"),
        ("time,a,b\n" + body("{t},{a},{b} V"), "line 2: '20.0 V' in column 3"),
        ("time,a\n", "no columns of numbers"),
        ("1.5,2.5," * 50 + "\n" + "1.5,2.5," * 50 + "\n", "each column must be a channel"),
        ("(" * 200_000 + " a\n" + "1 2\n" * 50, "states no sample rate"),
        ("1," * 100_000, "over 4096 columns"),
    ],
    ids=lambda value: value[:24],
)
def test_a_refusal_names_the_file_and_the_cause(read, text, cause):
    with pytest.raises(InputError, match=rf"shot\.CSV: .*{cause}"):
        read(text)


def test_a_micro_sign_saved_by_windows_is_still_micro(read):
    (acquisition,) = read(LAYOUTS["PicoScope in German"][0], "cp1252")
    assert acquisition.traces[0].setup.sample_rate_hz == 500_000


def test_options_supply_and_replace(read):
    for text in ("a\n" + body("{a}"), PLAIN, "time,a\n" + body("{b},{a}")):
        trace = read(text, sample_rate_hz=8e3, cycles=5)[0].traces[0]
        assert (trace.channel, trace.setup.sample_rate_hz, trace.setup.cycles) == ("a", 8e3, 5)


def test_empty_ends_are_trimmed_but_a_hole_or_an_overload_stays_visible(read):
    (acquisition,) = read("t (ms),a\n0,\n1,5\n2,\n3,∞\n4,6\n5,7\n6,8\n7,\n")
    np.testing.assert_array_equal(acquisition.traces[0].samples, [5, np.nan, np.inf, 6, 7, 8])
    assert acquisition.traces[0].setup.start_s == 1e-3


@pytest.mark.parametrize(
    ("text", "channels"),
    [
        ("time,dead,a\n" + body("{t:.6e},,{a}"), "dead a"),
        ("time,a,dead\n" + body("{t:.6e},{a},"), "a dead"),
        ("time,a,dead\n" + body("{t:.6e},{a}"), "a dead"),
        ("time,a,dead,\n" + body("{t:.6e},{a},N/A,"), "a dead"),
        ("time,a,dead,state,\n" + body("{t:.6e},{a},,OK,"), "a dead"),
        ("Zeit;a;dead\n(µs);(V);(V)\n" + commas(body("{us:.1f};{a};")), "a dead"),
        ("fs = 500 kHz\ndead,a\n" + body(",{a}"), "dead a"),
        (LABVIEW + SEGMENT.replace("\tb", "\tdead") + body("\t{a}\t"), "a dead"),
        ("time,dead,a\n" + "".join(body("{t:.6f},,{a}", n * 4e-4) for n in range(50)), "dead a"),
    ],
    ids=range(9),
)
def test_a_named_channel_with_no_values_is_kept_as_nan(read, text, channels):
    traces = {trace.channel: trace for trace in read(text)[0].traces}
    assert list(traces) == channels.split()
    assert np.isnan(traces["dead"].samples).all()
    assert traces["dead"].setup.sample_rate_hz == 500_000
    np.testing.assert_array_equal(traces["a"].samples[:ROWS], A.astype(np.float32))


def test_a_channel_with_values_in_only_a_few_rows_is_read(read):
    text = "time,few,a\n" + body("{t:.6e},,{a}").replace(",,", ",7,", 3)
    assert read(text)[0].traces[0].samples.tolist() == [7, 7, 7]


@pytest.mark.parametrize(("second_start_s", "lengths"), [(4e-4, [400]), (0, [200, 200])])
def test_segments_join_only_if_time_runs_on(read, second_start_s, lengths):
    row = "{t:.6f}\t{a}\t{b}"
    acquisitions = read(
        LABVIEW + SEGMENT + body(row, 0) + "\n" + SEGMENT + body(row, second_start_s)
    )
    assert [len(acquisition.traces[0].samples) for acquisition in acquisitions] == lengths


def test_a_repeated_headers_numbers_are_no_samples_and_its_time_is_its_own(read):
    segment = (
        "Channels\t1\t\nSamples\t200\t\nDate\t2021/03/04\t\nTime\t05:{}:07.25\t\nDelta_X\t2E-6\t\n"
        "***End_of_Header***\t\t\nX_Value\ta\tComment\n" + body("\t{a}") + "\t\n"
    )
    first, second = read(LABVIEW + segment.format("06") + segment.format("16"))
    assert second.time - first.time == 600
    for acquisition in (first, second):
        np.testing.assert_array_equal(acquisition.traces[0].samples, A.astype(np.float32))


@pytest.mark.parametrize(("layout", "micro"), [("LabVIEW, comments", 250_000), ("LeCroy", 0)])
def test_the_recorded_time(read, layout, micro):
    expected = datetime(2021, 3, 4, 4, 6, 7, micro, UTC).timestamp()
    assert read(LAYOUTS[layout][0], timezone="Europe/Oslo")[0].time == expected
    assert recorded_time(read.path, ReadOptions(timezone="Europe/Oslo")) == expected


@given(
    rate_hz=st.sampled_from([25_600, 48e6, 195_312.5, 5e8, 1e6, 44_100, 3e6]),
    rows=st.integers(500, 3000),
    lead=st.floats(-0.5, 0),
    style=st.sampled_from(["{:.5e}", "{:.9e}", "{:.12f}", "{!r}"]),
)
def test_rounded_times_give_the_exact_rate(read, rate_hz, rows, lead, style):
    times = ((np.arange(rows) + lead * rows) / rate_hz).tolist()
    (acquisition,) = read("time,a\n" + "".join(f"{style.format(t)},1\n" for t in times))
    assert acquisition.traces[0].setup.sample_rate_hz == rate_hz


def test_times_so_coarse_that_they_repeat(read):
    times = (np.arange(8192) - 4096) * 2e-9
    (acquisition,) = read("X,CH1\n" + "".join(f"{t:.2E},1\n" for t in times))
    assert acquisition.traces[0].setup.sample_rate_hz == 5e8


@settings(max_examples=400)
@given(
    layout=st.sampled_from(sorted(LAYOUTS)),
    place=st.integers(0, 400) | st.integers(-60, -1),
    removed=st.integers(0, 30) | st.just(10**6),
    inserted=st.text('0159eE.,;-+ \t\n"#(∞x', max_size=6)
    | st.sampled_from(["inf", "1e999", "e-999"]),
)
def test_damage_never_crashes(read, layout, place, removed, inserted):
    text = LAYOUTS[layout][0]
    with suppress(InputError):
        for acquisition in read(text[:place] + inserted + text[place:][removed:]):
            assert all(trace.samples.size for trace in acquisition.traces)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_long_file_reads_like_a_short_one(read, line_end):
    rows = ["Title °", "t (us);a", *(f"{row};{row % 7}.25" for row in range(20_000)), ""]
    text = line_end.join(rows)
    for saved in (text, text.replace(".", ","), text + "Total;3"):
        (trace,) = read(saved, "cp1252")[0].traces
        assert (trace.channel, trace.setup.sample_rate_hz) == ("a", 1e6)
        np.testing.assert_array_equal(trace.samples, np.arange(20_000) % 7 + 0.25)
    with pytest.raises(InputError, match="line 5003: 'x'"):
        read(text.replace(f"{line_end}5000;2.25", f"{line_end}5000;x"))
    with pytest.raises(InputError, match="cut short in line 20002"):
        read(text.rstrip()[:-1])
