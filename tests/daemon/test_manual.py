"""The reference and the operating page against the product."""

import re
import sqlite3
import subprocess
import tomllib
from contextlib import closing
from pathlib import Path

from sqlalchemy import create_engine

from echowatch.daemon.service import Daemon
from echowatch.monitor import Verdict
from echowatch.settings import SensorSettings, Settings, settings_from
from echowatch.settings.fields import Section
from echowatch.store.tables import metadata
from tests.daemon.plant import acquisitions, plain_scores, settings, stored_scores
from tests.fixtures.daemon import ingest
from tests.fixtures.servers import find_program, migrated

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_names_every_setting_metric_table_and_verdict():
    names = {*metadata.tables, *Verdict, *SensorSettings.model_fields}
    for name, value in Settings():
        section = isinstance(value, Section) and name != "detector"
        names |= {f"{name}.{key}" for key, _ in value} if section else {name}
    for family in Daemon(Settings(), create_engine("sqlite://")).metrics.registry.collect():
        if family.name.startswith("echowatch_"):
            names.add(
                family.name.removeprefix("echowatch_") + "_total" * (family.type == "counter")
            )
    assert names - set(re.findall(r"`([\w.]+)`", (DOCS / "reference.md").read_text())) == set()


def test_the_examples_are_valid_settings():
    text = (DOCS / "reference.md").read_text() + (DOCS / "operating.md").read_text()
    examples = re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
    assert examples and all(settings_from(tomllib.loads(one)) != Settings() for one in examples)


def test_a_restored_backup_carries_on(engine, database_url, tmp_path, request):
    ingest(engine, "north", "ring", acquisitions()[:60], settings())
    backup = tmp_path / "backup"
    if engine.name == "sqlite":
        with closing(sqlite3.connect(engine.url.database)) as live:
            live.execute(f"VACUUM INTO '{backup}'")
        url = f"sqlite:///{backup}"
    else:
        url = request.getfixturevalue("postgres").create_database()
        subprocess.run([find_program("pg_dump"), "-Fc", "-f", backup, database_url], check=True)
        subprocess.run([find_program("pg_restore"), "--no-owner", "-d", url, backup], check=True)
    with migrated(url) as restored:
        ingest(restored, "north", "ring", acquisitions()[50:], settings())
        assert stored_scores(restored) == plain_scores(acquisitions())
