"""National Instruments TDMS files."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from nptdms import TdmsFile

from echowatch.acquisition import Acquisition, Trace
from echowatch.errors import InputError
from echowatch.formats.header import Heading, seconds_per, split_unit
from echowatch.formats.options import ReadOptions
from echowatch.formats.sampling import delay_s, rate_hz
from echowatch.formats.traces import as_samples, distinct, make_setup, naming, parsing
from echowatch.formats.waveforms import traces_from_columns

_KIND = "a TDMS file"
_LEAD_IN_BYTES = 28
_BIG_ENDIAN_FLAG = 0x40


def read(path: Path, options: ReadOptions) -> list[Acquisition]:
    # Given a stream, npTDMS ignores the .tdms_index beside the file, which may be stale.
    with naming(path), path.open("rb") as stream, parsing(_KIND):
        _check_whole(stream)
        shots = _shots(TdmsFile.read(stream))
        return [Acquisition(distinct(_traces(shot, options)), _time(shot)) for shot in shots]


def recorded_time(path: Path, options: ReadOptions) -> float | None:
    with naming(path), path.open("rb") as stream, parsing(_KIND):
        _check_whole(stream)
        return _time(_shots(TdmsFile.read_metadata(stream))[0])


def _check_whole(stream: BinaryIO) -> None:
    """npTDMS reads what it can of a cut file, so follow the segments' lengths to the end."""
    size_bytes, position = stream.seek(0, 2), 0
    while position + _LEAD_IN_BYTES <= size_bytes:
        stream.seek(position)
        lead_in = stream.read(_LEAD_IN_BYTES)
        if not lead_in.startswith(b"TDSm"):
            raise InputError(f"damaged or not {_KIND}: no segment starts at byte {position}")
        layout = ">Q" if lead_in[4] & _BIG_ENDIAN_FLAG else "<Q"
        position += _LEAD_IN_BYTES + struct.unpack_from(layout, lead_in, 12)[0]
    if position != size_bytes:
        raise InputError("cut short or still being written: its last segment is incomplete")
    stream.seek(0)


def _shots(file: TdmsFile) -> list[list[Any]]:
    """Groups that repeat the same channels at different times are successive acquisitions."""
    groups = [[c for c in group.channels() if _holds_numbers(c)] for group in file.groups()]
    groups = [group for group in groups if group]
    if not groups:
        raise InputError("no channel holds a waveform")
    alike = len({tuple(channel.name for channel in group) for group in groups}) == 1
    times = {_time(group) for group in groups}
    if alike and None not in times and len(times) == len(groups):
        return sorted(groups, key=lambda group: _time(group) or 0)
    return [[channel for group in groups for channel in group]]


def _holds_numbers(channel: Any) -> bool:
    return len(channel) > 1 and channel.dtype.kind in "fiu"


def _traces(channels: list[Any], options: ReadOptions) -> Iterator[Trace]:
    timed = [channel for channel in channels if channel.properties.get("wf_increment")]
    channels = timed or channels
    names = [channel.name for channel in channels]
    if len(set(names)) < len(names):
        names = [f"{channel.group_name}.{channel.name}" for channel in channels]
    if not timed:
        headings = [_heading(channel, name) for channel, name in zip(channels, names, strict=True)]
        yield from traces_from_columns([channel[:] for channel in channels], headings, options)
        return
    for name, channel in zip(names, channels, strict=True):
        properties = channel.properties
        unit_s = seconds_per(properties.get("wf_xunit_string") or "s")
        setup = make_setup(
            options,
            sample_rate_hz=unit_s and rate_hz(properties["wf_increment"] * unit_s),
            start_s=unit_s and delay_s(properties.get("wf_start_offset", 0) * unit_s),
        )
        yield Trace(name, as_samples(channel[:], name), setup)


def _heading(channel: Any, name: str) -> Heading:
    bare, unit = split_unit(channel.name)
    return Heading(name, bare.lower(), unit or channel.properties.get("unit_string", ""))


def _time(channels: list[Any]) -> float | None:
    """A waveform with relative time starts at LabVIEW's epoch, 1904, and may be dated apart."""
    for key in ("wf_start_time", "NI_ExpStartTimeStamp"):
        stamps = [channel.properties.get(key) for channel in channels]
        times = [
            float((stamp - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
            for stamp in stamps
            if isinstance(stamp, np.datetime64)
        ]
        if dated := [time for time in times if time > 0]:
            return min(dated)
    return None
