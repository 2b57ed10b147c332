"""What a user can configure, and where it is read from."""

from echowatch.settings.broker import Broker
from echowatch.settings.sensors import ChannelKind, Profile, SensorSettings
from echowatch.settings.service import Http, Retention, Role, Settings, User
from echowatch.settings.sources import load_settings, settings_from

__all__ = [
    "Broker",
    "ChannelKind",
    "Http",
    "Profile",
    "Retention",
    "Role",
    "SensorSettings",
    "Settings",
    "User",
    "load_settings",
    "settings_from",
]
