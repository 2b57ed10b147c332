"""Telling a failed disc from damage: it shows on all its own paths, and on no others."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from statistics import median

from echowatch.monitor.alarm_ledger import Place, SensorFault, Sighting, own_trouble
from echowatch.monitor.channel import Monitor
from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import AlarmKind, Outcome, Trouble

MOST = 0.6
DISCS_PER_SUSPECT = 4
# A scatterer reaches many paths. The lesser of these must show it.
ENOUGH_PATHS, ENOUGH_SHARE = 6, 0.15
# Damage beside a disc also shows first on that disc's paths, but by the time that they score
# this many times more than the rest, it has shown on others too.
CONTRAST = 30.0
# Registration takes out a loss of signal, so a loose disc may show in its paths' gains alone.
# The second level, against the other paths, is enough with other signs, and keeps a fault raised.
LOOSE_GAIN, DOUBTFUL_GAIN = 0.85, 0.92


class Network:
    def __init__(
        self, layout: Layout, monitors: Mapping[str, Monitor], outcomes: Mapping[str, Outcome]
    ) -> None:
        self._layout, self._monitors, self._outcomes = layout, monitors, outcomes
        # Each is asked for many times, and a monitor works them out anew.
        self._indications = {channel: m.indications for channel, m in monitors.items()}
        self._troubles = {channel: own_trouble(m) for channel, m in monitors.items()}
        paths: dict[int, list[str]] = {}
        partners: dict[int, set[int]] = {}
        for channel in monitors:
            for disc in set(path := layout.path(channel) or ()):
                paths.setdefault(disc, []).append(channel)
                partners.setdefault(disc, set()).update(set(path) - {disc})
        # Only a disc with several partners, and with witnesses elsewhere, can be blamed.
        self._paths = {
            disc: own
            for disc, own in sorted(paths.items())
            if len(partners[disc]) >= 2 and len(own) < len(monitors)
        }

    def failed_discs(self, known: Sequence[Finding]) -> list[SensorFault]:
        blamed = {finding.landmark for finding in known}
        failed = [
            disc
            for disc, own in self._paths.items()
            if _name(disc) in blamed
            if _share(own, self._affected) > 1 - MOST or (self._gain(own) or 0) < DOUBTFUL_GAIN
        ]
        for disc in self._paths:
            if disc not in failed and self._has_failed(disc, failed):
                failed.append(disc)
        return [self._fault(disc) for disc in failed]

    def shows_damage(self, sightings: Sequence[Sighting]) -> bool:
        """Whether these are more than the first signs of a few discs failing, or false calls."""
        unexplained = {
            sighting.channel
            for sighting in sightings
            if sighting.indication.score >= (self._monitors[sighting.channel].threshold or 0)
        }
        if len(unexplained) < min(ENOUGH_PATHS, ENOUGH_SHARE * len(self._monitors)):
            return False
        return bool(self.beyond_suspects(unexplained))

    def beyond_suspects(self, changed: set[str]) -> set[str]:
        """The changed paths that are left when a few discs have taken the blame."""
        for _ in range(max(1, len(self._paths) // DISCS_PER_SUSPECT)):
            covers = [self._could_cause(own, changed) for own in self._paths.values()]
            changed = changed - max(covers, key=len, default=set())
        return changed

    def _could_cause(self, own: Sequence[str], changed: set[str]) -> set[str]:
        """A disc cannot change one of its paths far more than the others."""
        if changed.isdisjoint(own):
            return set()
        limit = CONTRAST * median(map(self._score, own))
        return {channel for channel in changed.intersection(own) if self._score(channel) < limit}

    def _has_failed(self, disc: int, failed: Sequence[int]) -> bool:
        explained = {channel for other in failed for channel in self._paths[other]}
        own = [channel for channel in self._paths[disc] if channel not in explained]
        gain, affected = self._gain(own) or 1, _share(own, self._affected) >= MOST
        if not affected and gain >= LOOSE_GAIN:
            return False
        rest = self._monitors.keys() - explained - set(own)
        if _share(own, self._troubles.get) >= MOST:
            return bool(rest) and _share(rest, self._troubles.get) < 1 - MOST
        if not rest or _share(rest, self._affected) > 1 - MOST:
            return False
        if gain < DOUBTFUL_GAIN:
            return True
        own_score, rest_score = (median(map(self._score, paths)) for paths in (own, rest))
        if own_score <= CONTRAST * rest_score:
            return False
        # Damage beside a disc can stand out as much, but also shows where no disc explains it.
        return not self.beyond_suspects(set(filter(self._affected, rest)))

    def _gain(self, own: Collection[str]) -> float | None:
        """These paths' usual gain over the others'. None unless most were scored just now."""
        gains = {c: o.gain for c, o in self._outcomes.items() if o.gain and c in self._monitors}
        mine = [gains.pop(channel) for channel in own if channel in gains]
        if not (mine and gains) or len(mine) < MOST * len(own):
            return None
        return median(mine) / median(gains.values())

    def _fault(self, disc: int) -> SensorFault:
        own = self._paths[disc]
        if troubles := [trouble for channel in own if (trouble := self._troubles[channel])]:
            [(kind, _)] = Counter(trouble.kind for trouble in troubles).most_common(1)
            trouble = next(trouble for trouble in troubles if trouble.kind is kind)
            trouble = replace(trouble, detail=f"On the paths of disc {disc}: {trouble.detail}")
        else:
            onsets = [(i.onset_reading, i.onset_time) for c in own for i in self._indications[c]]
            latest = max(outcome.time for outcome in self._outcomes.values())
            reading, time = min(onsets, default=(self._monitors[own[0]].readings - 1, latest))
            detail = f"Only the paths of disc {disc} have changed. Check it and the plate under it."
            trouble = Trouble(AlarmKind.COUPLING, reading, time, detail)
        x_m, y_m = self._layout.position(disc) or (None, None)
        return SensorFault(trouble, tuple(own), Place(x_m=x_m, y_m=y_m, landmark=_name(disc)))

    def _affected(self, channel: str) -> bool:
        return bool(self._indications[channel] or self._troubles[channel])

    def _score(self, channel: str) -> float:
        score = self._monitors[channel].score
        latest = 0.0 if score is None else float(score.max())
        return max([latest, *(indication.score for indication in self._indications[channel])])


def _share(channels: Collection[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(channel)) for channel in channels) / max(len(channels), 1)


def _name(disc: int) -> str:
    return f"disc {disc}"
