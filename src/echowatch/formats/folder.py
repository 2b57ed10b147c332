"""Which files of a folder belong to its series, and the order of their names."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.readers import FORMAT_BY_SUFFIX, format_of, read_file
from echowatch.formats.traces import naming

_FASTEST_LOG_HZ = 10
_NOTES = re.compile(r"(readme|licen[cs]e|copying|notes?|changelog)(?![a-z])", re.IGNORECASE)


def natural_key(path: Path) -> tuple[list[str | int], str]:
    """Sorts shot2 before shot10."""
    parts = re.split(r"([0-9]+)", str(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def is_instrument_file(path: Path) -> bool:
    """False for hidden files, Excel's lock files, notes, and kinds that no reader takes."""
    kind = format_of(path)
    is_note = kind == "text" and _NOTES.match(path.name)
    return kind is not None and not is_note and not path.name.startswith((".", "~$"))


def list_paths(paths: Sequence[Path], log: Path | None) -> tuple[list[Path], list[Path]]:
    """The files that the paths stand for, and the text files left out of folders."""
    files: list[Path] = []
    skipped: list[Path] = []
    for are_folders, run in groupby(paths, Path.is_dir):
        if not are_folders:
            files += undo_shell_order([path for path in run if not is_log(path, log)])
            continue
        for folder in run:
            inside, left_out = list_folder(folder, log)
            if not inside:
                kinds = " ".join(FORMAT_BY_SUFFIX)
                raise InputError(f"{folder}: no files of a known kind ({kinds}) directly inside")
            files += inside
            skipped += left_out
    if not files:
        raise InputError("no files to read")
    return files, skipped


def list_folder(folder: Path, log: Path | None) -> tuple[list[Path], list[Path]]:
    """The folder's instrument files in natural order, and the text files left out."""
    with naming(folder), os.scandir(folder) as entries:
        paths = [folder / entry.name for entry in entries if entry.is_file()]
    files = [path for path in paths if is_instrument_file(path) and not is_log(path, log)]
    files.sort(key=natural_key)
    # On a tie, a binary kind is the instrument's rather than text, and any text rather than .txt.
    counts = Counter(path.suffix.lower() for path in files)
    usual = max(
        counts, key=lambda s: (counts[s], FORMAT_BY_SUFFIX[s] != "text", s != ".txt"), default=""
    )
    others = [path for path in files if path.suffix.lower() != usual and format_of(path) == "text"]
    left_out = {path: None for path in others if not _is_waveform(path)}
    return [path for path in files if path not in left_out], list(left_out)


def _is_waveform(path: Path) -> bool:
    """Text of another kind than the folder's usual one is more often labels or a log."""
    try:
        status = path.stat()
        return _sample_rate_hz(path, status.st_size, status.st_mtime_ns) > _FASTEST_LOG_HZ
    except OSError:
        return False


@lru_cache(maxsize=1 << 16)
def _sample_rate_hz(path: Path, *version: int) -> float:
    try:
        return next(iter(read_file(path, ReadOptions()))).traces[0].setup.sample_rate_hz
    except InputError:
        return 0.0


def is_log(path: Path, log: Path | None) -> bool:
    return log is not None and path.name == log.name and path.resolve() == log.resolve()


def undo_shell_order(files: Sequence[Path]) -> list[Path]:
    """A shell expands shot* to shot1, shot10, shot2. Any other order is the user's own."""
    names = [str(path) for path in files]
    collated = [re.sub(r"[\W_]", "", name).casefold() for name in names]
    if names == sorted(names) or collated == sorted(collated):
        return sorted(files, key=natural_key)
    return list(files)
