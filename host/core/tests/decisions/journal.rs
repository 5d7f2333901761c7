//! Which journal entries count, and what shows that a create had no effect.

use jiff::Timestamp;
use serde_json::{Value, json};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        guest::HttpResponse,
    },
    journal::{self, Journal, Resource, Run, RunStep, Signer},
    object::{Id, Key, Kind, Object},
    plugin::limits::JOURNAL_BYTES,
};

const ANNOTATION: &str = "p.windlass.dev/journal";

fn key() -> Signer {
    Signer::Key("secret".into())
}

fn read_as(annotation: &str, namespace: &str, text: Option<&str>) -> Result<(Journal, Object), Error> {
    let kind = Kind::new("example.com/v1", "Record", "records", true);
    let metadata = json!({"name": "a", "namespace": namespace, "annotations": {annotation: text}});
    let object = Object::from_value(&json!({"metadata": metadata}), &kind).unwrap();
    Ok((Journal::read(annotation, &Id::new(&kind, &Key::new(namespace, "a")), &object)?, object))
}

fn stored(journal: &Journal, object: &Object) -> String {
    let patch: Value = journal.patch(object);
    patch["metadata"]["annotations"][ANNOTATION].as_str().unwrap().into()
}

fn with_id(id: &str) -> String {
    let (mut journal, object) = read_as(ANNOTATION, "red", None).unwrap();
    journal.put_resource(&key(), "main", Resource::new("t".into(), Some(id.into()), Timestamp::UNIX_EPOCH));
    stored(&journal, &object)
}

fn id_in(annotation: &str, namespace: &str, text: &str, signer: &Signer, name: &str) -> Result<Option<String>, Error> {
    let (journal, _) = read_as(annotation, namespace, Some(text))?;
    Ok(journal.resource(signer, name)?.and_then(|resource| resource.id.clone()))
}

#[test]
fn the_stored_form_is_fixed() {
    let entry = r#"{"begun":"1970-01-01T00:00:00Z","changed":"1970-01-01T00:00:00Z","id":"r1","token":"t"}"#;
    let signed = format!(r#"["p.windlass.dev/journal","example.com/Record/red/a","main",{entry}]"#);
    let mut entry: Value = entry.parse().unwrap();
    entry["signature"] = windlass_core::text::sign("secret", &signed).into();
    let expected = json!({"v": 1, "parent": "example.com/Record/red/a", "resources": {"main": entry}});
    assert_eq!(with_id("r1").parse::<Value>().unwrap(), expected);
}

#[test]
fn an_entry_counts_only_where_the_host_stored_it() {
    let text = with_id("r1");
    assert_eq!(id_in(ANNOTATION, "red", &text, &key(), "main"), Ok(Some("r1".into())));
    assert_eq!(id_in(ANNOTATION, "blue", &text, &key(), "main"), Ok(None), "a copy counts as none");
    for forged in [
        id_in(ANNOTATION, "red", &text.replace("r1", "r2"), &key(), "main"),
        id_in(ANNOTATION, "blue", &text.replace("/red/", "/blue/"), &key(), "main"),
        id_in(ANNOTATION, "red", &text.replace("main", "other"), &key(), "other"),
        id_in("q.windlass.dev/journal", "red", &text, &key(), "main"),
        id_in(ANNOTATION, "red", &text, &Signer::Key("another".into()), "main"),
        id_in(ANNOTATION, "red", &text, &Signer::NoKey, "main"),
        id_in(ANNOTATION, "red", &text.replace("\"v\":1", "\"v\":2"), &key(), "main"),
        id_in(ANNOTATION, "red", "{", &key(), "main"),
    ] {
        let error = forged.unwrap_err();
        assert!(journal::is_in_doubt(&error) && error.message.contains("windlass resolve"), "{error}");
    }
}

#[test]
fn a_full_journal_still_has_room_for_every_id() {
    let (mut journal, object) = read_as(ANNOTATION, "red", None).unwrap();
    let mut accepted = journal.clone();
    let refusal = (0..).find_map(|number| {
        accepted = journal.clone();
        journal.put_resource(&key(), &number.to_string(), Resource::new(journal::token(None), None, Timestamp::now()));
        journal.check_size().err()
    });
    assert!(refusal.unwrap().message.contains("several parents"));
    for (name, entry) in accepted.resources.clone() {
        let id = Some("x".repeat(1000));
        accepted.put_resource(&key(), &name, Resource { id, ..entry.unverified().clone() });
    }
    assert!(stored(&accepted, &object).len() <= JOURNAL_BYTES);
}

#[test]
fn only_a_definite_refusal_shows_that_nothing_was_created() {
    let status = |status| journal::may_have_had_effect(&Ok(HttpResponse { status, ..HttpResponse::default() }));
    assert!([201, 303, 408, 409, 499, 500, 503].into_iter().all(status));
    assert!(![400, 401, 403, 404, 422, 429].into_iter().any(status));
    for cause in [Cause::Unavailable, Cause::TimedOut, Cause::TooLarge] {
        assert!(journal::may_have_had_effect(&Err(Error::new(cause.clone(), "no answer"))));
        assert!(!journal::may_have_had_effect(&Err(journal::not_sent(Error::new(cause, "no connection")))));
    }
}

#[test]
fn a_key_stays_one_word_of_the_suggested_command() {
    let (journal, _) = read_as(ANNOTATION, "red", None).unwrap();
    assert_eq!(journal.resolve_command("main"), "windlass resolve record/a main -n red");
    assert_eq!(journal.resolve_command("it's $x"), r"windlass resolve record/a 'it'\''s $x' -n red");
}

#[test]
fn a_child_is_created_once_for_each_token() {
    let run = |token: &str, done| Run { token: token.into(), begun: Timestamp::UNIX_EPOCH, done, in_doubt: false };
    for (stored, if_absent, if_it_exists) in [
        (None, RunStep::Create, RunStep::Record),
        (Some(run("this", false)), RunStep::Doubt, RunStep::Record),
        (Some(run("this", true)), RunStep::Nothing, RunStep::Nothing),
        (Some(run("earlier", true)), RunStep::Create, RunStep::Delete),
        (Some(run("earlier", false)), RunStep::Create, RunStep::Delete),
    ] {
        assert_eq!([false, true].map(|exists| Run::next(stored.as_ref(), "this", exists)), [if_absent, if_it_exists]);
    }
}

#[test]
fn only_the_oldest_runs_that_have_left_the_plan_are_forgotten() {
    let (mut journal, _) = read_as(ANNOTATION, "red", None).unwrap();
    for second in 0..35 {
        let run =
            Run { token: "t".into(), begun: Timestamp::from_second(second).unwrap(), done: true, in_doubt: false };
        journal.runs.insert(second.to_string(), run);
    }
    journal.trim_runs(&["0".into()]);
    assert_eq!(Vec::from_iter((0..35).filter(|second| !journal.runs.contains_key(&second.to_string()))), [1, 2]);
}
