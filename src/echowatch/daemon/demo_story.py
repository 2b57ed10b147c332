"""What the demo prints: each change that the daemon stores, beside the simulator's truth."""

from collections import defaultdict

from sqlalchemy import Engine

from echowatch.monitor.outcome import AlarmKind, ChannelState
from echowatch.simulate.scenarios import Scenario
from echowatch.store.alarms import list_alarms
from echowatch.store.alarms_model import Alarm
from echowatch.store.alarms_text import headline, size
from echowatch.store.fleet import fleet


class Narrator:
    def __init__(self, scenario: Scenario, page_url: str) -> None:
        self._scenario, self._page_url = scenario, page_url
        self._states: dict[str, str] = {}
        self._told: set[int] = set()
        self.found_damage = False

    def introduce(self, once: bool) -> None:
        _say("A simulated plant sends hourly readings over MQTT, much faster than life.")
        _say(f"Its page is at {self._page_url}" + ("" if once else "  (Ctrl-C stops the demo)"))
        _say("The first start compiles the detector, which can take a minute.\n")

    def report(self, engine: Engine, hour: int) -> None:
        with engine.connect() as connection:
            channels = connection.execute(fleet()).all()
            alarms = list_alarms(connection)
        states = defaultdict(list)
        for channel in channels:
            states[channel.sensor].append(channel.state)
        for sensor, own in states.items():
            state = ChannelState.LEARNING if ChannelState.LEARNING in own else max(own)
            if self._states.get(sensor) != state:
                self._states[sensor] = state
                _say(f"hour {hour:3}  {sensor}: {state.replace('_', ' ')} ({len(own)} channels)")
        for alarm in alarms:
            if alarm.id not in self._told:
                self._tell(alarm, hour)

    def _tell(self, alarm: Alarm, hour: int) -> None:
        self._told.add(alarm.id)
        _say(f"hour {hour:3}  ALARM  {headline(alarm)}")
        lines = [size(alarm) or alarm.detail, f"{self._page_url}/alarms/{alarm.id}"]
        if alarm.kind == AlarmKind.DAMAGE:
            self.found_damage = True
            for truth in self._scenario.sensors[alarm.sensor].truth:
                place = "{distance_m:.2f} m" if "distance_m" in truth else "x {x_m} m, y {y_m} m"
                lines.append(f"The simulator put it at {place} in hour {{onset}}.".format(**truth))
        for line in lines:
            _say(f"          {line}")


def _say(line: str) -> None:
    print(line, flush=True)
