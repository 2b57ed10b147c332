"""The life of an alarm, in the manner of ISA-18.2: its states, and what moves it between them."""

import math
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from echowatch.errors import InputError
from echowatch.monitor.finding import Finding
from echowatch.monitor.outcome import AlarmKind

SILENCE = "silence"  # A kind of alarm that no reading can raise, so AlarmKind lacks it.
SYSTEM = "echowatch"  # The audit trail's "who" when no person acted.


class UnknownAlarm(InputError):
    """No alarm has that id."""


class WrongState(InputError):
    """The alarm's state does not allow that action."""


class State(StrEnum):
    """Most urgent first."""

    RAISED = "raised"
    ACKNOWLEDGED = "acknowledged"
    SHELVED = "shelved"
    CLOSED = "closed"


class Action(StrEnum):
    ACKNOWLEDGE = "acknowledge"
    SHELVE = "shelve"
    UNSHELVE = "unshelve"
    CLOSE = "close"
    NOTE = "note"
    RAISE = "raise"
    GROW = "grow"
    EXPIRE = "expire"  # The time for which it was shelved is over.
    CLEAR = "clear"  # A sensor fault or a silence has ended.
    RETIRE = "retire"  # The damage is no longer followed. Its alarm latches.

    @property
    def past(self) -> str:
        irregular = {"grow": "grew", "clear": "cleared", "expire": "shelving expired"}
        return irregular.get(self, f"{self}d")


OPERATOR_ACTIONS = (Action.ACKNOWLEDGE, Action.SHELVE, Action.UNSHELVE, Action.CLOSE, Action.NOTE)

_OPEN = (State.RAISED, State.ACKNOWLEDGED, State.SHELVED)
TRANSITIONS: dict[Action, dict[State, State]] = {
    Action.ACKNOWLEDGE: {State.RAISED: State.ACKNOWLEDGED, State.SHELVED: State.ACKNOWLEDGED},
    Action.SHELVE: dict.fromkeys(_OPEN, State.SHELVED),
    Action.UNSHELVE: {State.SHELVED: State.RAISED},
    Action.CLOSE: dict.fromkeys(_OPEN, State.CLOSED),
    Action.NOTE: {state: state for state in State},
    Action.RAISE: {State.RAISED: State.RAISED},
    # Whoever shelved or closed it judged a smaller defect.
    Action.GROW: dict.fromkeys(State, State.RAISED),
    Action.EXPIRE: {State.SHELVED: State.RAISED},
    Action.CLEAR: dict.fromkeys(State, State.CLOSED),
    Action.RETIRE: {state: state for state in State},
}


@dataclass(frozen=True, slots=True)
class Alarm:
    id: int
    site: str
    sensor: str
    channel: str | None
    kind: str
    state: State
    active: bool  # The condition is present and followed, whatever operators have done about it.
    detail: str
    distance_m: float | None
    amplitude: float | None
    onset_at: datetime
    raised_at: datetime
    updated_at: datetime
    shelved_until: datetime | None
    finding: Finding | None

    @property
    def latches(self) -> bool:
        return self.kind == AlarmKind.DAMAGE

    @property
    def actions(self) -> tuple[Action, ...]:
        """What an operator may do now."""
        return tuple(action for action in OPERATOR_ACTIONS if self.state in TRANSITIONS[action])

    def state_after(self, action: Action) -> State:
        if self.state not in TRANSITIONS[action]:
            raise WrongState(f"alarm {self.id} is {self.state}, so it cannot be {action.past}")
        return TRANSITIONS[action][self.state]

    def calls_people(self, action: Action) -> bool:
        """Whether the action is news to people. They know what they did themselves."""
        if action is Action.CLEAR:
            return self.state in (State.RAISED, State.ACKNOWLEDGED)
        return action in (Action.RAISE, Action.GROW, Action.EXPIRE)

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return json_safe((fields.pop("finding") or {}) | fields)


@dataclass(frozen=True, slots=True)
class AuditEntry:
    """One action, and the state and size of the alarm after it."""

    id: int
    at: datetime
    action: Action
    state: State
    who: str
    why: str
    amplitude: float | None

    def as_json(self) -> dict[str, Any]:
        return json_safe(asdict(self))


def json_safe(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: _plain(value) for name, value in fields.items()}


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    # PostgreSQL refuses NaN in JSON, which would fail the whole batch of readings.
    return None if isinstance(value, float) and not math.isfinite(value) else value
