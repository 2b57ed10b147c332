"""The services of docker-compose.yml as processes, each on its shipped configuration."""

import json
import re
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest
import yaml

from tests.deploy.installation import ROOT, ShippedMosquitto, ShippedPostgres, adapt, run
from tests.fixtures.daemon import Daemon
from tests.fixtures.monitoring import Alertmanager, Prometheus, Webhook
from tests.fixtures.servers import find_program, wait_until

DASHBOARDS = sorted((ROOT / "deploy/grafana/dashboards").glob("*.json"))
ECHOWATCH = (sys.executable, "-m", "echowatch")
BEAM = "beam-healthy"  # For the modal tracks.


def configured_daemon(broker, database_url):
    config = (broker.local / "echowatch.toml").read_text()
    config += run(*ECHOWATCH, "simulate", BEAM, "--settings") + "baselines = 10\n"
    daemon = Daemon(broker.url, database_url, config)
    daemon.http.auth = ("operator", broker.secret("page-operator"))
    return daemon


def start_monitoring(servers, broker, daemon, webhook):
    changes = {"alerts.invalid": webhook.address, "group_wait: 30s": "group_wait: 0s"}
    config = adapt(broker.local / "alertmanager.yml", changes)
    alertmanager = servers.enter_context(Alertmanager(config))
    changes = {
        "15s": "500ms",
        "/run/secrets": broker.local,
        "alertmanager:9093": alertmanager.address,
        "echowatch:8080": f"127.0.0.1:{daemon.port}",
    }
    config = adapt(broker.deploy / "prometheus/prometheus.yml", changes)
    return servers.enter_context(Prometheus(config))


@pytest.fixture(scope="module")
def stack():
    compose = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
    verb, scenario, broker_option, _ = compose["services"]["simulator"]["command"]
    with ExitStack() as servers:
        broker = servers.enter_context(ShippedMosquitto())
        postgres = servers.enter_context(ShippedPostgres(broker.deploy))
        database_url, grafana_url = postgres.create_roles()
        daemon = configured_daemon(broker, database_url)
        webhook = servers.enter_context(Webhook())
        prometheus = start_monitoring(servers, broker, daemon, webhook)
        servers.enter_context(daemon).wait_ready()
        # A rate needs a scrape from before the readings.
        wait_until(lambda: prometheus.query("echowatch_ready"))
        options = [broker_option, broker.url, "--config", broker.local / "simulator.toml"]
        options += ["--rate=1000", "--json"]
        sent = sum(
            json.loads(run(*ECHOWATCH, verb, *what, *options))["readings"]
            for what in ([scenario], [BEAM, "--readings=25"])
        )
        wait_until(lambda: daemon.metric("echowatch_messages_total", status="stored") == sent, 200)
        grafana = servers.enter_context(psycopg.connect(grafana_url, autocommit=True))
        scored = "SELECT 1 FROM tracks WHERE reading = 24"
        wait_until(lambda: grafana.execute(scored).fetchone(), 100, "the last modal track")
        yield SimpleNamespace(daemon=daemon, prometheus=prometheus, webhook=webhook, sql=grafana)


def test_damage_reaches_a_webhook_through_alertmanager(stack):
    def alerts():
        every = (alert for message in stack.webhook.received for alert in message["alerts"])
        return [alert for alert in every if alert["labels"]["alertname"] == "EchowatchDamage"]

    alert = wait_until(alerts, 90)[0]
    alarms = stack.daemon.get("/api/v1/alarms").json()
    damaged = {
        f"{alarm['site']}/{alarm['sensor']}" for alarm in alarms if alarm["kind"] == "damage"
    }
    assert alert["annotations"]["summary"].removeprefix("Unacknowledged damage at ") in damaged


def test_the_metrics_pass_promtool_and_hold_all_that_the_rules_use(stack):
    wait_until(lambda: stack.daemon.metric("echowatch_alarms"))
    metrics = stack.daemon.get("/metrics", headers={"Host": "echowatch:8080"}).raise_for_status()
    run(find_program("promtool"), "check", "metrics", input=metrics.text)
    used = re.findall(r"echowatch_\w+", (ROOT / "deploy/prometheus/rules.yml").read_text())
    assert set(used) <= set(re.findall(r"^\w+", metrics.text, re.MULTILINE))


