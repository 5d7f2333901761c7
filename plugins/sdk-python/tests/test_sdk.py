"""The SDK's own logic, run natively. The cluster tests run it as a component."""

import enum
import unittest
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal
from unittest.mock import Mock

import windlass
from windlass import Context, Controller, Error, Field, Grant, Json, Kind, Metadata, Object, Plan, Plugin, Refusal
from windlass._codec import decode, dumps, encode
from windlass._pass import Pass
from windlass._schema import schema

SECRET = Kind("v1", "Secret", "secrets")


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


@dataclass
class Port:
    number: Annotated[int, Field("Where it listens.", minimum=1)]


@dataclass
class SiteSpec:
    """What is wanted."""

    base_url: Annotated[str, Field(name="baseURL")]
    display_name: str | None
    size: Size = Size.SMALL
    ports: list[Port] = field(default_factory=list)
    weights: dict[str, float] | None = None


@dataclass
class SiteStatus:
    phase: Literal["Up", "Down"]


@dataclass
class Site(Object):
    KIND = Kind("example.com/v1", "Site", "sites")
    spec: SiteSpec
    status: SiteStatus | None = None


@dataclass
class Settings:
    shared_namespace: str = "shared"


class Sites(Controller[Site, Settings]):
    crds = (Site,)
    reads = (Grant(SECRET, in_namespace_from="sharedNamespace"),)
    writes = (SECRET, Grant(Site, anywhere=True))

    def desire(self, site: Site, cx: Context[Settings]) -> Plan:
        if not site.spec.base_url:
            raise Refusal("NoAddress", "spec.baseURL is empty")
        plan = Plan()
        plan.apply("port", SECRET(f"port-{site.spec.ports[0].number}"))
        return plan


@dataclass
class Tree:
    branches: list["Tree"]


def start(spec: Json, **more: Any) -> Pass:
    return Pass(Sites, Mock(), {"metadata": {"name": "a", "namespace": "ns"}, "spec": spec, **more}, {})


class Codec(unittest.TestCase):
    def test_what_is_decoded_is_encoded_the_same(self) -> None:
        value = {"baseURL": "x", "displayName": "é", "size": "large", "ports": [{"number": 1}], "weights": {"a_b": 1}}
        spec = decode(SiteSpec, value | {"later": True})
        self.assertEqual(spec, SiteSpec("x", "é", Size.LARGE, [Port(1)], {"a_b": 1}))
        self.assertEqual(encode(spec), value)

    def test_null_and_absent_fields_take_their_defaults(self) -> None:
        self.assertEqual(decode(SiteSpec, {"baseURL": "x", "size": None}), SiteSpec("x", None))

    def test_a_mismatch_names_the_field_and_not_the_value(self) -> None:
        mismatches: list[tuple[Json, str]] = [
            ({"baseURL": None}, "baseURL: expected a value of type string"),
            ({"ports": [{"number": "hunter2"}]}, "ports[0].number: expected a value of type integer"),
            ({"ports": [{"number": True}]}, "ports[0].number: expected a value of type integer"),
            ({"ports": "hunter2"}, "ports: expected a list"),
            ({"size": ["hunter2"]}, "size: expected one of small, large"),
            ({"weights": []}, "weights: expected an object"),
        ]
        for change, message in mismatches:
            with self.assertRaises(Error) as raised:
                decode(SiteSpec, {"baseURL": "x"} | change)
            self.assertEqual((raised.exception.cause, raised.exception.message), ("invalid", message))

    def test_what_json_cannot_hold_is_an_error(self) -> None:
        for value in (float("nan"), b"bytes", {1, 2}):
            self.assertRaises(Error, dumps, {"a": value})


