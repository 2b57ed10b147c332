"""The first schema, with views that unpack its arrays on PostgreSQL."""

from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
JSON = sa.JSON().with_variant(JSONB(), "postgresql")


def upgrade() -> None:
    create_tables()
    if op.get_bind().dialect.name == "postgresql":
        op.execute(sa.text(Path(__file__).with_name("0001_postgresql.sql").read_text()))


def create_tables() -> None:
    op.create_table(
        "alarms",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text()),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer()),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("detail", sa.Text(), server_default="", nullable=False),
        sa.Column("distance_m", sa.Double()),
        sa.Column("amplitude", sa.Double()),
        sa.Column("finding", JSON),
        sa.Column("onset_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("raised_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("shelved_until", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name="alarms_pk"),
        sa.UniqueConstraint(
            "site",
            "sensor",
            "source",
            "number",
            name="alarms_site_sensor_source_number_uq",
        ),
    )
    op.create_index("alarms_state_ix", "alarms", ["state"])
    op.create_table(
        "daemons",
        sa.Column("client_id", sa.Text(), nullable=False),
        sa.Column("sites", JSON, nullable=False),
        sa.Column("topics", JSON, nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.PrimaryKeyConstraint("client_id", name="daemons_pk"),
    )
    op.create_table(
        "indications",
        sa.Column("baseline_id", sa.Integer(), nullable=False),
        sa.Column("reading", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("arrival_s", sa.Double()),
        sa.Column("distance_m", sa.Double()),
        sa.Column("score", sa.Double()),
        sa.Column("onset_time", sa.Double()),
        sa.Column("amplitude", sa.Double()),
        sa.Column("amplitude_low", sa.Double()),
        sa.Column("amplitude_high", sa.Double()),
        sa.Column("sigmas", sa.Double()),
        sa.Column("growth_per_year", sa.Double()),
        sa.Column("cross_section_percent", sa.Double()),
        sa.PrimaryKeyConstraint("baseline_id", "reading", "number", name="indications_pk"),
    )
    op.create_table(
        "readings",
        sa.Column("channel_id", sa.Integer(), nullable=False),
        sa.Column("reading", sa.BigInteger(), nullable=False),
        sa.Column("acquisition", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("flag", sa.Text()),
        sa.Column("sequence", sa.BigInteger()),
        sa.Column("temperature_c", sa.Double()),
        sa.Column("sample_rate_hz", sa.Double(), nullable=False),
        sa.Column("frequency_hz", sa.Double()),
        sa.Column("cycles", sa.Double()),
        sa.Column("wave_speed_m_s", sa.Double()),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("samples", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("channel_id", "reading", name="readings_pk"),
        sa.UniqueConstraint(
            "channel_id", "time", "digest", name="readings_channel_id_time_digest_uq"
        ),
    )
    op.create_table(
        "rejections",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="rejections_pk"),
    )
    op.create_index("rejections_received_at_ix", "rejections", ["received_at"])
    op.create_table(
        "results",
        sa.Column("channel_id", sa.Integer(), nullable=False),
        sa.Column("run", sa.Integer(), nullable=False),
        sa.Column("reading", sa.BigInteger(), nullable=False),
        sa.Column("baseline_id", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("temperature_c", sa.Double()),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("peak_score", sa.Double()),
        sa.Column("threshold", sa.Double()),
        sa.Column("stretch", sa.Double()),
        sa.Column("gain", sa.Double()),
        sa.Column("residual", sa.LargeBinary()),
        sa.Column("score", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("channel_id", "run", "reading", name="results_pk"),
    )
    op.create_table(
        "rhythms",
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("state", JSON, nullable=False),
        sa.PrimaryKeyConstraint("site", "sensor", name="rhythms_pk"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="runs_pk"),
    )
    op.create_table(
        "sensors",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("enrolled_at", sa.Double(), nullable=False),
        sa.Column("acquisitions", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("last_received_at", sa.Double()),
        sa.Column("last_sequence", sa.BigInteger()),
        sa.Column("layout", JSON),
        sa.PrimaryKeyConstraint("id", name="sensors_pk"),
        sa.UniqueConstraint("site", "name", name="sensors_site_name_uq"),
    )
    op.create_table(
        "alarm_audit",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("alarm_id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), server_default="", nullable=False),
        sa.Column("amplitude", sa.Double()),
        sa.ForeignKeyConstraint(["alarm_id"], ["alarms.id"], name="alarm_audit_alarm_id_fk"),
        sa.PrimaryKeyConstraint("id", name="alarm_audit_pk"),
    )
    op.create_index("alarm_audit_alarm_id_ix", "alarm_audit", ["alarm_id"])
    op.create_table(
        "channels",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("sensor_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), server_default="guided_wave", nullable=False),
        sa.Column("baseline_id", sa.Integer()),
        sa.Column("state", sa.Text(), server_default="learning", nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("readings", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("most_samples", sa.Integer(), server_default="0", nullable=False),
        sa.Column("thinned_to", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("last_time", sa.Double()),
        sa.Column("latest_time", sa.Double()),
        sa.Column("last_received_at", sa.Double()),
        sa.Column("last_verdict", sa.Text()),
        sa.Column("last_scored", sa.BigInteger()),
        sa.Column("temperature_c", sa.Double()),
        sa.Column("peak_score", sa.Double()),
        sa.Column("threshold", sa.Double()),
        sa.ForeignKeyConstraint(["sensor_id"], ["sensors.id"], name="channels_sensor_id_fk"),
        sa.PrimaryKeyConstraint("id", name="channels_pk"),
        sa.UniqueConstraint("sensor_id", "name", name="channels_sensor_id_name_uq"),
    )
    op.create_table(
        "gaps",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("sensor_id", sa.Integer(), nullable=False),
        sa.Column("noticed_at", sa.Double(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("first_sequence", sa.BigInteger(), nullable=False),
        sa.Column("last_sequence", sa.BigInteger(), nullable=False),
        sa.Column("missing", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["sensor_id"], ["sensors.id"], name="gaps_sensor_id_fk"),
        sa.PrimaryKeyConstraint("id", name="gaps_pk"),
    )
    op.create_index("gaps_sensor_id_ix", "gaps", ["sensor_id"])
    op.create_table(
        "run_findings",
        sa.Column("run", sa.Integer(), nullable=False),
        sa.Column("sensor_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("finding", JSON, nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="run_findings_run_fk"),
        sa.ForeignKeyConstraint(["sensor_id"], ["sensors.id"], name="run_findings_sensor_id_fk"),
        sa.PrimaryKeyConstraint("run", "sensor_id", "number", name="run_findings_pk"),
    )
    op.create_table(
        "baselines",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("channel_id", sa.Integer(), nullable=False),
        sa.Column("run", sa.Integer(), server_default="0", nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("first_reading", sa.BigInteger()),
        sa.Column("learnt_reading", sa.BigInteger()),
        sa.Column("profile", JSON),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["channel_id"], ["channels.id"], name="baselines_channel_id_fk"),
        sa.PrimaryKeyConstraint("id", name="baselines_pk"),
        sa.UniqueConstraint(
            "channel_id", "run", "version", name="baselines_channel_id_run_version_uq"
        ),
    )
    op.create_index("baselines_first_reading_ix", "baselines", ["first_reading"])
    op.create_table(
        "outbox",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("audit_id", SERIAL, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("receiver", sa.Text()),
        sa.Column("for_people", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["audit_id"], ["alarm_audit.id"], name="outbox_audit_id_fk"),
        sa.PrimaryKeyConstraint("id", name="outbox_pk"),
    )
    op.create_index("outbox_sent_at_receiver_ix", "outbox", ["sent_at", "receiver"])
    op.create_table(
        "trackers",
        sa.Column("channel_id", sa.Integer(), nullable=False),
        sa.Column("baseline_id", sa.Integer(), nullable=False),
        sa.Column("next_reading", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["channel_id"], ["channels.id"], name="trackers_channel_id_fk"),
        sa.PrimaryKeyConstraint("channel_id", name="trackers_pk"),
    )
    op.create_table(
        "tracks",
        sa.Column("channel_id", sa.Integer(), nullable=False),
        sa.Column("reading", sa.BigInteger(), nullable=False),
        sa.Column("mode", sa.Integer(), nullable=False),
        sa.Column("baseline_id", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("model_order", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("temperature_c", sa.Double()),
        sa.Column("frequency_hz", sa.Double()),
        sa.Column("damping", sa.Double()),
        sa.Column("expected_hz", sa.Double()),
        sa.Column("score", sa.Double()),
        sa.Column("threshold", sa.Double()),
        sa.ForeignKeyConstraint(["channel_id"], ["channels.id"], name="tracks_channel_id_fk"),
        sa.PrimaryKeyConstraint("channel_id", "reading", "mode", name="tracks_pk"),
    )
    op.create_table(
        "checkpoints",
        sa.Column("baseline_id", sa.Integer(), nullable=False),
        sa.Column("next_reading", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["baseline_id"], ["baselines.id"], name="checkpoints_baseline_id_fk"
        ),
        sa.PrimaryKeyConstraint("baseline_id", name="checkpoints_pk"),
    )
    op.create_table(
        "portraits",
        sa.Column("baseline_id", sa.Integer(), nullable=False),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("step_s", sa.Double(), nullable=False),
        sa.Column("cells", sa.Integer(), nullable=False),
        sa.Column("frequency_hz", sa.Double(), nullable=False),
        sa.Column("burst_s", sa.Double(), nullable=False),
        sa.Column("wave_speed_m_s", sa.Double()),
        sa.Column("baseline", sa.LargeBinary(), nullable=False),
        sa.Column("noise", sa.LargeBinary(), nullable=False),
        sa.Column("detectable", sa.LargeBinary(), nullable=False),
        sa.Column("coverage_c", sa.LargeBinary(), nullable=False),
        sa.Column("coverage_readings", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["baseline_id"], ["baselines.id"], name="portraits_baseline_id_fk"),
        sa.PrimaryKeyConstraint("baseline_id", name="portraits_pk"),
    )
