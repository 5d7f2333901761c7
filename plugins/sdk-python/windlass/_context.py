"""Everything that a pass or a hook can ask of the host."""

import builtins
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Any, Generic, Literal, Protocol, TypeVar, overload

from ._codec import Json, dumps
from ._error import Error
from ._journal import Journal
from ._kinds import Kind, Object, kind_of
from ._outside import Outside

ALL_NAMESPACES = "*"

Level = Literal["debug", "info", "warn", "error"]
S = TypeVar("S")
K = TypeVar("K", bound=Object)
T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """An HTTP request. `json`, if given, is the body. By default only GET, HEAD and OPTIONS have no side effects."""

    method: str
    url: str
    _: KW_ONLY
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    json: object = None
    timeout: timedelta | None = None
    side_effect_free: bool | None = None
    client_certificate: tuple[str, str] | None = field(default=None, repr=False)
    """The certificate chain and its private key, in PEM."""

    def _content(self) -> tuple[Mapping[str, str], bytes]:
        """The headers and body that are sent."""
        if self.json is None:
            return self.headers, self.body
        has_type = any(name.lower() == "content-type" for name in self.headers)
        headers = self.headers if has_type else {**self.headers, "content-type": "application/json"}
        return headers, dumps(self.json).encode()


@dataclass(frozen=True, kw_only=True)
class Response:
    """An HTTP response of any status. Redirects are returned, not followed."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError as error:
            raise Error(f"the response with status {self.status} is not JSON", "invalid") from error

    def success(self) -> "Response":
        """The response if its status is 2xx. Otherwise this raises an error that names the status and not the body."""
        if 200 <= self.status < 300:
            return self
        causes = {401: "forbidden", 403: "forbidden", 408: "unavailable", 409: "conflict", 429: "unavailable"}
        cause = causes.get(self.status, "unavailable" if self.status >= 500 else "invalid")
        raise Error(f"the service answered with HTTP {self.status}", cause)

    def found(self) -> "Response | None":
        """As `success`, with `None` for a 404."""
        return None if self.status == 404 else self.success()


@dataclass(frozen=True)
class Query:
    kind: Kind
    namespace: str | None
    labels: str | None
    metadata_only: bool
    live: bool
    select: Sequence[str] | None = None


class Host(Protocol):
    """The real host, or a stand-in in a unit test."""

    def get(self, query: Query, name: str) -> Json | None: ...
    def find(self, query: Query) -> list[Json]: ...
    def child(self, key: str) -> Json | None: ...
    def children(self) -> dict[str, Json]: ...
    def send(self, request: Request) -> Response: ...
    def journal(self) -> Journal: ...
    def token(self, account: str, audience: str) -> str: ...
    def login(self, key: str) -> str | None: ...
    def keep_login(self, key: str, value: str, lifetime: timedelta) -> None: ...
    def forget_login(self, key: str) -> None: ...
    def log(self, level: Level, message: str, fields: list[tuple[str, str]]) -> None: ...


class Context(Generic[S]):
    """The settings, the cluster and the world outside, for one pass or one call of a hook.

    Reading subscribes: when anything that was asked for is created, changed or deleted, the parent gets another pass.
    A read that cannot be answered raises `Error`, and never looks like an empty result. Ask with a subclass of `Object`
    for typed objects, and with a `Kind` for plain JSON. With `select`, JSON pointers such as `/status/readyReplicas`,
    only those fields are read, and a change to any other brings no pass.

    For a hook, the object under review takes the parent's place, and `live=True` asks the API server, since a cache can
    lack a change of a moment ago. A pass ignores `live`, because such a change brings another pass.
    """

    def __init__(self, host: Host, settings: S) -> None:
        self._host = host
        self.settings = settings

    @overload
    def get(self, kind: type[K], name: str, *, namespace: str | None = None, live: bool = False) -> K | None: ...
    @overload
    def get(
        self,
        kind: Kind,
        name: str,
        *,
        namespace: str | None = None,
        metadata_only: bool = False,
        live: bool = False,
        select: Sequence[str] | None = None,
    ) -> Json | None: ...
    def get(
        self,
        kind: Kind | type[Object],
        name: str,
        *,
        namespace: str | None = None,
        metadata_only: bool = False,
        live: bool = False,
        select: Sequence[str] | None = None,
    ) -> Any:
        """The named object, or `None` if it does not exist."""
        found = self._host.get(Query(kind_of(kind), namespace, None, metadata_only, live, select), name)
        return found if found is None or isinstance(kind, Kind) else kind.from_json(found)

    @overload
    def list(
        self, kind: type[K], *, namespace: str | None = None, labels: str | None = None, live: bool = False
    ) -> builtins.list[K]: ...
    @overload
    def list(
        self,
        kind: Kind,
        *,
        namespace: str | None = None,
        labels: str | None = None,
        metadata_only: bool = False,
        live: bool = False,
        select: Sequence[str] | None = None,
    ) -> builtins.list[Json]: ...
    def list(
        self,
        kind: Kind | type[Object],
        *,
        namespace: str | None = None,
        labels: str | None = None,
        metadata_only: bool = False,
        live: bool = False,
        select: Sequence[str] | None = None,
    ) -> Any:
        """The objects that match a label selector, sorted. `namespace` may be `ALL_NAMESPACES`."""
        found = self._host.find(Query(kind_of(kind), namespace, labels, metadata_only, live, select))
        return found if isinstance(kind, Kind) else [kind.from_json(each) for each in found]

    def child(self, key: str) -> Json | None:
        """This parent's existing child with this key. Its kind need not be declared as read."""
        return self._host.child(key)

    def children(self) -> dict[str, Json]:
        """This parent's existing children, by key."""
        return self._host.children()

    def send(self, request: Request) -> Response:
        """Any status is a response, not an error. Unlike a read, a request does not subscribe."""
        return self._host.send(request)

    def outside(
        self,
        key: str,
        create: Callable[[str], str],
        *,
        idempotent_for: timedelta = timedelta(),
        search: Callable[[str], str | None] | None = None,
        grace: timedelta = timedelta(seconds=30),
    ) -> Outside:
        """A resource outside the cluster, kept in the parent's journal under `key`.

        `create` is given a token that is the same in every attempt, sends the request, and returns the id. If its
        answer is lost, it is sent again within `idempotent_for`, or `search` finds the id by the token. With neither,
        the parent says `CreateUnconfirmed`. For `grace` after a create, "not found" means wait.
        """
        return Outside(self.journal, key, create, search, idempotent_for, grace)

    @property
    def journal(self) -> Journal:
        """The journal itself, for what `outside` does not cover."""
        return self._host.journal()

    def token(self, service_account: str, audience: str) -> str:
        """A 10-minute token of a ServiceAccount in the parent's namespace, for one of `token_audiences`."""
        return self._host.token(service_account, audience)

    def with_login(self, key: str, log_in: Callable[[], tuple[str, timedelta]], work: Callable[[str], T]) -> T:
        """Calls `work` with a session, such as a bearer token.

        `log_in` gives one with its lifetime, and is called only if the host's memory has none under `key`. If `work`
        raises an `Error` with the cause `forbidden` on a remembered session, that is forgotten and `work` is called
        once more with a new one. Parents in one namespace share their sessions, so the key should name the server and
        the identity.
        """
        if (session := self._host.login(key)) is not None:
            try:
                return work(session)
            except Error as error:
                if error.cause != "forbidden":
                    raise
            self._host.forget_login(key)
        session, lifetime = log_in()
        # A session must not expire between being recalled and being used.
        self._host.keep_login(key, session, lifetime * 0.9)
        return work(session)

    def log(self, level: Level, message: str, /, **fields: object) -> None:
        """The host adds the controller and the parent."""
        self._host.log(level, message, [(name, str(value)) for name, value in fields.items()])
