"""Admission hooks: the class that authors subclass, and one call of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args, get_origin

from ._codec import Json, decode, encode
from ._context import Context, Host
from ._controller import Grants
from ._error import Error, as_error
from ._kinds import Kind, Object
from ._pass import decode_parent

K = TypeVar("K")
S = TypeVar("S")

Operation = Literal["create", "update", "delete"]
HookType = Literal["mutate", "validate"]


@dataclass(frozen=True, kw_only=True)
class Write:
    """A write, before it has types."""

    operation: Operation
    object: Json
    old_object: Json | None = None
    user: str = ""
    groups: Sequence[str] = ()
    dry_run: bool = False


@dataclass
class Verdict:
    refusals: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    change: tuple[Json, Json] | None = None
    """The object as the types hold it, before and after."""


class Review(Generic[K]):
    """A write that the API server is about to make. It is admitted unless the hook refuses it."""

    def __init__(self, write: Write, typed: Callable[[Json], K]) -> None:
        self.operation = write.operation
        self.user = write.user
        self.groups = write.groups
        self.dry_run = write.dry_run
        self._old_object = write.old_object
        self._typed = typed
        self._verdict = Verdict()

    @property
    def old(self) -> K | None:
        """For an update: the object as it is stored.

        It is decoded only now, so a hook that does not ask lets an update mend an object that no longer fits the type.
        """
        try:
            return None if self._old_object is None else self._typed(self._old_object)
        except Error as error:
            raise Error(f"the stored object: {error}", error.cause) from error

    def refuse(self, field: str, message: str) -> None:
        """`field` is a path such as `spec.replicas`, or empty. Each call adds a reason."""
        self._verdict.refusals.append((str(field), str(message)))

    def warn(self, message: str) -> None:
        """Shows this to whoever made the request, whether or not the write is admitted."""
        self._verdict.warnings.append(str(message))


class Hook(Generic[K, S]):
    """Sees the writes of a `K`, with settings of the dataclass `S` or `None`. Override `mutate`, `validate` or both.

    `K` is a subclass of `Object`, or `Json` if the class sets `kind`. An `Error` with the cause `invalid` refuses the
    write. After any other exception `ignore_failures` decides.
    """

    name: ClassVar[str | None] = None
    """The default is the kind in lower case."""
    kind: ClassVar[Kind | None] = None
    operations: ClassVar[Sequence[Operation]] = ("create", "update")
    """Only `validate` sees deletions."""
    selector: ClassVar[str | None] = None
    reads: ClassVar[Grants] = ()
    """By default in the namespace of the object under review."""
    ignore_failures: ClassVar[bool] = False
    """Admits a write when the hook fails or cannot be reached."""

    def mutate(self, obj: K, review: Review[K], cx: Context[S], /) -> None:
        """Changes the object in place. Fields that `K` does not know survive.

        An object that does not fit `K` is left as it is, so that the user gets the API server's own message.
        """

    def validate(self, obj: K, review: Review[K], cx: Context[S], /) -> None:
        """Calls `review.refuse` for each mistake. An object that does not fit `K` is refused."""


AnyHook = type[Hook[Any, Any]]


@dataclass(frozen=True)
class Declared:
    """What a subclass of `Hook` says of itself."""

    hook: AnyHook
    kind: Kind
    cls: type[Object] | None
    """None for plain JSON."""
    settings: Any

    @classmethod
    def of(cls, hook: AnyHook) -> "Declared":
        bases = [base for each in hook.__mro__ for base in vars(each).get("__orig_bases__", ())]
        for subject, settings in (get_args(base) for base in bases if get_origin(base) is Hook):
            if subject == Json and hook.kind is not None:
                return cls(hook, hook.kind, None, settings)
            if isinstance(subject, type) and issubclass(subject, Object) and hasattr(subject, "KIND"):
                return cls(hook, subject.KIND, subject, settings)
        raise TypeError(
            f"{hook.__name__} must derive from Hook[K, S], where K is an Object with a KIND, or Json with `kind` set"
        )

    @property
    def name(self) -> str:
        return self.hook.name or self.kind.kind.lower()

    @property
    def types(self) -> list[HookType]:
        both: list[HookType] = ["mutate", "validate"]
        if overridden := [name for name in both if getattr(self.hook, name) is not getattr(Hook, name)]:
            return overridden
        raise TypeError(f"{self.hook.__name__} does nothing; give it a method `mutate` or `validate`")

    def call(self, hook_type: HookType, host: Host, write: Write, settings: Json) -> Verdict:
        context = Context(host, None if self.settings is NoneType else decode(self.settings, settings))
        try:
            subject = self._typed(write.object)
        except Error:
            if hook_type == "mutate":
                return Verdict()
            raise
        before = encode(subject) if hook_type == "mutate" else None
        review = Review(write, self._typed)
        verdict = review._verdict
        try:
            with as_error():
                # A returned object or `False` would otherwise admit the write unchanged, in silence.
                if getattr(self.hook(), hook_type)(subject, review, context) is not None:
                    raise Error(f"`{hook_type}` must return nothing; change the object in place, or call review.refuse")
        except Error:
            # A refusal stands even if the hook fails later, or else `ignore_failures` would admit the write.
            if not verdict.refusals:
                raise
        if before is not None and not verdict.refusals and (after := encode(subject)) != before:
            verdict.change = before, after
        return verdict

    def _typed(self, value: Json) -> Any:
        if self.cls is None:
            return value
        # An object with `generateName` has no name yet.
        return decode_parent(self.cls, {**value, "metadata": {"name": "", **(value.get("metadata") or {})}})
