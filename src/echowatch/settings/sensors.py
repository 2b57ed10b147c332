"""What the configuration may say about a sensor or one of its channels."""

from dataclasses import asdict, dataclass, field, fields, replace
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from echowatch.acquisition import Setup
from echowatch.monitor.layout import Layout
from echowatch.monitor.options import (
    FEWEST_BASELINES,
    MOST_BASELINES,
    Method,
    Options,
    ReferenceEcho,
)
from echowatch.settings.fields import Name, Number, Positive, Section


class ChannelKind(StrEnum):
    GUIDED_WAVE = "guided_wave"
    VIBRATION = "vibration"


@dataclass(frozen=True, slots=True)
class Profile:
    """All the settings of one channel. Each baseline keeps the profile that it was made with."""

    options: Options = field(default_factory=Options)
    setup: dict[str, float] = field(default_factory=dict)  # Overrides what messages say.
    kind: ChannelKind = ChannelKind.GUIDED_WAVE
    tar: bool = False

    @property
    def tracked(self) -> bool:
        """Whether time-varying models are fitted to its readings."""
        return self.tar or self.kind is ChannelKind.VIBRATION

    def setup_for(self, sent: Setup) -> Setup:
        return replace(sent, **self.setup) if self.setup else sent

    def learns_like(self, other: Profile) -> bool:
        """Whether the two differ only in how scores are judged and reported."""
        judging = ("threshold", "false_alarms_per_year", "reference_echo")
        options = replace(self.options, **{name: getattr(other.options, name) for name in judging})
        return replace(self, options=options, tar=other.tar) == other

    def changes_from(self, earlier: Profile) -> str:
        old, new = (
            asdict(profile.options) | profile.setup | {"kind": profile.kind, "tar": profile.tar}
            for profile in (earlier, self)
        )
        changed = [name for name in old | new if old.get(name) != new.get(name)]
        return ", ".join(f"{n} from {old.get(n)} to {new.get(n)}" for n in changed).replace(
            "None", "unset"
        )


class ChannelSettings(Section):
    """One layer of overrides. What it leaves unset comes from the layer beneath."""

    kind: ChannelKind | None = None
    tar: bool | None = None

    method: Method | None = None
    baselines: Annotated[int, Field(ge=FEWEST_BASELINES, le=MOST_BASELINES)] | None = None
    false_alarms_per_year: Annotated[Number, Field(gt=0, le=1000)] | None = None
    threshold: Positive | None = None
    gate_s: Number | None = None
    reference_echo: ReferenceEcho | None = None

    sample_rate_hz: Positive | None = None
    frequency_hz: Positive | None = None
    cycles: Positive | None = None
    wave_speed_m_s: Positive | None = None
    start_s: Number | None = None

    def over(self, beneath: Profile) -> Profile:
        given = {name: value for name, value in self if value is not None}
        options = {f.name: given[f.name] for f in fields(Options) if f.name in given}
        setup = {f.name: given[f.name] for f in fields(Setup) if f.name in given}
        return Profile(
            options=replace(beneath.options, **options),
            setup=beneath.setup | setup,
            kind=given.get("kind", beneath.kind),
            tar=given.get("tar", beneath.tar),
        )


class SensorSettings(ChannelSettings):
    layout: Layout = Field(default_factory=Layout)
    interval_s: Positive | None = None  # Between acquisitions. Learnt if it is not set.
    channels: dict[Name, ChannelSettings] = Field(default_factory=dict)
