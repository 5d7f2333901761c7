"""Hooks and conversions, run natively."""

import unittest
from dataclasses import dataclass
from typing import Any
from unittest.mock import Mock

from windlass import Context, Controller, Error, Hook, Json, Kind, Object, Plugin, Review, Versions
from windlass._hook import HookType, Verdict, Write

NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)


@dataclass
class PoolSpec:
    zone: str
    replicas: int | None = None


@dataclass
class Pool(Object):
    KIND = Kind("example.com/v2", "Pool", "pools")
    spec: PoolSpec


@dataclass
class OldSpec:
    zone: str
    size: int | None = None


@dataclass
class OldPool(Object):
    KIND = Kind("example.com/v1", "Pool", "pools")
    spec: OldSpec


def versions() -> Versions[Pool]:
    return Versions(Pool).version(
        OldPool,
        to_stored=lambda old: Pool(old.metadata, PoolSpec(old.spec.zone, old.spec.size)),
        from_stored=lambda new: OldPool(new.metadata, OldSpec(new.spec.zone, new.spec.replicas)),
    )


@dataclass
class Settings:
    most: int = 10


class PoolHook(Hook[Pool, Settings]):
    operations = ("create", "update", "delete")
    reads = (NAMESPACE,)

    def mutate(self, pool: Pool, review: Review[Pool], cx: Context[Settings]) -> None:
        if pool.spec.replicas is None:
            pool.spec.replicas = 1

    def validate(self, pool: Pool, review: Review[Pool], cx: Context[Settings]) -> None:
        if (pool.spec.replicas or 0) > cx.settings.most:
            review.refuse("spec.replicas", "too many")
        if review.old and review.old.spec.zone != pool.spec.zone:
            review.refuse("spec.zone", f"{review.user} cannot change it")
        if cx.get(NAMESPACE, "ns", live=True) is None:
            review.warn("no namespace")


PLUGIN = Plugin("pools", "1", hooks=[PoolHook], crds=[versions()])


def call(hook_type: HookType, spec: Json, host: Mock | None = None, **more: Any) -> Verdict:
    write = Write(operation="update", object={"metadata": {"generateName": "a-"}, "spec": spec}, user="ann", **more)
    return PLUGIN._hooks[hook_type, "pool"].call(hook_type, host or Mock(), write, {})


class Admission(unittest.TestCase):
    def test_a_mutator_reports_its_change_and_leaves_what_does_not_fit(self) -> None:
        before, after = call("mutate", {"zone": "a"}).change or ({}, {})
        self.assertEqual((before["spec"], after["spec"]), ({"zone": "a"}, {"zone": "a", "replicas": 1}))
        self.assertEqual(call("mutate", {"zone": "a", "replicas": 2}), Verdict())
        self.assertEqual(call("mutate", {"zone": 1}), Verdict())

    def test_a_validator_gives_every_reason_and_may_read_live(self) -> None:
        host = Mock(**{"get.return_value": None})
        verdict = call("validate", {"zone": "b", "replicas": 11}, host, old_object={"spec": {"zone": "a"}})
        self.assertEqual(verdict.refusals, [("spec.replicas", "too many"), ("spec.zone", "ann cannot change it")])
        self.assertEqual(verdict.warnings, ["no namespace"])
        self.assertTrue(host.get.call_args.args[0].live)

    def test_a_validator_refuses_what_does_not_fit(self) -> None:
        with self.assertRaisesRegex(Error, r"spec\.zone: expected a value of type string") as caught:
            call("validate", {"zone": 1})
        self.assertEqual(caught.exception.cause, "invalid")

    def test_a_refusal_stands_after_a_failure(self) -> None:
        host = Mock(**{"get.side_effect": Error("down", "unavailable")})
        self.assertEqual(len(call("validate", {"zone": "a", "replicas": 11}, host).refusals), 1)
        with self.assertRaisesRegex(Error, "down"):
            call("validate", {"zone": "a"}, host)

    def test_a_returned_value_is_a_mistake(self) -> None:
        class Returns(Hook[Json, None]):
            kind = NAMESPACE

            def validate(self, obj: Json, review: Review[Json], cx: Context[None]) -> Any:
                return False

        declared = Plugin("p", "1", hooks=[Returns])._hooks["validate", "namespace"]
        with self.assertRaisesRegex(Error, "must return nothing"):
            declared.call("validate", Mock(), Write(operation="create", object={}), {})


