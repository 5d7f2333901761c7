"""A test plugin that uses every part of the interface from Python.

Each Python plugin costs a compilation of CPython, so this one also carries the controller that `windlass new` writes:
the test renames that project's `plugin.py` to `template.py`.
"""

import random
import time
from dataclasses import dataclass
from datetime import timedelta

import template
from windlass import (
    Context,
    Controller,
    Error,
    Grant,
    Hook,
    Json,
    Kind,
    Object,
    Outcomes,
    Outside,
    Plan,
    Plugin,
    Report,
    Request,
    Review,
    Versions,
)

CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
SECRET = Kind("v1", "Secret", "secrets")
POD = Kind("v1", "Pod", "pods")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")


@dataclass
class TourSpec:
    url: str
    slip: bool = False


@dataclass
class Tour(Object):
    KIND = Kind("python.test.windlass.dev/v1", "Tour", "tours")
    spec: TourSpec
    status: Json | None


class Tours(Controller[Tour, None]):
    name = "tour"
    crds = (Tour,)
    reads = (CONFIG_MAP,)
    writes = (CONFIG_MAP,)

    def __init__(self) -> None:
        self.seen: Json = {}

    def desire(self, tour: Tour, cx: Context[None]) -> Plan:
        if tour.spec.slip:
            raise KeyError("slipped")
        name = tour.metadata.name
        cx.log("info", "touring", stop=1)
        print("printed by", name)
        try:
            cx.get(SECRET, "undeclared")
        except Error as error:
            self.seen["undeclared"] = error.cause
        listed = cx.list(CONFIG_MAP, labels="toured", metadata_only=True)
        self.seen["listed"] = [each["metadata"]["name"] for each in listed]
        self.seen["missing"] = cx.get(CONFIG_MAP, "missing") is None
        request = Request("PUT", tour.spec.url, headers={"x-tour": name}, json={"é": 1}, timeout=timedelta(seconds=20))
        self.seen["answer"] = cx.send(request).json()

        plan = Plan()
        plan.create("once", CONFIG_MAP(f"{name}-once", data={"random": str(random.random()), "time": str(time.time())}))
        plan.apply("kept", CONFIG_MAP(f"{name}-kept"), lifetime="forever", after=["once"])
        plan.apply("bad", CONFIG_MAP(f"{name}-bad", data={"bad key": ""}))
        plan.apply("waiting", CONFIG_MAP(f"{name}-waiting"), requires=["bad"])
        return plan

    def status(self, tour: Tour, cx: Context[None], outcomes: Outcomes) -> Report:
        report = super().status(tour, cx, outcomes).condition("Lost", None, "NoMap", "nobody knows")
        report.body = self.seen | {
            "children": list(cx.children()),
            "live": [child.key for child in outcomes.children if child.object() and cx.child(child.key)],
            "failed": {child.key: child.error.cause for child in outcomes.children if child.error},
            "blocked": [child.key for child in outcomes.children if child.state == "blocked"],
        }
        report.next = timedelta(hours=1)
        return report.event("normal", "Toured", "Tour", "all stops were seen")

    def finalize(self, tour: Tour, cx: Context[None]) -> Report | None:
        if cx.send(Request("DELETE", tour.spec.url)).status == 204:
            return None
        return Report(next=timedelta(milliseconds=200)).condition("Ready", False, "Leaving", "the guide is busy")


@dataclass
class OldTicketSpec:
    name: str
    seats: int | None


@dataclass
class OldTicket(Object):
    KIND = Kind("python.test.windlass.dev/v1", "Ticket", "tickets")
    spec: OldTicketSpec


@dataclass
class TicketSpec:
    holder: str
    seats: int | None


@dataclass
class Ticket(Object):
    KIND = Kind("python.test.windlass.dev/v2", "Ticket", "tickets")
    spec: TicketSpec


