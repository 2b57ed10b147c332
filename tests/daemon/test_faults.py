"""A short version of the fault run: each kind of fault once."""

import pytest

from benchmarks.faults import FILE_READINGS, fault_run


@pytest.mark.parametrize(("database", "faults"), [("PostgreSQL", 6), ("SQLite", 5)])
def test_no_fault_loses_a_reading_or_changes_a_result(database, faults):
    tally = fault_run(database, faults, gateways=2, seed=1)
    assert tally.pop("sent") == 2 * faults * FILE_READINGS
    assert tally.pop("alarms") >= 2
    del tally["late"]
    assert not +tally