def test_the_images_health_check_passes(stack):
    command = json.loads(re.search(r"^ +CMD (.*)", (ROOT / "Dockerfile").read_text(), re.M)[1])
    check = (sys.executable, command[1], command[2].replace(":8080", f":{stack.daemon.port}"))
    for path in ("healthz", "readyz"):
        run("env", f"HEALTH_PATH={path}", *check)
    with pytest.raises(AssertionError, match="HTTP Error"):
        run("env", "HEALTH_PATH=metrics", *check)


def test_grafana_cannot_write(stack):
    for statement in ("DELETE FROM alarm_audit", "CREATE TABLE t ()", "CREATE TEMP TABLE t ()"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            stack.sql.execute(statement)


def expand(sql, variables, span_s):
    """What Grafana's PostgreSQL data source makes of the macros and variables."""
    now = int(time.time())
    sql = re.sub(r"\$\{(\w+):sqlstring\}", lambda match: f"'{variables[match[1]]}'", sql)
    sql = re.sub(r"\$__unixEpochFilter\((\w+)\)", rf"\1 >= {now - span_s} AND \1 <= {now}", sql)
    group = r"\$__unixEpochGroupAlias\((\w+), \$__interval\)"
    return re.sub(group, r'floor((\1)/3600)*3600 AS "time"', sql)


def check_sql(stack, panel, target, variables, span_s):
    cursor = stack.sql.execute(expand(target["rawSql"], variables, span_s))
    names, rows = [column.name for column in cursor.description], cursor.fetchall()
    assert rows
    if panel["type"] in ("trend", "timeseries"):
        assert names[0] == panel.get("options", {}).get("xField", "time")
        x, *others = zip(*rows, strict=True)
        assert len(x) > 10 and list(x) == sorted(x)
        assert all(any(value is not None for value in column) for column in others)
    for override in panel.get("fieldConfig", {}).get("overrides", []):
        assert override["matcher"]["options"] in names
    return rows


def check_promql(stack, target):
    def has_numbers():
        answer = stack.prometheus.query(target["expr"].replace("$__rate_interval", "10m"))
        return any(series["value"][1] != "NaN" for series in answer)

    wait_until(has_numbers, 30, target["expr"])


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_every_panel_has_data(stack, path):
    dashboard = json.loads(path.read_text())
    sources = yaml.safe_load((ROOT / "deploy/grafana/datasources.yml").read_text())["datasources"]
    count, unit = re.fullmatch(r"now-(\d+)([hd])", dashboard["time"]["from"]).groups()
    span_s, variables = int(count) * {"h": 3600, "d": 86400}[unit], {}
    for variable in dashboard["templating"]["list"]:
        query = expand(variable["query"], variables, span_s)
        variables[variable["name"]] = stack.sql.execute(query).fetchone()[0]
    for panel in dashboard["panels"]:
        assert panel["datasource"] in [{"type": s["type"], "uid": s["uid"]} for s in sources]
        for target in panel["targets"]:
            if "expr" in target:
                check_promql(stack, target)
            else:
                check_sql(stack, panel, target, variables, span_s)


def test_the_score_panel_peaks_at_the_alarm(stack):
    [alarm] = [a for a in stack.daemon.get("/api/v1/alarms").json() if a["kind"] == "damage"]
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/channel.json").read_text())
    [channel] = stack.sql.execute(dashboard["templating"]["list"][0]["query"]).fetchall()
    [panel] = [panel for panel in dashboard["panels"] if panel["title"].startswith("Score")]
    rows = check_sql(stack, panel, panel["targets"][0], {"channel": channel[0]}, 86400)
    distance_m, score, threshold = max(rows, key=lambda row: row[1])
    assert score > threshold
    assert distance_m == pytest.approx(alarm["distance_m"], abs=0.3)
