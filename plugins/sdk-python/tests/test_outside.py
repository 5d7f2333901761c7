"""How `Outside` recovers, from each state of the journal."""

import unittest
from datetime import timedelta
from typing import Any
from unittest.mock import Mock

from windlass import Context, Controller, Error, JournalEntry, NoParent, Plugin

DAY = timedelta(days=1)


def entry(resource: str | None, seconds: int) -> JournalEntry:
    return JournalEntry(token="old", id=resource, age=timedelta(seconds=seconds), idle=timedelta(seconds=seconds))


def steps(stored: JournalEntry | None, action: str, *, exists: bool = True, fails: bool = False, **options: Any) -> str:
    """Every call to the journal and the service, in order."""
    calls = Mock()
    calls.recall.return_value = stored
    calls.begin.return_value = "new"
    calls.doubt.return_value = Error("in doubt")
    calls.create.side_effect = Error("refused") if fails else lambda token: f"by-{token}"
    calls.read.side_effect = lambda resource: {} if exists or resource == "by-new" else None
    calls.delete.return_value = exists
    outside = Context(Mock(journal=lambda: calls), None).outside("k", calls.create, **options)
    ending = []
    try:
        outside.ensure(calls.read) if action == "ensure" else outside.delete(calls.delete)
    except Error:
        ending = ["error"]
    made = [" ".join([name, *(each for each in args if each != "k")]) for name, args, _ in calls.mock_calls]
    return ", ".join([each for each in made if each != "recall"] + ending)


class OutsideTest(unittest.TestCase):
    def test_the_intent_is_stored_before_the_create_and_the_id_after_it(self) -> None:
        self.assertEqual(steps(None, "ensure"), "begin, create new, settle by-new, read by-new")
        self.assertEqual(steps(None, "ensure", fails=True), "begin, create new, cancel, error")
        self.assertEqual(steps(entry("a", 0), "ensure"), "read a")

    def test_a_lost_create_is_repeated_only_while_the_service_remembers_the_token(self) -> None:
        again = "renew, create old, settle by-old"
        self.assertEqual(steps(entry(None, 5), "ensure", idempotent_for=DAY), f"{again}, read by-old")
        self.assertEqual(steps(entry(None, 5), "delete", idempotent_for=DAY), f"{again}, delete by-old, forget")
        self.assertEqual(steps(entry(None, 5), "ensure", fails=True, idempotent_for=DAY), "renew, create old, error")
        self.assertEqual(steps(entry(None, 86400), "ensure", idempotent_for=DAY), "doubt, error")
        self.assertEqual(steps(entry(None, 5), "delete"), "doubt, error")

    def test_a_search_that_finds_nothing_counts_only_after_the_grace(self) -> None:
        self.assertEqual(steps(entry(None, 5), "ensure", search=lambda _: 7), "settle 7, read 7")
        self.assertEqual(steps(entry(None, 5), "ensure", search=lambda _: None), "error")
        self.assertEqual(steps(entry(None, 5), "delete", search=lambda _: None), "error")
        self.assertEqual(steps(entry(None, 30), "delete", search=lambda _: None), "forget")
        self.assertIn("renew, create old", steps(entry(None, 30), "ensure", search=lambda _: None))

    def test_a_missing_resource_is_given_up_only_after_the_grace(self) -> None:
        self.assertEqual(steps(entry("a", 5), "ensure", exists=False), "read a, error")
        self.assertEqual(steps(entry("a", 5), "delete", exists=False), "delete a, error")
        self.assertEqual(steps(entry("a", 30), "delete", exists=False), "delete a, forget")
        self.assertIn("read a, forget, begin, create new", steps(entry("a", 30), "ensure", exists=False))


class LoginTest(unittest.TestCase):
    def test_a_session_is_reused_until_the_service_refuses_it(self) -> None:
        def work(session: str) -> str:
            if session != "good":
                raise Error("no", "forbidden" if session == "revoked" else "unavailable")
            return session

        for kept, logins in [("good", 0), ("revoked", 1), (None, 1)]:
            host, log_in = Mock(), Mock(return_value=("good", timedelta(seconds=100)))
            host.login.return_value = kept
            self.assertEqual(Context(host, None).with_login("k", log_in, work), "good")
            self.assertEqual(log_in.call_count, logins)
        host.keep_login.assert_called_once_with("k", "good", timedelta(seconds=90))
        host.login.return_value = "service is down"
        self.assertRaises(Error, Context(host, None).with_login, "k", log_in, work)


class NoParentTest(unittest.TestCase):
    def test_the_manifest_names_no_parent(self) -> None:
        class Notices(Controller[NoParent, None]):
            pass

        self.assertNotIn("parent", Plugin("notices", "1", [Notices]).manifest["controllers"][0])
