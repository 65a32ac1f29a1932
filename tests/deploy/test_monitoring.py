import json
import re
import subprocess

import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from backtrail_api import metrics as api_metrics
from backtrail_ingest.kafka import metrics as worker_metrics
from tests.deploy.containers import ROOT
from tools.services.programs import program

RULES = yaml.safe_load((ROOT / "k8s/monitoring/rules.yaml").read_text())["spec"]
PANELS = json.loads((ROOT / "k8s/monitoring/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]


def test_every_metric_that_is_asked_for_exists():
    suffixes = {"counter": "_total", "histogram": "_bucket"}
    defined = [it for module in (api_metrics, worker_metrics) for it in vars(module).values()]
    families = [it.describe()[0] for it in defined if isinstance(it, MetricWrapperBase)]
    exported = {family.name + suffixes.get(family.type, "") for family in families}
    collector = re.findall(r'write_\w+\(out, "(\w+)"', (ROOT / "collector/src/core/health_server.c").read_text())
    asked = set(re.findall(r"backtrail_\w+", json.dumps([RULES, QUERIES])))
    assert asked <= exported | {f"backtrail_collector_{name}" for name in collector}


@pytest.mark.services
def test_prometheus_takes_the_queries_and_raises_the_right_alerts(tmp_path):
    panels = {"name": "panels", "rules": [{"record": f"panel_{n}", "expr": query} for n, query in enumerate(QUERIES)]}
    series = {
        "backtrail_ingest_lag_frames": "0x20",
        "backtrail_ingest_silent_hosts": "0x10 1x9",
        'backtrail_ingest_frames_total{outcome="dead_letter"}': "0x10 1x9",
        'up{namespace="backtrail-nodes"}': "0x20",
    }
    firing = {"5m": [], "20m": ["BacktrailCollectorUnready", "BacktrailDeadLetters", "BacktrailHostSilent"]}
    checks = [
        {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": at,
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names],
        }
        for at, names in firing.items()
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {
        "rule_files": ["rules.yaml"],
        "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}],
    }
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [*RULES["groups"], panels]}))
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(test))
    subprocess.run([program("promtool"), "test", "rules", "test.yaml"], cwd=tmp_path, check=True)
