"""What componentize-py builds: the author's `plugin` behind the exports. Only this module sees generated bindings."""

import json
import os
import random
from collections.abc import Callable
from datetime import timedelta
from typing import ParamSpec, TypeVar

from componentize_py_types import Err
from plugin import plugin
from windlass import ALL_NAMESPACES, Error, JournalEntry, Json, Outcome, Plan, Refusal, Report, Request, Response
from windlass._child import Child
from windlass._codec import dumps
from windlass._context import Level, Query
from windlass._error import as_error
from windlass._hook import HookType, Operation, Verdict, Write
from windlass._pass import Pass
from wit_world.imports import admission, cluster, credentials, http, journal, logging, pass_, planning, reporting, types

A = ParamSpec("A")
T = TypeVar("T")

_CAUSES: dict[str, types.Cause] = {
    "not-installed": types.Cause_NotInstalled(),
    "forbidden": types.Cause_Forbidden(),
    "not-declared": types.Cause_NotDeclared(),
    "unavailable": types.Cause_Unavailable(),
    "conflict": types.Cause_Conflict(),
    "invalid": types.Cause_Invalid(),
    "timed-out": types.Cause_TimedOut(),
    "too-large": types.Cause_TooLarge(),
}
_TRUTHS = {True: reporting.Truth.TRUE, False: reporting.Truth.FALSE, None: reporting.Truth.UNKNOWN}
_OPERATIONS: dict[admission.Operation, Operation] = {
    admission.Operation.CREATE: "create",
    admission.Operation.UPDATE: "update",
    admission.Operation.DELETE: "delete",
}


def _error(error: types.Error) -> Error:
    if error.cause == types.Cause_Other("in-doubt"):
        return Refusal("CreateUnconfirmed", error.message)
    if isinstance(error.cause, types.Cause_Other):
        return Error(error.message, error.cause.value)
    return Error(error.message, next(name for name, cause in _CAUSES.items() if cause == error.cause))


def _ask(function: Callable[A, T], *args: A.args, **kwargs: A.kwargs) -> T:
    """Calls the host, and raises its error as ours."""
    try:
        return function(*args, **kwargs)
    except Err as failure:
        error = _error(failure.value)
    raise error


def _answer(work: Callable[[], T]) -> T:
    """Runs an export, and hands our error to the host."""
    try:
        with as_error():
            return work()
    except Error as error:
        failure = types.Error(_CAUSES.get(error.cause, types.Cause_Other(error.cause)), _text(error.message))
    raise Err(failure)


def _text(message: str) -> str:
    """Text with a lone surrogate cannot cross the interface."""
    return str(message).encode(errors="replace").decode()


def _object(text: str | None) -> Json | None:
    return None if text is None else dict(json.loads(text))


