"""Run files through the same monitors and alarm rules as the daemon."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echowatch.acquisition import Acquisition, Setup, Trace
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.recording import recorded_channel
from echowatch.formats.series import Series, group_paths
from echowatch.monitor.alarm_rules import judge
from echowatch.monitor.channel import Monitor
from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.options import Options
from echowatch.monitor.outcome import ChannelState, Outcome, Portrait, Verdict
from echowatch.study.executor import spread

if TYPE_CHECKING:
    from echowatch.settings import Settings
    from echowatch.study.baseline_quality import BaselineQuality
    from echowatch.study.report import ChannelRecord

# Below this, starting other processes takes longer than the work.
_WORTH_SPREADING_BYTES = 400_000_000


@dataclass(frozen=True)
class Request:
    """`overrides` are fields of Options. `sensor` names the section of `settings` that applies."""

    read_options: ReadOptions = field(default_factory=ReadOptions)
    overrides: dict[str, Any] = field(default_factory=dict)
    settings: Settings | None = None
    sensor: tuple[str, str] = ("", "")
    channel: str | None = None
    for_report: bool = False
    baseline_quality: bool = False

    @property
    def layout(self) -> Layout:
        return self.settings.sensor(*self.sensor).layout if self.settings else Layout()

    def monitor_for(self, trace: Trace) -> tuple[Callable[[Setup], Setup] | None, Options]:
        """How the configuration changes the channel's set-up, if it does, and its options."""
        profile = self.settings.profile(*self.sensor, trace.channel) if self.settings else None
        if profile and profile.kind == "vibration":
            raise InputError(
                f"{trace.channel} is configured as vibration, and replay scores guided waves only; "
                "use `identify`, or choose another channel with --channel"
            )
        options = replace(profile.options if profile else Options(), **self.overrides)
        setup = profile.setup_for(trace.setup) if profile else trace.setup
        adjust = profile.setup_for if profile else None
        return adjust, self.layout.options_for(trace.channel, setup, options)


@dataclass(frozen=True)
class ChannelReplay:
    name: str
    state: ChannelState
    reason: str | None
    baselines: int
    threshold: float | None
    peak_scores: list[float | None]
    verdicts: Counter[Verdict]
    portrait: Portrait | None
    record: ChannelRecord | None
    quality: BaselineQuality | None


@dataclass(frozen=True)
class SensorReplay:
    channels: list[ChannelReplay]
    findings: list[Finding]
    source: Path
    passed_over: set[str]  # Channels other than the one asked for.