class Tickets(Hook[Ticket, None]):
    reads = (Tour,)

    def mutate(self, ticket: Ticket, review: Review[Ticket], cx: Context[None]) -> None:
        ticket.spec.seats = ticket.spec.seats or 1

    def validate(self, ticket: Ticket, review: Review[Ticket], cx: Context[None]) -> None:
        if (ticket.spec.seats or 0) > 4:
            review.refuse("spec.seats", "too many")
        if cx.get(Tour, "a", live=True) is None:
            review.warn(f"{review.operation} by {review.user}, and the tour is missing")


@dataclass
class Booking(Object):
    KIND = CONFIG_MAP
    data: dict[str, str]


class Bookings(Controller[Booking, None]):
    """The journal, credentials and steps."""

    name = "booking"
    annotation = "python.test.windlass.dev/booking"
    token_audiences = ("guide",)
    writes = (SECRET,)
    patches = (Grant(DEPLOYMENT, subresource="scale"), Grant(DEPLOYMENT, subresource="status"))
    evicts = (POD,)

    def seat(self, booking: Booking, cx: Context[None]) -> Outside:
        def post(token: str, session: str) -> str:
            request = Request("POST", booking.data["url"], headers={"x-tour": session}, json=token)
            return str(cx.send(request).success().json()[2])

        def log_in() -> tuple[str, timedelta]:
            return cx.token("default", "guide"), timedelta(minutes=5)

        return cx.outside("seat", lambda token: cx.with_login("guide", log_in, lambda session: post(token, session)))

    def desire(self, booking: Booking, cx: Context[None]) -> Plan:
        plan = Plan()
        plan.create("ticket", SECRET("ticket"), once=self.seat(booking, cx).id())
        plan.scale("scale", DEPLOYMENT("bus"), 0, restore=True)
        plan.patch_status("status", DEPLOYMENT("bus", status={"collisionCount": 7}), after=["scale"])
        plan.evict("evict", POD("gone", metadata={"uid": "gone"}))
        return plan

    def finalize(self, booking: Booking, cx: Context[None]) -> None:
        self.seat(booking, cx).delete(lambda seat: cx.send(Request("DELETE", booking.data["url"])).status == 204)


@dataclass
class TimetableSpec:
    shuttle: Json
    pointers: list[str]


@dataclass
class Timetable(Object):
    KIND = Kind("python.test.windlass.dev/v1", "Timetable", "timetables")
    spec: TimetableSpec
    status: Json | None


class Timetables(Controller[Timetable, None]):
    """Selected fields, of what is read and of a child."""

    name = "timetable"
    crds = (Timetable,)
    reads = (DEPLOYMENT,)
    writes = (DEPLOYMENT,)

    def desire(self, timetable: Timetable, cx: Context[None]) -> Plan:
        plan = Plan()
        plan.apply("shuttle", DEPLOYMENT("shuttle", spec=timetable.spec.shuttle))
        return plan

    def status(self, timetable: Timetable, cx: Context[None], outcomes: Outcomes) -> Report:
        report = super().status(timetable, cx, outcomes)
        (shuttle,) = outcomes.children
        fields = {pointer: shuttle.field(pointer) for pointer in timetable.spec.pointers}
        report.body = {
            "got": cx.get(DEPLOYMENT, "tram", select=["/status/replicas"]),
            "listed": cx.list(DEPLOYMENT, labels="line", select=["/status/readyReplicas"]),
            "fields": {pointer: value for pointer, value in fields.items() if value is not None},
        }
        report.next = timedelta(hours=1)
        return report


tickets = Versions(Ticket).version(
    OldTicket,
    to_stored=lambda old: Ticket(old.metadata, TicketSpec(old.spec.name, old.spec.seats)),
    from_stored=lambda new: OldTicket(new.metadata, OldTicketSpec(new.spec.holder, new.spec.seats)),
)
plugin = Plugin("handbook", "0.1.0", [template.Pages, Tours, Bookings, Timetables], hooks=[Tickets], crds=[tickets])