class Manifests(unittest.TestCase):
    def test_a_schema_comes_from_the_hints(self) -> None:
        number = {"type": "integer", "description": "Where it listens.", "minimum": 1}
        port = {"type": "object", "properties": {"number": number}, "required": ["number"]}
        properties = {
            "baseURL": {"type": "string"},
            "displayName": {"type": "string"},
            "size": {"type": "string", "enum": ["small", "large"], "default": "small"},
            "ports": {"type": "array", "items": port},
            "weights": {"type": "object", "additionalProperties": {"type": "number"}},
        }
        expected = {"type": "object", "description": "What is wanted.", "properties": properties}
        self.assertEqual(schema(SiteSpec), expected | {"required": ["baseURL"]})

    def test_types_without_a_schema_are_refused(self) -> None:
        self.assertRaisesRegex(TypeError, "Tree contains itself", schema, Tree)
        for hint in (bytes, list, int | str, dict[int, str]):
            self.assertRaisesRegex(TypeError, "has no schema", schema, hint)

    def test_the_manifest_comes_from_the_declarations(self) -> None:
        manifest = Plugin("web", "1", [Sites]).manifest
        [entry] = manifest["controllers"]
        self.assertEqual((entry["name"], entry["ownsStatus"], entry["finalize"]), ("web", True, False))
        scopes = [grant["scope"] for grant in entry["reads"] + entry["writes"]]
        self.assertEqual(scopes, [{"setting": "sharedNamespace"}, "parent", "any"])
        self.assertIs(manifest["settingsSchema"]["additionalProperties"], False)
        [version] = manifest["crds"][0]["spec"]["versions"]
        status = version["schema"]["openAPIV3Schema"]["properties"]["status"]
        self.assertEqual(list(status["properties"]), ["phase"])

    def test_two_controllers_need_two_names(self) -> None:
        self.assertRaisesRegex(ValueError, "same name", Plugin, "web", "1", [Sites, Sites])


class Interface(unittest.TestCase):
    def test_only_the_listed_names_are_public(self) -> None:
        self.assertEqual(sorted(name for name in vars(windlass) if not name.startswith("_")), windlass.__all__)

    def test_a_grant_has_one_scope(self) -> None:
        self.assertRaisesRegex(ValueError, "either", Grant, SECRET, anywhere=True, in_namespace_from="home")


class Passes(unittest.TestCase):
    def test_a_refusal_gives_its_reason_and_no_retry(self) -> None:
        refused = start({"baseURL": ""})
        self.assertRaises(Refusal, refused.desire)
        report = refused.status(Error("the host's copy"), [])
        self.assertEqual(report._conditions, {"Ready": (False, "NoAddress", "spec.baseURL is empty")})
        self.assertEqual(report.next, "when-changed")

    def test_a_controller_that_does_not_own_the_status_reports_none(self) -> None:
        class Guest(Sites):
            crds = ()  # type: ignore[assignment]

        visit = Pass(Guest, Mock(), {"metadata": {"name": "a"}, "spec": {"baseURL": "x"}}, {})
        for error in (None, Error("no")):
            self.assertEqual(visit.status(error, []), windlass.Report())

    def test_any_exception_is_reported_with_its_place(self) -> None:
        slipped = start({"baseURL": "x"})
        self.assertRaisesRegex(Error, r"^IndexError: .* \(module .*test_sdk, line \d+\)$", slipped.desire)
        self.assertIsNone(slipped.status(None, []).next)

    def test_a_status_with_only_the_hosts_fields_is_none_and_a_spec_must_fit(self) -> None:
        plan = start({"baseURL": "x", "ports": [{"number": 80}]}, status={"conditions": []}).desire()
        self.assertEqual(plan._children[0].object["metadata"], {"name": "port-80"})
        self.assertRaisesRegex(Error, "^Site ns/a: cannot be decoded: spec.baseURL", start, {"baseURL": 3})

    def test_a_stored_status_that_does_not_fit_fails_the_pass(self) -> None:
        statuses: list[Json] = [{"phase": "Sideways"}, {"id": "r1", "conditions": []}]
        for status in statuses:
            with self.assertRaisesRegex(Error, "cannot be decoded: status.phase"):
                start({"baseURL": "x"}, status=status)

    def test_a_typed_child_gets_its_kind(self) -> None:
        plan = Plan()
        plan.create("copy", Site(Metadata("b"), SiteSpec("x", None)))
        spec = {"baseURL": "x", "size": "small", "ports": []}
        self.assertEqual(plan._children[0].object, Site.KIND("b", spec=spec))

    def test_a_misspelt_option_is_not_lost(self) -> None:
        mistakes: list[Json] = [{"life_time": "forever"}, {"after": "key"}, {"adopt": "no"}]
        for options in mistakes:
            self.assertRaises(TypeError, Plan().apply, "a", SECRET("a"), **options)
