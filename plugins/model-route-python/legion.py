"""The ModelRoute and ModelDeployment kinds, and the plugin's settings."""

from dataclasses import dataclass
from typing import Annotated

from windlass import Column, Field, Kind, Object

API_VERSION = "legion.legion-platform.org/v1alpha1"
VIRTUAL_SERVICE = Kind("networking.istio.io/v1alpha3", "VirtualService", "virtualservices")


@dataclass
class Target:
    md_name: Annotated[str, Field("A ModelDeployment in the same namespace.")]
    weight: Annotated[
        int | None, Field("Its share, relative to the others'. Only a sole target may leave it out.", format="int32")
    ]


@dataclass
class ModelRouteSpec:
    url_prefix: Annotated[str, Field("Starts with a slash.")]
    model_deployments: list[Target]
    mirror: Annotated[str | None, Field("A ModelDeployment that gets a copy of the traffic.")]


@dataclass
class ModelRouteStatus:
    edge_url: Annotated[str, Field("Where clients reach the route.")]
    # Not a Literal: a state that an earlier operator stored must not fail the pass that replaces it.
    state: Annotated[str, Field(enum=["Ready", "Processing"])]


@dataclass
class ModelRoute(Object):
    """A URL prefix whose traffic is split among ModelDeployments."""

    KIND = Kind(
        API_VERSION,
        "ModelRoute",
        "modelroutes",
        short_names=["mr"],
        columns=[
            Column("Edge URL", ".status.edgeUrl"),
            Column("Routes", ".spec.modelDeployments"),
            Column("Mirror", ".spec.mirror"),
        ],
    )
    spec: ModelRouteSpec
    status: ModelRouteStatus | None


@dataclass
class ModelDeploymentSpec:
    image: str


@dataclass
class ModelDeploymentStatus:
    state: Annotated[str | None, Field("Processing, Ready, Failed or Deleting.")] = None
    service_url: Annotated[str | None, Field("A bare host name.", name="serviceURL")] = None
    last_revision_name: Annotated[str | None, Field("The last ready Knative revision.")] = None

    def serves(self, state: str) -> bool:
        return self.state == state and bool(self.service_url and self.last_revision_name)


@dataclass
class ModelDeployment(Object):
    """A served model, which another controller runs."""

    KIND = Kind(API_VERSION, "ModelDeployment", "modeldeployments", short_names=["md"])
    spec: ModelDeploymentSpec | None
    status: ModelDeploymentStatus | None


@dataclass
class Settings:
    edge_host: Annotated[str, Field("What `status.edgeUrl` has before the prefix, such as https://edge.example.")] = ""
    knative_namespace: Annotated[
        str, Field("The value of the knative-serving-namespace header. Empty means the route's namespace.")
    ] = ""
