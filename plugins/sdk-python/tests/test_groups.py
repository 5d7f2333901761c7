"""Groups, conditions that are made from outcomes, and options that are declared once."""

import unittest
from dataclasses import dataclass
from unittest.mock import Mock

from windlass import Context, Controller, Error, Grant, Json, Kind, Object, Outcome, Outcomes, Plan, Refusal, Report
from windlass._child import Child
from windlass._pass import Pass

CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")


@dataclass
class Service(Object):
    KIND = Kind("v1", "Service", "services")


class Copies(Controller[Service, None]):
    """Copies the ConfigMaps `a` and `b`, each in a group, and has more children that come after `a`."""

    writes = (Grant(CONFIG_MAP, adopt=True, take_fields_from=["old"]),)
    take_fields_from = ("manager",)
    failure_reason = "CopyFailed"

    def child_labels(self, service: Service) -> dict[str, str]:
        return {"app": service.metadata.name, "role": "copy"}

    def desire(self, service: Service, cx: Context[None]) -> Plan:
        plan = Plan()
        for name in ("a", "b"):
            with plan.group(name):
                plan.apply("first", CONFIG_MAP(f"{name}-first"))
                if cx.get(CONFIG_MAP, name) is None:
                    raise Refusal("NoSource", f"no {name}")
                plan.apply("copy", CONFIG_MAP(f"{name}-copy"), after=["first"])
        with plan.group("users"):
            plan.apply("index", CONFIG_MAP("index", metadata={"labels": {"role": "index"}}), after=["a"])
            plan.apply("reader", CONFIG_MAP("reader"), requires=["a/copy"])
            plan.apply("last", CONFIG_MAP("last"), after=["index"])
        with plan.group("others"):
            plan.patch("note", CONFIG_MAP("theirs"), after=["a"])
        return plan


class ReportedCopies(Copies):
    def status(self, service: Service, cx: Context[None], outcomes: Outcomes) -> Report:
        report = Report()
        for group in ("a", "b", "users", "others"):
            report.condition_from(group, outcomes.group(group), True, "Copied", "done").with_event()
        return report


def run(
    sources: dict[str, Json | Error], controller: type[Copies] = ReportedCopies, stored: list[Json] | None = None
) -> tuple[dict[str, Child], Report]:
    def get(_: object, name: str) -> Json | None:
        source = sources.get(name)
        if isinstance(source, Error):
            raise source
        return source

    def outcome(child: Child) -> Outcome:
        state = "kept" if child.mode == "keep" else "unchanged"
        name = child.object["metadata"]["name"]
        return Outcome(key=child.key, kind="ConfigMap", name=name, state=state, _read=lambda _: {})

    running = Pass(controller, Mock(get=get), {"metadata": {"name": "web"}, "status": {"conditions": stored}}, {})
    children = running.desire()._children
    return {child.key: child for child in children}, running.status(None, [outcome(child) for child in children])


def reasons(report: Report) -> list[str]:
    return [condition[1] for condition in report._conditions.values() if condition]


class Groups(unittest.TestCase):
    def test_an_error_stays_in_its_group(self) -> None:
        children, report = run({"a": {}})
        self.assertEqual([key for key in children if key[0] in "ab"], ["a/first", "a/copy", "b/first"])
        self.assertEqual(children["a/copy"].options["after"], ["a/first"])
        self.assertEqual(children["users/index"].options["after"], ["a/copy", "a/first"])
        self.assertEqual((reasons(report), report.next), (["Copied", "NoSource", "Copied", "Copied"], None))

    def test_what_comes_after_a_failed_group_is_left_alone_and_says_why(self) -> None:
        children, report = run({"b": {}})
        kept = [key for key, child in children.items() if child.mode == "keep"]
        self.assertEqual(kept, ["users/index", "users/reader", "users/last"])
        self.assertNotIn("others/note", children)
        self.assertEqual(reasons(report), ["NoSource", "Copied", "CopyFailed", "NoSource"])
        self.assertIn("ConfigMap index: it waits for a group that failed: no a", str(report._conditions["users"]))

    def test_a_failure_is_retried(self) -> None:
        _, report = run({"a": {}, "b": Error("down", "unavailable")})
        self.assertEqual((report._conditions["b"], report.next), ((False, "CopyFailed", "down"), "retry"))

    def test_a_groups_error_becomes_an_event_if_the_report_is_empty(self) -> None:
        self.assertEqual(run({"a": {}}, Copies)[1]._events, [("warning", "NoSource", "Reconcile", "no b")])
        self.assertEqual(run({"a": {}, "b": {}}, Copies)[1]._events, [])

    def test_only_a_changed_condition_gives_an_event(self) -> None:
        stored = [{"type": type, "status": "True", "reason": "Copied"} for type in ("a", "b", "users")]
        _, report = run({"a": {}}, stored=stored)
        self.assertEqual([event[:2] for event in report._events], [("warning", "NoSource"), ("normal", "Copied")])

    def test_declared_options_go_on_children_but_not_on_patches(self) -> None:
        children, _ = run({"a": {}, "b": {}})
        index, note = children["users/index"], children["others/note"]
        self.assertEqual(index.object["metadata"]["labels"], {"app": "web", "role": "index"})
        self.assertEqual((index.options["adopt"], index.options["take_fields_from"]), (True, ["manager", "old"]))
        self.assertEqual((note.object["metadata"], set(note.options)), ({"name": "theirs"}, {"after", "requires"}))
