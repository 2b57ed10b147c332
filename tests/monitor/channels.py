"""Run one simulated channel through a monitor."""

from echowatch.monitor import Monitor, Options


def readings(simulation, count):
    for acquisition in simulation.acquisitions(count):
        yield acquisition.traces[0].samples, acquisition.time, acquisition.temperature_c


def setup_of(simulation):
    return next(iter(simulation.setups.values()))


def watch(simulation, count, **options):
    monitor = Monitor(setup_of(simulation), Options(**options))
    return monitor, [monitor.feed(*reading) for reading in readings(simulation, count)]


def troubles(outcomes):
    return {trouble.kind for outcome in outcomes for trouble in outcome.troubles}
