import math

import pytest

from echowatch.acquisition import Setup
from echowatch.errors import InputError
from echowatch.monitor.layout import Landmark, Layout
from echowatch.monitor.options import Options

PLATE = Layout(discs=((0, 0), (0.3, 0.4), (0.02, 0)), group_speed_m_s=5000)


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("24kHz-torsional-forward", (1, False, None)),
        ("18kHz-flexural-backward", (-1, True, None)),
        ("Backward_Flexural Vertical", (-1, True, "vertical")),
        ("forward", (1, False, None)),
        ("straightforward", None),
        ("forward-backward", None),
    ],
)
def test_a_ring_is_understood_from_its_names(name, role):
    ring = Layout().ring_channel(name)
    assert (ring and (ring.direction, ring.flexural, ring.plane)) == role


def test_paths_aliases_and_landmarks():
    assert Layout().path("312.5kHz-2-11") == (2, 11)
    assert Layout().path("2-11") is None
    assert PLATE.ends("2-1") == ((0.3, 0.4), (0, 0))
    assert PLATE.ends("0-1") is PLATE.ends("1-4") is None
    named = Layout((Landmark("W1", 5), Landmark("S1", 5.3)), aliases={"a": "backward", "b": "1-2"})
    assert (named.direction("a"), named.path("b")) == (-1, (1, 2))
    assert [named.landmark_near(at_m) for at_m in (4.8, 5.2, 6, -5)] == ["W1", "S1", None, None]


def test_the_gate_ends_after_the_crosstalk_and_before_the_first_arrival():
    setup = Setup(24e6, 250e3, 5)

    def gate_s(layout, channel, **options):
        return layout.options_for(channel, setup, Options(**options)).gate_s

    assert gate_s(PLATE, "250kHz-1-2") == pytest.approx(85e-6)
    assert gate_s(PLATE, "250kHz-1-3") == gate_s(Layout(), "250kHz-1-2") == pytest.approx(12e-6)
    assert gate_s(PLATE, "250kHz-1-2", gate_s=1e-6) == 1e-6
    assert gate_s(PLATE, "forward") is None


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"discs": ((0, 0), (1, 1))}, "need group_speed_m_s"),
        ({"discs": ((0, 0), (1, 1)), "group_speed_m_s": 5.3}, "from 100 to 20000"),
        ({"discs": ((0, 0), (300, 90)), "group_speed_m_s": 5000}, "in metres"),
        ({"discs": ((1, 1), (1, 1)), "group_speed_m_s": 5000}, "same position"),
        ({"discs": tuple((n / 99, 0) for n in range(300))}, "at most 256"),
        ({"landmarks": (Landmark("W1", math.nan),)}, "finite"),
        ({"aliases": {"a": "foward"}}, "'foward' is neither"),
    ],
)
def test_a_bad_layout_is_refused_with_its_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        Layout(**fields)
