"""Each shipped file passes its own program's check."""

import json
import re
import stat
import sys
from pathlib import Path

import pytest
import yaml

from echowatch.settings import load_settings
from tests.deploy.installation import ROOT, adapt, install, run
from tests.fixtures.servers import find_program


@pytest.fixture
def deploy(tmp_path):
    return install(tmp_path)


def secrets(deploy):
    return {path.name: path.read_text() for path in (deploy / "local").iterdir()}


def test_setup_makes_private_passwords_once(deploy, tmp_path):
    first = secrets(deploy)
    run(deploy / "setup.sh", "plant.example")
    assert secrets(deploy) == first
    assert stat.S_IMODE((deploy / "local").stat().st_mode) == 0o700
    other = secrets(install(tmp_path / "other"))
    assert [name for name in first if first[name] == other[name]] == ["alertmanager.yml"]
    assert load_settings(deploy / "local/echowatch.toml").http.users["prometheus"].role == "viewer"


def test_compose(deploy):
    command = [find_program("docker-compose"), "--profile", "simulator", "config", "--format=json"]
    model = json.loads(run(*command, cwd=deploy.parent))
    assert all(Path(secret["file"]).is_file() for secret in model["secrets"].values())
    exposed = []
    for name, service in model["services"].items():
        assert "build" in service or re.search(r":v?\d+\.\d+", service["image"])
        assert service.get("read_only") or name == "postgres"
        exposed += [
            p["target"] for p in service.get("ports", []) if p.get("host_ip") != "127.0.0.1"
        ]
        mounted = [Path(v["source"]) for v in service.get("volumes", []) if v["type"] == "bind"]
        assert all(path.exists() for path in mounted)
        files = [file for path in mounted for file in (path, *path.rglob("*")) if file.is_file()]
        text = json.dumps(service) + "".join(file.read_text() for file in files)
        given = {secret["source"] for secret in service["secrets"]}
        assert set(re.findall(r"/run/secrets/([\w.-]+)", text)) <= given
    assert exposed == [8883]


def test_prometheus_rules_pass_their_tests_and_each_has_one():
    folder = ROOT / "deploy/prometheus"
    run(find_program("promtool"), "test", "rules", folder / "rules.test.yml")
    groups = yaml.safe_load((folder / "rules.yml").read_text())["groups"]
    tests = yaml.safe_load((folder / "rules.test.yml").read_text())["tests"]
    fired = {c["alertname"] for test in tests for c in test["alert_rule_test"] if c["exp_alerts"]}
    assert fired == {rule["alert"] for group in groups for rule in group["rules"]}


def test_the_systemd_unit(deploy):
    analyze = find_program("systemd-analyze")
    unit = deploy / "systemd/echowatch.service"
    adapt(unit, {"/opt/echowatch/bin": Path(sys.executable).parent})
    run(analyze, "verify", "--recursive-errors=no", unit)
    run(analyze, "security", "--offline=true", "--threshold=20", unit)
