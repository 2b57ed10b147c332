"""A copy of deploy/ after setup.sh, with only its paths and addresses changed."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

from tests.fixtures.servers import Postgres, Server, find_program, free_port

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder):
    find_program("openssl")
    shutil.copytree(ROOT / "deploy", folder / "deploy", ignore=shutil.ignore_patterns("local"))
    shutil.copy(ROOT / "docker-compose.yml", folder)
    run(folder / "deploy/setup.sh", "127.0.0.1")
    return folder / "deploy"


def adapt(path, changes):
    text = path.read_text()
    for old, new in changes.items():
        assert old in text, f"{path.name} no longer holds {old}"
        text = text.replace(old, str(new))
    path.write_text(text)
    return path


class ShippedMosquitto(Server):
    """Started by broker.sh and not as root, like the container."""

    user = "nobody" if os.geteuid() == 0 else None

    def __init__(self):
        self.search_path = f"PATH={Path(find_program('mosquitto')).parent}:{os.environ['PATH']}"
        super().__init__()
        self.tls_port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.deploy = install(self.folder)
        self.local = self.deploy / "local"
        self.script = adapt(self.deploy / "mosquitto/broker.sh", {"/run/secrets": self.local})
        changes = {
            "listener 1883": f"listener {self.port} 127.0.0.1",
            "listener 8883": f"listener {self.tls_port} 127.0.0.1",
            "/run/secrets": self.local,
        }
        adapt(self.deploy / "mosquitto/mosquitto.conf", changes)
        if self.user:
            run("chown", "-R", self.user, self.folder)

    def command(self, *arguments):
        return ["env", self.search_path, "sh", self.script, *(arguments or ["start"])]

    def secret(self, name):
        return (self.local / name).read_text().strip()

    def manage(self, *arguments):
        return run(*self.command(*arguments), cwd=self.folder, user=self.user).strip()


class ShippedPostgres(Postgres):
    """Has the shipped roles, and checks their passwords."""

    def __init__(self, deploy):
        super().__init__()
        self.deploy = deploy
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.folder / "data/pg_hba.conf").write_text(rules)

    def create_roles(self):
        """Returns the URLs by which the daemon and Grafana connect."""
        local, address = self.deploy / "local", f"127.0.0.1:{self.port}"
        roles = adapt(self.deploy / "postgres/roles.sql", {"/run/secrets": local})
        run(find_program("psql"), "-X", "-v", "ON_ERROR_STOP=1", "-f", roles, self.url())
        settings = adapt(local / "echowatch.toml", {"postgres:5432": address})
        password = (local / "database-grafana").read_text().strip()
        grafana_url = f"postgresql://grafana:{password}@{address}/echowatch"
        return tomllib.loads(settings.read_text())["database"], grafana_url
