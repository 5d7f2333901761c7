"""Write a Kubernetes controller as a Windlass plugin: subclass `Controller` and name it in a `Plugin`.

A controller says what should exist for one object, its parent, and what that object's status is. The host does the
watching, writing, pruning and retrying. Whatever a pass reads through its `Context` wakes the parent when it changes.

A plugin may also validate and mutate writes with a `Hook`, and convert between the `Versions` of a kind.
"""

from ._codec import Field, Json
from ._context import ALL_NAMESPACES, Context, Request, Response
from ._controller import Controller, Grant, Rule
from ._error import Error, Refusal
from ._hook import Hook, Review
from ._journal import Journal, JournalEntry
from ._kinds import Column, Kind, Metadata, NoParent, Object
from ._outcomes import Outcome, Outcomes
from ._outside import Outside
from ._plan import Plan
from ._plugin import Plugin
from ._report import Report
from ._versions import Versions

__all__ = [
    "ALL_NAMESPACES",
    "Column",
    "Context",
    "Controller",
    "Error",
    "Field",
    "Grant",
    "Hook",
    "Journal",
    "JournalEntry",
    "Json",
    "Kind",
    "Metadata",
    "NoParent",
    "Object",
    "Outcome",
    "Outcomes",
    "Outside",
    "Plan",
    "Plugin",
    "Refusal",
    "Report",
    "Request",
    "Response",
    "Review",
    "Rule",
    "Versions",
]
