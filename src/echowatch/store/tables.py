"""The schema. `time` is by a sensor's clock, and `*_at` by the daemon's.

Times are Unix seconds, which a fold must get back to the bit; only alarms use timestamps.
A `reading` column holds a position in the channel's journal, counted from 0 in the order of
processing. That order, and not `time`, is the order of history.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

from echowatch.monitor.finding import Finding
from echowatch.monitor.layout import Layout
from echowatch.settings import Profile
from echowatch.store.columns import Json, Packed, Record, Serial, Utc

LIVE = 0  # The `run` of the daemon's own baselines and results.

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ix": "%(table_name)s_%(column_0_N_name)s_ix",
    }
)


def _required(name: str, *definition: Any, **options: Any) -> Column[Any]:
    return Column(name, *definition, nullable=False, **options)


# One row per MQTT session. A standby takes over the row of the daemon that it replaces.
daemons = Table(
    "daemons",
    metadata,
    Column("client_id", Text, primary_key=True),
    _required("sites", Json),  # Empty for all sites.
    _required("topics", Json),  # Every filter that the broker may still hold for this session.
    _required("host", Text),
    _required("seen_at", Double),
    Column("problem", Text),  # Why it was not ready when last seen.
)

sensors = Table(
    "sensors",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("site", Text),
    _required("name", Text),
    _required("enrolled_at", Double),
    _required("acquisitions", BigInteger, server_default="0"),
    Column("last_received_at", Double),
    Column("last_sequence", BigInteger),
    Column("layout", Record(Layout)),  # A copy of the settings, for the pages.
    UniqueConstraint("site", "name"),
)

# With a summary of the latest state, so that a list of the fleet reads no other large table.
channels = Table(
    "channels",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("sensor_id", ForeignKey("sensors.id")),
    _required("name", Text),
    _required("kind", Text, server_default="guided_wave"),
    Column("baseline_id", Integer),  # The baseline in use.
    _required("state", Text, server_default="learning"),
    Column("reason", Text),
    _required("readings", BigInteger, server_default="0"),
    _required("most_samples", Integer, server_default="0"),  # In any one reading.
    _required("thinned_to", BigInteger, server_default="0"),  # How far retention has come.
    Column("last_time", Double),
    Column("latest_time", Double),  # The highest that was believable.
    Column("last_received_at", Double),
    Column("last_verdict", Text),
    Column("last_scored", BigInteger),  # The reading that `peak_score` comes from.
    Column("temperature_c", Double),
    Column("peak_score", Double),
    Column("threshold", Double),
    UniqueConstraint("sensor_id", "name"),
)

# The journal, as it was sent. It and `results` have no foreign keys: checking one costs about
# as much as the insert.
readings = Table(
    "readings",
    metadata,
    Column("channel_id", Integer, primary_key=True),
    Column("reading", BigInteger, primary_key=True),
    _required("acquisition", BigInteger),  # Counts from 0 within the sensor.
    _required("time", Double),
    _required("received_at", Double),
    _required("digest", BigInteger),  # Of the samples. It outlives them, to catch duplicates.
    Column("flag", Text),  # "late" or "clock".
    Column("sequence", BigInteger),
    Column("temperature_c", Double),
    _required("sample_rate_hz", Double),
    Column("frequency_hz", Double),
    Column("cycles", Double),
    Column("wave_speed_m_s", Double),
    _required("start_s", Double),
    Column("samples", Packed()),  # Null once retention has thinned it.
    UniqueConstraint("channel_id", "time", "digest"),
)

# One use of `reprocess`. Its baselines and results carry its id as their `run`.
runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("started_at", Double),
    Column("finished_at", Double),
    _required("who", Text),
    _required("why", Text),
)

run_findings = Table(
    "run_findings",
    metadata,
    Column("run", ForeignKey("runs.id"), primary_key=True),
    Column("sensor_id", ForeignKey("sensors.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("finding", Record(Finding)),
)

# A monitor's own reading numbers, as in a Finding or an Indication, count from `first_reading`.
baselines = Table(
    "baselines",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("channel_id", ForeignKey("channels.id")),
    _required("run", Integer, server_default="0"),
    _required("version", Integer),  # From 1.
    Column("first_reading", BigInteger, index=True),  # Null until the daemon has begun it.
    Column("learnt_reading", BigInteger),  # The reading that completed it.
    Column("profile", Record(Profile)),
    _required("created_at", Double),
    _required("who", Text),
    _required("why", Text),
    UniqueConstraint("channel_id", "run", "version"),
)

results = Table(
    "results",
    metadata,
    Column("channel_id", Integer, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("reading", BigInteger, primary_key=True),
    _required("baseline_id", Integer),
    _required("time", Double),
    Column("temperature_c", Double),
    _required("verdict", Text),
    Column("peak_score", Double),
    Column("threshold", Double),
    Column("stretch", Double),
    Column("gain", Double),
    # A value per cell of the baseline's portrait. Null if not scored, or thinned.
    Column("residual", Packed("<c8")),
    Column("score", Packed()),
)

portraits = Table(
    "portraits",
    metadata,
    Column("baseline_id", ForeignKey("baselines.id"), primary_key=True),
    _required("start_s", Double),
    _required("step_s", Double),
    _required("cells", Integer),
    _required("frequency_hz", Double),
    _required("burst_s", Double),
    Column("wave_speed_m_s", Double),
    _required("baseline", Packed()),
    _required("noise", Packed()),
    _required("detectable", Packed()),
    _required("coverage_c", Packed()),
    _required("coverage_readings", Packed("<i8")),
)

# An indication at each reading where it was present, which is also its history of growth.
indications = Table(
    "indications",
    metadata,
    Column("baseline_id", Integer, primary_key=True),
    Column("reading", BigInteger, primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("time", Double),
    Column("arrival_s", Double),
    Column("distance_m", Double),
    Column("score", Double),
    Column("onset_time", Double),
    Column("amplitude", Double),
    Column("amplitude_low", Double),
    Column("amplitude_high", Double),
    Column("sigmas", Double),
    Column("growth_per_year", Double),
    Column("cross_section_percent", Double),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("baseline_id", ForeignKey("baselines.id"), primary_key=True),
    _required("next_reading", BigInteger),
    _required("state", LargeBinary),
)

alarms = Table(
    "alarms",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("site", Text),
    _required("sensor", Text),
    Column("channel", Text),  # Null if it concerns the whole sensor.
    _required("source", Text),  # What raised it. Each source numbers its own findings.
    Column("number", Integer),
    _required("kind", Text),
    _required("state", Text, index=True),
    _required("active", Boolean),  # Whether the cause is still there.
    _required("detail", Text, server_default=""),
    Column("distance_m", Double),
    Column("amplitude", Double),
    Column("finding", Record(Finding)),  # Null for silence.
    _required("onset_at", Utc),
    _required("raised_at", Utc),
    _required("updated_at", Utc),
    Column("shelved_until", Utc),
    UniqueConstraint("site", "sensor", "source", "number"),
)

alarm_audit = Table(
    "alarm_audit",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("alarm_id", ForeignKey("alarms.id"), index=True),
    _required("at", Utc),
    _required("action", Text),
    _required("state", Text),  # The alarm's, afterwards.
    _required("who", Text),
    _required("why", Text, server_default=""),
    Column("amplitude", Double),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("audit_id", ForeignKey("alarm_audit.id")),
    _required("site", Text),
    Column("receiver", Text),  # A name from the settings; its URL holds secrets.
    _required("for_people", Boolean),
    _required("created_at", Utc),
    _required("due_at", Utc),
    _required("attempts", Integer, server_default="0"),
    Column("sent_at", Utc),
    Index(None, "sent_at", "receiver"),
)

# What the watch for silence has learnt of how often a sensor sends.
rhythms = Table(
    "rhythms",
    metadata,
    Column("site", Text, primary_key=True),
    Column("sensor", Text, primary_key=True),
    _required("state", Json),
)

rejections = Table(
    "rejections",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("received_at", Double, index=True),
    _required("topic", Text),
    _required("reason", Text),
    _required("size_bytes", BigInteger),
    _required("payload", LargeBinary),  # Its start; all of it if the sender was not at fault.
)

gaps = Table(
    "gaps",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("sensor_id", ForeignKey("sensors.id"), index=True),
    _required("noticed_at", Double),
    _required("time", Double),  # Of the acquisition after the gap.
    _required("first_sequence", BigInteger),
    _required("last_sequence", BigInteger),
    _required("missing", BigInteger),  # Falls as late acquisitions arrive.
)

# One mode of the time-varying model of one reading.
tracks = Table(
    "tracks",
    metadata,
    Column("channel_id", ForeignKey("channels.id"), primary_key=True),
    Column("reading", BigInteger, primary_key=True),
    Column("mode", Integer, primary_key=True),
    _required("baseline_id", Integer),
    _required("model", Text),  # "tar" or "tvar".
    _required("model_order", Integer),
    _required("time", Double),
    Column("temperature_c", Double),
    Column("frequency_hz", Double),
    Column("damping", Double),
    Column("expected_hz", Double),
    Column("score", Double),
    Column("threshold", Double),
)

# How far model tracking has read a channel's journal, and its state there.
trackers = Table(
    "trackers",
    metadata,
    Column("channel_id", ForeignKey("channels.id"), primary_key=True),
    _required("baseline_id", Integer),
    _required("next_reading", BigInteger),
    Column("state", LargeBinary),
)
