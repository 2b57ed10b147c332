import socket
from dataclasses import fields

import pytest

from echowatch.acquisition import Setup
from echowatch.errors import InputError
from echowatch.monitor.options import Options
from echowatch.settings import ChannelKind, Http, load_settings
from echowatch.settings.sensors import ChannelSettings
from echowatch.store.database import address, open_database


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **options):
        (tmp_path / "echowatch.toml").write_text(text, encoding)
        return load_settings(tmp_path / "echowatch.toml", **options)

    return load


def test_the_defaults_stay_on_this_machine():
    settings = load_settings()
    assert (settings.http.host, settings.broker.host) == ("127.0.0.1", "127.0.0.1")
    assert settings.retention.after_days is None
    assert settings.profile("a", "b", "c").options == Options()


def test_options_beat_variables_which_beat_the_file(load, monkeypatch):
    monkeypatch.setenv("ECHOWATCH_BROKER", "mqtt://variable")
    monkeypatch.setenv("ECHOWATCH_BROKER__USERNAME", "variable")
    monkeypatch.setenv("ECHOWATCH_SITES", "north, south")
    text = '[broker]\nurl = "mqtt://file"\nusername = "file"\nprotocol = "3.1.1"'
    settings = load(text, "utf-8-sig", broker="mqtts://option", http=None)
    assert settings.broker.address == "mqtts://option:8883"
    assert (settings.broker.username, settings.broker.protocol) == ("variable", "3.1.1")
    assert settings.sites == ("north", "south")


def test_a_variable_that_nearly_names_a_setting_is_refused(monkeypatch):
    monkeypatch.setenv("ECHOWATCH_DATABASE_URL", "sqlite:///elsewhere.db")
    with pytest.raises(InputError, match="database_url: no such setting"):
        load_settings()


def test_a_channel_overrides_its_sensor_which_overrides_the_detector(load):
    settings = load("""
        detector = { baselines = 50, threshold = 20 }
        [sensors."North/Ring 1"]
        baselines = 60
        wave_speed_m_s = 3200
        layout.landmarks = [{ name = "W1", distance_m = 5 }]
        channels.Shaker = { baselines = 70, kind = "vibration" }
    """)
    ring, shaker = (settings.profile("North", "Ring 1", name) for name in ("forward", "Shaker"))
    assert ring.options == Options(baselines=60, threshold=20)
    assert ring.setup_for(Setup(2e5, wave_speed_m_s=1)) == Setup(2e5, wave_speed_m_s=3200)
    assert (shaker.options.baselines, shaker.kind) == (70, ChannelKind.VIBRATION)
    assert settings.profile("North", "other", "forward").options.baselines == 50
    assert settings.sensor("North", "Ring 1").layout.landmarks[0].name == "W1"


def test_every_option_and_set_up_field_can_be_configured():
    assert {f.name for f in fields(Options) + fields(Setup)} <= set(ChannelSettings.model_fields)


def test_all_problems_are_named_at_once_and_no_secret_is_shown(load, monkeypatch):
    monkeypatch.setenv("ECHOWATCH_RETENTION__AFTER", "3")
    with pytest.raises(InputError) as refusal:
        load("""
            broker = { url = "tcp://me:hunter2@host", pasword = "hunter2" }
            http.users.ann.password = "hunter2"
            detector = { baselines = 1, threshold = true }
            [sensors.ring]
            [sensors."a/b".layout]
            weld = 3
        """)
    names = "broker.url broker.pasword ann.password detector.baselines sensors.ring layout.weld"
    for name in [*names.split(), "retention.after", "detector.threshold"]:
        assert f"{name}: " in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('http = "0.0.0.0:80"', "needs a user"),
        ('http = "localhost"', "HOST:PORT"),
        ('broker = "mqtt://me:pass/word@host"', "expected mqtt://"),
        (f"broker.ca_file = {__file__!r}", "mqtts://"),
        ('database = "mysql://host/name"', "postgresql://"),
        ('database = "postgresql://me:pa@ss/word@host/name"', "%40"),
        ('database = "sqlite://"', "needs a file"),
        ("sites = [", "not valid TOML"),
    ],
)
def test_a_refusal_names_its_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_links_to_a_page_on_every_address_name_this_machine():
    http = Http(listen="0.0.0.0:81", users={"ann": {"password": "long enough"}})
    assert http.url == f"http://{socket.gethostname()}:81"


def test_passwords_in_urls_are_used_and_never_shown(load):
    settings = load("", broker="mqtt://me:a%40b@host", database="postgres://me:a%40b@host/plant")
    assert settings.broker.credentials == ("me", "a@b")
    engine = open_database(settings.database.get_secret_value())
    assert engine.url.password == "a@b"
    assert address(engine) == "postgresql://host/plant"
    assert "a%40b" not in repr(settings)