class Conversion(unittest.TestCase):
    def test_both_directions_keep_the_labels(self) -> None:
        metadata = {"name": "a", "labels": {"a": "b"}}
        old = {"apiVersion": "example.com/v1", "kind": "Pool", "metadata": metadata, "spec": {"zone": "a", "size": 3}}
        new = PLUGIN._convert(old, "example.com/v2")
        self.assertEqual(new["spec"], {"zone": "a", "replicas": 3})
        back = PLUGIN._convert(new, "example.com/v1")
        self.assertEqual((back["spec"], back["metadata"]["labels"]), (old["spec"], {"a": "b"}))
        with self.assertRaisesRegex(Error, "no conversion of Pool"):
            PLUGIN._convert(old, "example.com/v3")

    def test_an_object_needs_no_name_and_free_form_data_keeps_its_nulls(self) -> None:
        spec = {"zone": "a", "size": 3}
        old = {"apiVersion": "example.com/v1", "kind": "Pool", "metadata": {"generateName": "a-"}, "spec": spec}
        self.assertEqual(PLUGIN._convert(old, "example.com/v2")["spec"]["replicas"], 3)

        @dataclass
        class FreePool(Object):
            KIND = Pool.KIND
            spec: Json

        kinds = Versions(FreePool).version(
            OldPool, to_stored=lambda old: FreePool(old.metadata, {"resources": None}), from_stored=Mock()
        )
        plugin = Plugin("p", "1", crds=[kinds])
        self.assertEqual(plugin._convert(old, "example.com/v2")["spec"], {"resources": None})

    def test_versions_must_fit_together(self) -> None:
        class Other(OldPool):
            KIND = Kind("example.org/v1", "Pool", "pools")

        with self.assertRaisesRegex(ValueError, "needs the group"):
            Versions(Pool).version(Other, to_stored=Mock(), from_stored=Mock())
        with self.assertRaisesRegex(ValueError, "two types"):
            versions().version(OldPool, to_stored=Mock(), from_stored=Mock())


class Manifest(unittest.TestCase):
    def test_it_has_one_crd_and_an_entry_for_each_method(self) -> None:
        [crd] = PLUGIN.manifest["crds"]
        self.assertEqual([(it["name"], it["storage"]) for it in crd["spec"]["versions"]], [("v2", True), ("v1", False)])
        self.assertEqual(PLUGIN.manifest["conversions"], ["pools.example.com"])
        hooks = [(hook["type"], hook["name"], hook["operations"]) for hook in PLUGIN.manifest["hooks"]]
        self.assertEqual(
            hooks, [("mutate", "pool", ["CREATE", "UPDATE"]), ("validate", "pool", ["CREATE", "UPDATE", "DELETE"])]
        )
        self.assertIn("most", PLUGIN.manifest["settingsSchema"]["properties"])

    def test_a_controller_ships_versions_and_new_fields_are_left_out_unless_set(self) -> None:
        class Plain(Controller[Pool, None]):
            crds = (Pool,)

        class Versioned(Controller[Pool, None]):
            crds = (versions(),)

        self.assertFalse({"hooks", "conversions"} & Plugin("p", "1", [Plain]).manifest.keys())
        manifest = Plugin("p", "1", [Versioned], crds=[Pool]).manifest
        self.assertTrue(manifest["controllers"][0]["ownsStatus"])
        self.assertEqual([len(crd["spec"]["versions"]) for crd in manifest["crds"]], [2])

    def test_mistakes_fail_the_build(self) -> None:
        class Idle(Hook[Pool, None]):
            pass

        class Unnamed(Hook[Json, None]):
            pass

        mistakes: dict[str, list[Any]] = {"does nothing": [Idle], "`kind` set": [Unnamed], "same name": [PoolHook] * 2}
        for words, hooks in mistakes.items():
            with self.assertRaisesRegex((TypeError, ValueError), words):
                Plugin("p", "1", hooks=hooks)
