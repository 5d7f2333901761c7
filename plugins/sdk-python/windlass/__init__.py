"""Write a Kubernetes controller as a Windlass plugin: subclass `Controller` and name it in a `Plugin`.

A controller says what should exist for one object, its parent, and what that object's status is. The host does the
watching, writing, pruning and retrying. Whatever a pass reads through its `Context` wakes the parent when it changes.
"""

from ._codec import Field, Json
from ._context import ALL_NAMESPACES, Context, Request, Response
from ._controller import Controller, Grant, Rule
from ._error import Error, Refusal
from ._kinds import Column, Kind, Metadata, Object
from ._outcomes import Outcome, Outcomes
from ._plan import Plan
from ._plugin import Plugin
from ._report import Report

__all__ = [
    "ALL_NAMESPACES",
    "Column",
    "Context",
    "Controller",
    "Error",
    "Field",
    "Grant",
    "Json",
    "Kind",
    "Metadata",
    "Object",
    "Outcome",
    "Outcomes",
    "Plan",
    "Plugin",
    "Refusal",
    "Report",
    "Request",
    "Response",
    "Rule",
]
