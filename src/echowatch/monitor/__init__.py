"""The pure core: readings in, outcomes out. It does no I/O and reads no clock."""

from typing import TYPE_CHECKING, Any

from echowatch.acquisition import Setup
from echowatch.monitor.options import Method, Options, ReferenceEcho
from echowatch.monitor.outcome import ChannelState, Indication, Outcome, Verdict

if TYPE_CHECKING:
    from echowatch.monitor.channel import Monitor

__all__ = [
    "ChannelState",
    "Indication",
    "Method",
    "Monitor",
    "Options",
    "Outcome",
    "ReferenceEcho",
    "Setup",
    "Verdict",
]


def __getattr__(name: str) -> Any:
    # Commands that only need the records should not wait for numba.
    if name != "Monitor":
        raise AttributeError(name)
    from echowatch.monitor.channel import Monitor

    return Monitor
