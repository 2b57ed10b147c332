import json
import time

import pytest

from echowatch.simulate.climate import Daily
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from tests.deploy.installation import ROOT
from tests.deploy.test_stack import expand
from tests.fixtures.daemon import ingest
from tests.fixtures.servers import migrated


def test_a_defect_that_the_baseline_has_accepted_still_shows(postgres_url):
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/channel.json").read_text())
    [panel] = [panel for panel in dashboard["panels"] if panel["title"].startswith("Residual")]
    query = expand(panel["targets"][0]["rawSql"], {"channel": 1}, int(time.time()))
    simulation = Simulation(Pipe([Defect(110, distance_m=13, percent=10)]), Daily(40, 60))
    with migrated(postgres_url) as engine:
        ingest(engine, "lab", "pipe", list(simulation.acquisitions(180)))
        with engine.connect() as connection:
            rows = connection.exec_driver_sql(query).all()
    [marked] = [row for row in rows if row.indication]
    assert marked.x == pytest.approx(13, abs=0.3)
    assert marked.indication > 5 * max(row.residual for row in rows)
