"""JobSet's own envtest suites, natively and against the plugin, compared spec by spec."""

from __future__ import annotations

import json
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from harness import HERE, WINDLASS, Json, Metrics, background, check, check_no_restart, expect, free_address, go, say
from projects import Project


@dataclass(frozen=True)
class Outcome:
    folder: Path
    # By text and line, since two specs may have the same text.
    specs: dict[str, Json]

    def having(self, state: str) -> set[str]:
        return {name for name, spec in self.specs.items() if spec["State"] == state}

    def why(self, name: str) -> str:
        spec = self.specs[name]
        return f"{name}: {spec['State']}: {' '.join(spec.get('Failure', {}).get('Message', '').split())[:300]}"


class Suite:
    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name = project, name
        self.package = project.module / "test/integration" / name
        self.binary = project.folder / f"{name}.test"

    def compile(self) -> None:
        clause = re.compile(r"^package \w+$", re.MULTILINE)
        own_clause = clause.findall((self.package / "suite_test.go").read_text())[0]
        source, overlay = self.binary.with_suffix(".go"), self.binary.with_suffix(".overlay.json")
        source.write_text(clause.sub(own_clause, (HERE / "overlays/suite_test.go").read_text()))
        overlay.write_text(json.dumps({"Replace": {str(self.package / "windlass_test.go"): str(source)}}))
        go("test", "-c", "-trimpath", "-vet=off", "-overlay", overlay, "-o", self.binary, cwd=self.package)

    def run(self, served_by: str, *flags: str) -> Outcome:
        folder = self.project.folder / f"{self.name}-{served_by}"
        folder.mkdir()
        report, log = folder / "report.json", folder / "suite.log"
        env = {
            "SUITE_SERVED_BY": served_by,
            "SUITE_FOLDER": str(folder),
            "SUITE_WINDLASS": str(WINDLASS),
            "SUITE_PLUGIN": str(self.project.plugin),
            "SUITE_METRICS": free_address(),
            "USE_EXISTING_CLUSTER": "false",
        }
        for program in ("etcd", "kube-apiserver", "kubectl"):
            env[f"TEST_ASSET_{program.upper().replace('-', '_')}"] = shutil.which(program) or program
        # One seed gives every run the same order.
        options = ["--ginkgo.seed=1", "--ginkgo.no-color", "--ginkgo.v", f"--ginkgo.json-report={report}", *flags]
        started = time.monotonic()
        with background(self.binary, *options, log=log, cwd=self.package, env=env) as process:
            process.wait()
        check(report.exists(), f"the suite wrote no report; see {log}")
        nodes = json.loads(report.read_text())[0]["SpecReports"]
        broken = [it["LeafNodeType"] for it in nodes if it["LeafNodeType"] != "It" and it["State"] != "passed"]
        check(not broken, f"{' and '.join(broken)} failed; see {log}")
        specs = [it for it in nodes if it["LeafNodeType"] == "It"]
        named = {f"{it['LeafNodeText']} (line {it['LeafNodeLocation']['LineNumber']})": it for it in specs}
        expect("the number of specs that can be told apart", len(named), len(specs))
        outcome = Outcome(folder, named)
        counts = f"{len(outcome.having('passed'))} passed and {len(outcome.having('failed'))} failed of {len(specs)}"
        say(f"{self.name} suite, {served_by}: {counts}, in {time.monotonic() - started:.0f} s")
        return outcome


def check_work(suite: str, folder: Path) -> None:
    """The host's own metrics show that the plugin did this suite's work, and not the other's."""
    check_no_restart(folder / "windlass.log")
    scrapes = [Metrics(file.read_text()) for file in sorted(folder.glob("*.metrics"))]
    check(len(scrapes) > 1, "the plugin was never given other feature gates")
    writes = sum(it.total("windlass_writes_sent_total", plugin="jobset") for it in scrapes)
    calls = scrapes[-1].total("controller_runtime_webhook_requests_total")
    if suite == "controller":
        check(writes > 0, "the plugin wrote nothing")
        expect("the number of webhook calls", calls, 0)
        say(f"the plugin sent {writes} writes")
    else:
        check(calls > 0, "no webhook of the plugin was called")
        # A spec that wants a refusal is just as content with a broken webhook.
        answered = scrapes[-1].total("controller_runtime_webhook_requests_total", code="200")
        expect("the number of webhook calls that were answered", answered, calls)
        expect("the number of webhook panics", scrapes[-1].total("controller_runtime_webhook_panics_total"), 0)
        say(f"the plugin answered {calls} webhook calls")
    say(f"it was reloaded {(folder / 'windlass.log').read_text().count('plugin running') - 1} times for feature gates")


def test_suite(project: Project, name: str) -> None:
    suite = Suite(project, name)
    suite.compile()
    native = suite.run("native")
    wanted = native.having("passed")
    check(2 * len(wanted) > len(native.specs), f"most specs fail natively; see {native.folder}")
    for spec in sorted(native.specs.keys() - wanted):
        say(f"not required, as it does not pass natively: {native.why(spec)}")

    # Up to its first failure, since each takes as long as the spec's time-out.
    idle = suite.run("nobody", "--ginkgo.fail-fast")
    check(idle.having("failed") & wanted, "no spec misses the operator, so the suite's own manager is still at work")

    plugin = suite.run("plugin")
    lost = sorted(wanted - plugin.having("passed"))
    check(not lost, "\n".join([f"these pass only natively; see {plugin.folder}:", *map(plugin.why, lost)]))
    check_work(name, plugin.folder)


def test_controllers(project: Project) -> None:
    test_suite(project, "controller")


def test_webhooks(project: Project) -> None:
    test_suite(project, "webhook")
