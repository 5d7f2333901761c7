"""Kubebuilder's multiversion tutorial: three kinds of webhook, a field index and a timer."""

from __future__ import annotations

from datetime import datetime

from cluster import Cluster, control_plane
from harness import Json, check, expect, say, wait
from projects import Project
from serving import served

GROUP = "batch.tutorial.kubebuilder.io"
DEFAULTS = {
    "concurrencyPolicy": "Allow",
    "suspend": False,
    "successfulJobsHistoryLimit": 3,
    "failedJobsHistoryLimit": 1,
}
LATENESS_SECONDS = 10


def cron_job(version: str, name: str, schedule: str | Json) -> Json:
    pod = {"restartPolicy": "Never", "containers": [{"name": "work", "image": "example.com/work"}]}
    spec = {"schedule": schedule, "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    return {"apiVersion": f"{GROUP}/{version}", "kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def read(cluster: Cluster, version: str, name: str) -> Json:
    return cluster.get(f"cronjobs.{version}.{GROUP}/{name}")


def check_defaulting(cluster: Cluster) -> None:
    for body in (cron_job("v1", "old", "5 4 1 1 *"), cron_job("v2", "new", {"minute": "7", "month": "2", "hour": "3"})):
        spec = cluster.create(body)["spec"]
        expect(f"what {body['apiVersion']} defaults", {field: spec.get(field) for field in DEFAULTS}, DEFAULTS)
    say("both versions are defaulted")


def check_validation(cluster: Cluster) -> None:
    cases = [
        (cron_job("v1", "bad", "61 * * * *"), "above maximum (59)"),
        (cron_job("v2", "bad", {"minute": "61"}), "above maximum (59)"),
        (cron_job("v1", "x" * 53, "* * * * *"), "52 characters"),
        (cron_job("v2", "x" * 53, {}), "52 characters"),
    ]
    for body, reason in cases:
        cluster.refusal(body, reason)
    say(f"{len(cases)} bad objects are refused, each for its reason")


def check_conversion(cluster: Cluster) -> None:
    fields = {"minute": "5", "hour": "4", "dayOfMonth": "1", "month": "1"}
    expect("a v1 schedule in v2", read(cluster, "v2", "old")["spec"]["schedule"], fields)
    expect("a v2 schedule in v1", read(cluster, "v1", "new")["spec"]["schedule"], "7 3 * 2 *")
    say("schedules are converted both ways")


def check_schedule(cluster: Cluster) -> None:
    parent = cluster.create(cron_job("v2", "minutely", {"minute": "*/1"}))["metadata"]

    def jobs() -> list[Json]:
        return [it["metadata"] for it in cluster.get("jobs")["items"] if it["metadata"]["name"].startswith("minutely")]

    job = wait("a Job", jobs)[0]
    expect("the Job's owner", job["ownerReferences"][0]["uid"], parent["uid"])
    due = datetime.fromisoformat(job["annotations"][f"{GROUP}/scheduled-at"]).timestamp()
    created = datetime.fromisoformat(parent["creationTimestamp"]).timestamp()
    expect("the time that the Job was due", due, (created // 60 + 1) * 60)
    late = datetime.fromisoformat(job["creationTimestamp"]).timestamp() - due
    check(0 <= late <= LATENESS_SECONDS, f"the Job was made {late:.0f} s after it was due")

    # The controller finds its Jobs through a field index.
    def is_listed() -> bool:
        return job["name"] in [it["name"] for it in read(cluster, "v1", "minutely").get("status", {}).get("active", [])]

    wait("the Job to be in its parent's status", is_listed)
    say(f"a Job was made {late:.0f} s after it was due, and is in its parent's status")


def test(project: Project) -> None:
    with control_plane(project.folder) as cluster, served(cluster, project.plugin, {}) as host:
        check_defaulting(cluster)
        check_validation(cluster)
        check_conversion(cluster)
        check_schedule(cluster)
        host.runs()
