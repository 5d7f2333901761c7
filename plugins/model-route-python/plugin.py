"""Routes requests for a URL prefix to weighted ModelDeployments, through Istio."""

from legion import (
    VIRTUAL_SERVICE,
    ModelDeployment,
    ModelDeploymentStatus,
    ModelRoute,
    ModelRouteSpec,
    ModelRouteStatus,
    Settings,
)
from windlass import Context, Controller, Json, Outcomes, Plan, Plugin, Refusal, Report


class Routes(Controller[ModelRoute, Settings]):
    crds = (ModelRoute,)
    reads = (ModelDeployment,)
    writes = (VIRTUAL_SERVICE,)
    take_fields_from = ("manager",)
    failure_reason = "ApplyFailed"

    def __init__(self) -> None:
        # The targets and the mirror that are missing or not ready, in the spec's order.
        self.not_ready: list[str] = []

    def desire(self, route: ModelRoute, cx: Context[Settings]) -> Plan:
        spec, name = route.spec, route.metadata.name
        check(spec)
        targets = [
            (self.look_up(target.md_name, cx), 100 if target.weight is None else target.weight)
            for target in spec.model_deployments
        ]
        mirror = self.look_up(spec.mirror, cx) if spec.mirror else None
        namespace = cx.settings.knative_namespace or route.metadata.namespace

        def destinations(state: str) -> list[Json]:
            return [destination(each, weight, namespace) for each, weight in targets if weight and each.serves(state)]

        plan = Plan()
        # One that is scaling or rolling out still serves, and with none of those the last route stays.
        chosen = destinations("Ready") or destinations("Processing")
        if not chosen:
            plan.keep("route", VIRTUAL_SERVICE(name))
            return plan

        def rule(uri: Json, rewrite: str) -> Json:
            return {
                "match": [{"uri": uri}],
                "rewrite": {"uri": rewrite},
                "retries": {"attempts": 30, "perTryTimeout": "1s", "retryOn": "5xx,connect-failure,refused-stream"},
                "route": chosen,
                "mirror": {"host": mirror.service_url} if mirror and mirror.serves("Ready") else None,
            }

        info = rule({"exact": spec.url_prefix}, "/api/model/info")
        api = rule({"prefix": f"{spec.url_prefix.rstrip('/')}/api"}, "/api")
        service = VIRTUAL_SERVICE(name, spec={"hosts": ["*"], "gateways": ["edge"], "http": [info, api]})
        plan.apply("route", service)
        return plan

    def status(self, route: ModelRoute, cx: Context[Settings], outcomes: Outcomes) -> Report:
        if is_taken(route, outcomes):
            outcomes = outcomes.with_problems(f"VirtualService {route.metadata.name} is not this route's")
        reason, message = "Ready", "every ModelDeployment is ready"
        if self.not_ready:
            reason, message = "DeploymentsNotReady", f"ModelDeployments that are not ready: {', '.join(self.not_ready)}"
        ready = not self.not_ready and outcomes.problem is None
        body = ModelRouteStatus(cx.settings.edge_host + route.spec.url_prefix, "Ready" if ready else "Processing")
        return Report(body).condition_from("Ready", outcomes, ready, reason, message)

    def look_up(self, name: str, cx: Context[Settings]) -> ModelDeploymentStatus:
        found = cx.get(ModelDeployment, name)
        status = found.status if found and found.status else ModelDeploymentStatus()
        if not status.serves("Ready") and name not in self.not_ready:
            self.not_ready.append(name)
        return status


def is_taken(route: ModelRoute, outcomes: Outcomes) -> bool:
    """Whether the VirtualService that was left as it is belongs to someone else."""
    outcome = outcomes.child("route")
    if outcome is None or outcome.state != "kept":
        return False
    service = outcome.object()
    owners = service["metadata"].get("ownerReferences", []) if service else []
    return all(owner["uid"] != route.metadata.uid for owner in owners)


def destination(target: ModelDeploymentStatus, weight: int, namespace: str | None) -> Json:
    headers = {"knative-serving-revision": target.last_revision_name, "knative-serving-namespace": namespace}
    return {
        "destination": {"host": target.service_url, "port": {"number": 80}},
        "weight": weight,
        "headers": {"request": {"add": headers}},
    }


def check(spec: ModelRouteSpec) -> None:
    targets = spec.model_deployments
    if not spec.url_prefix.startswith("/"):
        raise Refusal("InvalidSpec", "spec.urlPrefix must start with /")
    for index, target in enumerate(targets):
        field = f"spec.modelDeployments[{index}].weight"
        if target.weight is None and len(targets) > 1:
            raise Refusal("InvalidSpec", f"{field} is required when there are several targets")
        if target.weight is not None and target.weight < 0:
            raise Refusal("InvalidSpec", f"{field} must not be negative")
    if all(target.weight == 0 for target in targets):
        raise Refusal("InvalidSpec", "spec.modelDeployments must have a target with a weight above 0")


plugin = Plugin(
    "model-route", "0.1.0", [Routes], description="Splits a URL prefix among ModelDeployments on an Istio gateway"
)
