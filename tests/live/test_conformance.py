"""The MCP project's conformance suite. Each of its scenarios must pass, or be listed with the reason why it cannot."""

import json
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from harness import Json, Serve
from harness.sdks import TYPESCRIPT

SUITE = TYPESCRIPT / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
LISTS = tomllib.loads(Path(__file__).with_name("conformance.toml").read_text())


def run_suite(url: str, revision: str, folder: Path) -> dict[str, list[Json]]:
    """Each scenario's checks. The exit code says nothing, because some scenarios cannot pass."""
    command = ["node", str(SUITE), "server", "--url", url, "--requirements", revision, "--output-dir", str(folder)]
    print(subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout)
    return {
        re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*$", "", report.parent.name): json.loads(report.read_text())
        for report in folder.glob("*/checks.json")
    }


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_every_scenario_that_applies_passes(serve: Serve, tmp_path: Path, revision: str) -> None:
    # The suite cannot send a bearer token.
    gate = serve(agents=[{"name": "suite", "token_in_url": True}])
    applies = set(LISTS["applies"][revision])
    excused = {scenario for group in LISTS["does_not_apply"] for scenario in group["scenarios"]}
    excused_checks = {check for group in LISTS["checks_that_do_not_apply"] for check in group["checks"]}

    results = run_suite(f"{gate.url}/mcp/{gate.tokens['suite']}", revision, tmp_path)

    assert set(results) - excused - applies == set(), "scenarios in neither list"
    assert applies - set(results) == set(), "scenarios that did not run"
    checks = [(scenario, check) for scenario in applies for check in results[scenario]]
    faults = [
        f"{scenario}: {check['id']}: {check.get('errorMessage')}"
        for scenario, check in checks
        if check["status"] in ("FAILURE", "WARNING") and check["id"] not in excused_checks
    ]
    assert not faults, "\n".join(faults)
    assert {scenario for scenario, check in checks if check["status"] == "SUCCESS"} == applies