def replay(
    paths: Sequence[Path],
    request: Request,
    scheduler: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> list[SensorReplay]:
    """`progress` is told how many more acquisitions are done."""
    jobs = [(files, request) for files in _sensors(paths, request.layout)]
    if scheduler or (len(jobs) > 1 and _size(paths) > _WORTH_SPREADING_BYTES):
        jobs = [([path.absolute() for path in files], request) for files, _ in jobs]
        results = []
        for result in spread(_replay_sensor, jobs, scheduler):
            results.append(result)
            if progress:
                progress(max((len(c.peak_scores) for c in result.channels), default=0))
    else:
        results = [_replay_sensor(job, progress) for job in jobs]
    if not any(result.channels for result in results):
        names = ", ".join(sorted({name for result in results for name in result.passed_over}))
        raise InputError(
            f"no channel is named {request.channel!r}; there are {names}"
            if names
            else "these files hold no readings"
        )
    results = [result for result in results if result.channels]
    counts = Counter(channel.name for result in results for channel in result.channels)
    return [_told_apart(result) if counts.total() > len(counts) else result for result in results]


def _told_apart(result: SensorReplay) -> SensorReplay:
    """Name each channel after its source too, for when two sensors' channels share a name."""

    def named(channel: str) -> str:
        return f"{result.source}/{channel}"

    channels = [
        replace(
            one,
            name=named(one.name),
            record=one.record and replace(one.record, name=named(one.name)),
        )
        for one in result.channels
    ]
    findings = [
        replace(one, channel=named(one.channel), channels=tuple(map(named, one.channels)))
        for one in result.findings
    ]
    return replace(result, channels=channels, findings=findings)


def _sensors(paths: Sequence[Path], layout: Layout) -> Iterator[list[Path]]:
    """Recordings are separate sensors, unless their names make them one ring or plate."""
    for group in group_paths(paths):
        files = sorted(group[0].glob("*.npz")) if group[0].is_dir() else group
        if not files or any(path.suffix.lower() != ".npz" for path in files):
            yield group
            continue
        sensors: dict[str | None, list[Path]] = defaultdict(list)
        for path in files:
            name = recorded_channel(path)
            sensors[None if layout.ring_channel(name) or layout.path(name) else name].append(path)
        alone = group[0].is_dir() and len(sensors) == 1
        yield from [group] if alone else sensors.values()


def _size(paths: Sequence[Path]) -> int:
    files = [file for path in paths for file in (path.iterdir() if path.is_dir() else [path])]
    return sum(file.stat().st_size for file in files)


def _replay_sensor(
    job: tuple[list[Path], Request], progress: Callable[[int], None] | None = None
) -> SensorReplay:
    files, request = job
    layout, passed_over = request.layout, set()
    runs: dict[str, _ChannelRun] = {}
    monitors: dict[str, Monitor] = {}
    findings: dict[int, Finding] = {}
    for acquisition in Series(files, request.read_options):
        outcomes = {}
        for trace in acquisition.traces:
            name = trace.channel
            if request.channel not in (None, name):
                passed_over.add(name)
                continue
            if name not in runs:
                runs[name] = _ChannelRun(trace, request)
                monitors[name] = runs[name].monitor
            outcomes[name] = runs[name].feed(acquisition, trace)
        for event in judge(layout, monitors, outcomes, list(findings.values())):
            findings[event.finding.number] = event.finding
        if progress:
            progress(1)
    channels = [run.finish(name) for name, run in runs.items()]
    return SensorReplay(channels, list(findings.values()), files[0], passed_over)


class _ChannelRun:
    def __init__(self, first: Trace, request: Request) -> None:
        self._adjust, options = request.monitor_for(first)
        setup = self._adjust(first.setup) if self._adjust else first.setup
        self.monitor = Monitor(setup, options)
        self._peaks: list[float | None] = []
        self._verdicts: Counter[Verdict] = Counter()
        self._collector = self._survey = None
        if request.for_report:
            from echowatch.study.report import Collector

            self._collector = Collector(first.channel, setup)
        if request.baseline_quality:
            from echowatch.study.baseline_quality import BaselineSurvey

            self._survey = BaselineSurvey(setup, options)

    def feed(self, acquisition: Acquisition, trace: Trace) -> Outcome:
        setup = self._adjust(trace.setup) if self._adjust else trace.setup
        outcome = self.monitor.feed(
            trace.samples, acquisition.time, acquisition.temperature_c, setup
        )
        self._peaks.append(outcome.peak_score)
        self._verdicts[outcome.verdict] += 1
        if self._collector:
            self._collector.add(trace.samples, outcome, acquisition.temperature_c)
        if self._survey and outcome.verdict is Verdict.BASELINE:
            self._survey.add(trace.samples, acquisition.temperature_c, setup)
        return outcome

    def finish(self, name: str) -> ChannelReplay:
        monitor, portrait = self.monitor, self.monitor.portrait()
        echo = monitor.options.reference_echo
        return ChannelReplay(
            name=name,
            state=monitor.state,
            reason=monitor.reason,
            baselines=monitor.options.baselines,
            threshold=monitor.threshold,
            peak_scores=self._peaks,
            verdicts=self._verdicts,
            portrait=portrait,
            record=self._collector.finish(portrait, echo) if self._collector else None,
            quality=self._survey.quality if self._survey else None,
        )
