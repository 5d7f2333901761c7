"""A plugin with each of the exports, which `freeze.py` builds once for each release.

It carries the interpreter and the bindings of its day. The tests run every release's, so add to it and leave what is
there.
"""

from dataclasses import dataclass

from windlass import (
    Context,
    Controller,
    Hook,
    Kind,
    NoParent,
    Object,
    Outcomes,
    Plan,
    Plugin,
    Report,
    Review,
    Versions,
)

CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")


@dataclass
class OldSketchSpec:
    motif: str


@dataclass
class OldSketch(Object):
    KIND = Kind("frozen.windlass.dev/v1alpha1", "Sketch", "sketches")
    spec: OldSketchSpec


@dataclass
class SketchSpec:
    subject: str


@dataclass
class Sketch(Object):
    KIND = Kind("frozen.windlass.dev/v1", "Sketch", "sketches")
    spec: SketchSpec


class Sketches(Controller[Sketch, None]):
    name = "artist"
    owns_status = True
    reads = (CONFIG_MAP,)
    writes = (CONFIG_MAP,)

    def desire(self, sketch: Sketch, cx: Context[None]) -> Plan:
        palette = cx.get(CONFIG_MAP, "palette", select=["/data/colour"])
        plan = Plan()
        plan.apply(
            "sheet", CONFIG_MAP("sheet", data={sketch.spec.subject: palette["data"]["colour"] if palette else ""})
        )
        return plan

    def status(self, sketch: Sketch, cx: Context[None], outcomes: Outcomes) -> Report:
        drawn = outcomes.children[0].field(f"/data/{sketch.spec.subject}")
        return Report().condition("Ready", bool(drawn), "Drawn", f"{sketch.spec.subject} in {drawn}")

    def finalize(self, sketch: Sketch, cx: Context[None]) -> Report | None:
        if cx.get(CONFIG_MAP, "palette") is None:
            return None
        return Report().condition("Ready", False, "StillWet", "the palette is in use")


class Door(Controller[NoParent, None]):
    name = "door"
    reads = (CONFIG_MAP,)
    writes = (CONFIG_MAP,)

    def desire(self, parent: NoParent, cx: Context[None]) -> Plan:
        plan = Plan()
        if cx.get(CONFIG_MAP, "palette", namespace="studio"):
            plan.apply("sign", CONFIG_MAP("open", metadata={"namespace": "studio"}))
        return plan


class Critic(Hook[Sketch, None]):
    def mutate(self, sketch: Sketch, review: Review[Sketch], cx: Context[None]) -> None:
        sketch.spec.subject = sketch.spec.subject.lower()

    def validate(self, sketch: Sketch, review: Review[Sketch], cx: Context[None]) -> None:
        if sketch.spec.subject == "nothing":
            review.refuse("spec.subject", "draw something")


sketches = Versions(Sketch).version(
    OldSketch,
    to_stored=lambda old: Sketch(old.metadata, SketchSpec(old.spec.motif)),
    from_stored=lambda new: OldSketch(new.metadata, OldSketchSpec(new.spec.subject)),
)
plugin = Plugin("sketch", "1", [Sketches, Door], hooks=[Critic], crds=[sketches])
