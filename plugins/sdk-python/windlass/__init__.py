"""Write a Kubernetes controller as a Windlass plugin: subclass `Controller` and name it in a `Plugin`.

A controller says what should exist for one object, its parent, and what that object's status is. The host does the
watching, writing, pruning and retrying. Whatever a pass reads through its `Context` wakes the parent when it changes.
"""

from .codec import Field, Json
from .context import ALL_NAMESPACES, Context, Request, Response
from .controller import Controller, Grant, Rule
from .error import Error, Refusal
from .kinds import Column, Kind, Metadata, Object
from .outcomes import Outcome, Outcomes
from .plan import Child, Plan
from .plugin import Plugin
from .report import Report

__all__ = [
    "ALL_NAMESPACES",
    "Child",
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