def _milliseconds(delay: timedelta) -> int:
    return max(0, delay // timedelta(milliseconds=1))


def _query(query: Query) -> cluster.Query:
    handle = cluster.Query(query.kind.api_version, query.kind.kind)
    if query.namespace == ALL_NAMESPACES:
        handle.in_all_namespaces()
    elif query.namespace is not None:
        handle.in_namespace(query.namespace)
    if query.labels is not None:
        handle.with_labels(query.labels)
    if query.metadata_only:
        handle.metadata_only()
    if query.select is not None:
        handle.select(list(query.select))
    if query.live:
        handle.live()
    return handle


class _Journal:
    def recall(self, key: str) -> JournalEntry | None:
        if (entry := _ask(journal.recall, key)) is None:
            return None
        age, idle = timedelta(milliseconds=entry.age), timedelta(milliseconds=entry.idle)
        return JournalEntry(token=entry.token, id=entry.id, age=age, idle=idle)

    def keys(self) -> list[str]:
        return _ask(journal.keys)

    def begin(self, key: str) -> str:
        return _ask(journal.begin, key)

    def renew(self, key: str) -> None:
        _ask(journal.renew, key)

    def settle(self, key: str, id: str) -> None:
        _ask(journal.settle, key, id)

    def cancel(self, key: str) -> None:
        _ask(journal.cancel, key)

    def forget(self, key: str) -> None:
        _ask(journal.forget, key)

    def doubt(self, key: str) -> Exception:
        return _error(journal.doubt(key))


class _Host:
    def journal(self) -> _Journal:
        return _Journal()

    def get(self, query: Query, name: str) -> Json | None:
        return _object(_ask(cluster.get, _query(query), name))

    def find(self, query: Query) -> list[Json]:
        return [json.loads(text) for text in _ask(cluster.list, _query(query))]

    def child(self, key: str) -> Json | None:
        return _object(_ask(cluster.get_child, key))

    def children(self) -> dict[str, Json]:
        return {key: json.loads(text) for key, text in _ask(cluster.list_children)}

    def send(self, request: Request) -> Response:
        handle = http.Request(request.method, request.url)
        headers, body = request._content()
        for name, value in headers.items():
            handle.add_header(name, value)
        handle.set_body(body)
        if request.timeout is not None:
            handle.set_timeout(_milliseconds(request.timeout))
        if request.side_effect_free is not None:
            handle.set_side_effect_free(request.side_effect_free)
        if request.client_certificate is not None:
            handle.set_client_certificate(*request.client_certificate)
        response = _ask(http.send, handle)
        return Response(status=response.status(), headers=response.headers(), body=response.body())

    def token(self, account: str, audience: str) -> str:
        return _ask(credentials.token, account, audience)

    def login(self, key: str) -> str | None:
        return _ask(credentials.login, key)

    def keep_login(self, key: str, value: str, lifetime: timedelta) -> None:
        _ask(credentials.keep_login, key, value, _milliseconds(lifetime))

    def forget_login(self, key: str) -> None:
        _ask(credentials.forget_login, key)

    def log(self, level: Level, message: str, fields: list[tuple[str, str]]) -> None:
        logging.log(logging.Level[level.upper()], message, fields)


def _child(child: Child) -> planning.Child:
    handle, options = planning.Child(child.key, dumps(child.object)), child.options
    if child.mode == "evict":
        handle.evict()
    else:
        handle.set_mode(planning.Mode[child.mode.upper()])
    if "once" in options:
        handle.once(options["once"])
    if "lifetime" in options:
        handle.set_lifetime(planning.Lifetime[options["lifetime"].upper()])
    for add, items in [
        (handle.after, options.get("after", ())),
        (handle.requires, options.get("requires", ())),
        (handle.initial, options.get("initial", ())),
        (handle.take_fields_from, options.get("take_fields_from", ())),
    ]:
        for item in items:
            add(item)
    for switch, is_on in [
        (handle.decline_owner_reference, not options.get("owner_reference", True)),
        (handle.adopt, options.get("adopt")),
        (handle.replace, options.get("replace")),
        (handle.withdraw, options.get("withdraw")),
        (handle.ordered_deletion, options.get("ordered_deletion")),
        (handle.restore, options.get("restore")),
        (handle.write_status, child.subresource == "status"),
        (handle.write_scale, child.subresource == "scale"),
    ]:
        if is_on:
            switch()
    return handle


def _plan(plan: Plan) -> planning.Plan:
    handle = planning.Plan()
    for child in plan._children:
        handle.add(_child(child))
    if plan.prune_nothing:
        handle.prune_nothing()
    for group, _ in plan._groups.errors:
        if group:
            handle.keep_group(group)
    return handle


def _outcome(handle: reporting.Outcome) -> Outcome:
    state = handle.state()
    name = type(state).__name__.removeprefix("State_").lower()
    return Outcome(
        key=handle.key(),
        kind=handle.kind(),
        name=handle.name(),
        state=state.value if isinstance(state, reporting.State_Other) else name,
        _read=lambda pointers: _object(_ask(handle.object) if pointers is None else _ask(handle.select, pointers)),
        error=_error(state.value) if isinstance(state, reporting.State_Failed) else None,
        why_blocked=state.value if isinstance(state, reporting.State_Blocked) else None,
    )


def _report(report: Report) -> reporting.Report:
    handle = reporting.Report()
    if report.body is not None:
        handle.set_body(dumps(report.body))
    for name, condition in report._conditions.items():
        if condition is None:
            handle.remove_condition(name)
        else:
            status, reason, message = condition
            handle.set_condition(name, _TRUTHS[status], reason, str(message))
    for severity, reason, action, note in report._events:
        handle.add_event(reporting.Severity[severity.upper()], reason, action, str(note))
    if isinstance(report.next, timedelta):
        handle.next_after(_milliseconds(report.next))
    elif report.next is not None:
        {"retry": handle.next_retry, "when-changed": handle.next_when_changed}[report.next]()
    return handle


def _verdict(verdict: Verdict) -> admission.Verdict:
    handle = admission.Verdict()
    for field, message in verdict.refusals:
        handle.refuse(_text(field), _text(message))
    for message in verdict.warnings:
        handle.warn(_text(message))
    if verdict.change is not None:
        handle.change(*map(dumps, verdict.change))
    return handle


def _seed() -> None:
    """Every instance starts from the memory that the build left, the generator's state included."""
    random.seed(os.urandom(32))


def _admit(hook_type: HookType, review: admission.Review) -> admission.Verdict:
    _seed()
    write = Write(
        operation=_OPERATIONS[review.operation()],
        object=json.loads(review.object()),
        old_object=_object(review.old_object()),
        user=review.user(),
        groups=review.groups(),
        dry_run=review.dry_run(),
    )
    return _verdict(
        plugin._hooks[hook_type, review.hook()].call(hook_type, _Host(), write, json.loads(review.settings()))
    )


_passes: list[Pass] = []


def _pass(request: pass_.Request) -> Pass:
    """An instance serves one pass, which the first call begins."""
    if not _passes:
        _seed()
        parent, settings = json.loads(request.parent()), json.loads(request.settings())
        _passes.append(Pass(plugin._controllers[request.controller()], _Host(), parent, settings))
    return _passes[0]


class Reconciler:
    def desire(self, request: pass_.Request) -> planning.Plan:
        return _answer(lambda: _plan(_pass(request).desire()))

    def status(self, request: pass_.Request, outcomes: reporting.Outcomes) -> reporting.Report:
        error, children = outcomes.error(), [_outcome(child) for child in outcomes.children()]
        return _answer(lambda: _report(_pass(request).status(_error(error) if error else None, children)))


class Finalizer:
    def finalize(self, request: pass_.Request) -> reporting.Report | None:
        return _answer(lambda: None if (report := _pass(request).finalize()) is None else _report(report))


class Validator:
    def validate(self, review: admission.Review) -> admission.Verdict:
        return _answer(lambda: _admit("validate", review))


class Mutator:
    def mutate(self, review: admission.Review) -> admission.Verdict:
        return _answer(lambda: _admit("mutate", review))


class Converter:
    def convert(self, object: str, api_version: str) -> str:
        return _answer(lambda: dumps(plugin._convert(json.loads(object), api_version), keep_nulls=True))


class Describer:
    def manifest(self) -> str:
        return dumps(plugin.manifest)
