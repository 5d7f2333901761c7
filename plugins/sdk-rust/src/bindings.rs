//! The generated bindings, and all conversion to and from them.

use std::{cell::RefCell, rc::Rc};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use self::generated::{
    exports::windlass::controller::{converter, describer, finalizer, mutator, reconciler, validator},
    wasi::{clocks::wall_clock, random::random},
    windlass::controller::{admission, cluster, credentials, http, journal, logging, pass, planning, reporting, types},
};
use crate::{
    child::{Child, Lifetime, Mode, Subresource},
    controller::Finalized,
    duration::Duration,
    error::{Cause, Error, Result},
    hook::HookType,
    host::{Host, Level, Listed, Selection},
    http::{Request, Response},
    journal::{Edit, JournalEntry, JournalHost},
    outcomes::{Outcome, State},
    pass::Running,
    plan::Plan,
    plugin::Plugin,
    report::{ConditionStatus, EventType, Next, Report},
    review::{Operation, Verdict, Write},
};

#[allow(unsafe_code, missing_docs, clippy::exhaustive_enums, clippy::exhaustive_structs)]
pub mod generated {
    // The standard library of wasm32-unknown-unknown has no clock and no randomness, so they are imported here.
    wit_bindgen::generate!({
        path: "wit",
        world: "windlass:sdk/sdk",
        inline: "
            package windlass:sdk;
            world sdk {
                include windlass:controller/full-plugin@1.1.0;
                import wasi:random/random@0.2.0;
                import wasi:clocks/wall-clock@0.2.0;
            }
            package wasi:random@0.2.0 {
                interface random {
                    get-random-bytes: func(len: u64) -> list<u8>;
                    get-random-u64: func() -> u64;
                }
            }
            package wasi:clocks@0.2.0 {
                interface wall-clock {
                    record datetime { seconds: u64, nanoseconds: u32 }
                    now: func() -> datetime;
                    resolution: func() -> datetime;
                }
            }
        ",
        generate_all,
        pub_export_macro: true,
    });
}

/// Implemented by `plugin!`.
pub trait Exported {
    /// The crate's plugin.
    fn plugin() -> Plugin;
}

thread_local! {
    /// From `desire` to `status`, which the host calls on the same instance.
    static PASS: RefCell<Option<Box<dyn Running>>> = const { RefCell::new(None) };
}

/// A trap has no message of its own.
fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| ("at".into(), place.to_string()));
        let message = format!("panicked: {}", panic.payload_as_str().unwrap_or("no message"));
        Imports.log(Level::Error, &message, place.into_iter().collect());
    }));
}

fn start<P: Exported>(request: &pass::Request) -> Result<Box<dyn Running>> {
    log_panics();
    P::plugin().start(&Imports, &request.controller(), parse(request.parent())?, &parse(request.settings())?)
}

impl<P: Exported> reconciler::Guest for P {
    fn desire(request: &pass::Request) -> Result<planning::Plan, types::Error> {
        let mut pass = start::<P>(request).map_err(lower_error)?;
        let plan = pass.desire();
        PASS.set(Some(pass));
        plan.map(lower_plan).map_err(lower_error)
    }

    fn status(request: &pass::Request, outcomes: &reporting::Outcomes) -> Result<reporting::Report, types::Error> {
        let mut pass = PASS.take().map_or_else(|| start::<P>(request), Ok).map_err(lower_error)?;
        let children = outcomes.children().into_iter().map(lift_outcome).collect();
        pass.status(outcomes.error().map(lift_error), children).map(lower_report).map_err(lower_error)
    }
}

impl<P: Exported> finalizer::Guest for P {
    fn finalize(request: &pass::Request) -> Result<Option<reporting::Report>, types::Error> {
        match start::<P>(request).and_then(|mut pass| pass.finalize()).map_err(lower_error)? {
            Finalized::Done => Ok(None),
            Finalized::NotYet(report) => Ok(Some(lower_report(report))),
        }
    }
}

fn admit<P: Exported>(type_: HookType, review: &admission::Review) -> Result<Verdict> {
    log_panics();
    let write = Write {
        operation: match review.operation() {
            admission::Operation::Create => Operation::Create,
            admission::Operation::Update => Operation::Update,
            admission::Operation::Delete => Operation::Delete,
        },
        object: parse(review.object())?,
        old_object: review.old_object(),
        user: review.user(),
        groups: review.groups(),
        dry_run: review.dry_run(),
    };
    P::plugin().admit(&Imports, type_, &review.hook(), write, &parse(review.settings())?)
}

impl<P: Exported> validator::Guest for P {
    fn validate(review: &admission::Review) -> Result<admission::Verdict, types::Error> {
        admit::<P>(HookType::Validate, review).map(lower_verdict).map_err(lower_error)
    }
}

impl<P: Exported> mutator::Guest for P {
    fn mutate(review: &admission::Review) -> Result<admission::Verdict, types::Error> {
        admit::<P>(HookType::Mutate, review).map(lower_verdict).map_err(lower_error)
    }
}

impl<P: Exported> converter::Guest for P {
    fn convert(object: String, api_version: String) -> Result<String, types::Error> {
        log_panics();
        let converted = parse(object).and_then(|object| P::plugin().served.convert(object, &api_version));
        converted.map(|object| object.to_string()).map_err(lower_error)
    }
}

impl<P: Exported> describer::Guest for P {
    fn manifest() -> String {
        log_panics();
        P::plugin().manifest().to_string()
    }
}

struct Imports;

impl Host for Imports {
    fn get(&self, selection: &Selection, name: &str) -> Result<Option<Value>> {
        lift_object(cluster::get(&lower_query(selection), name))
    }

    fn list(&self, selection: &Selection) -> Result<Listed> {
        Ok(Box::new(cluster::list(&lower_query(selection)).map_err(lift_error)?.into_iter().map(parse)))
    }

    fn child(&self, key: &str) -> Result<Option<Value>> {
        lift_object(cluster::get_child(key))
    }

    fn children(&self) -> Result<Vec<(String, Value)>> {
        let children = cluster::list_children().map_err(lift_error)?;
        children.into_iter().map(|(key, object)| Ok((key, parse(object)?))).collect()
    }

    fn send(&self, request: Request) -> Result<Response> {
        let lowered = http::Request::new(&request.method, &request.url);
        for (name, value) in &request.headers {
            lowered.add_header(name, value);
        }
        if let Some(body) = &request.body {
            lowered.set_body(body);
        }
        if let Some(timeout) = &request.timeout {
            lowered.set_timeout(timeout.as_millis());
        }
        if let Some(free) = &request.side_effect_free {
            lowered.set_side_effect_free(*free);
        }
        if let Some(certificate) = &request.client_certificate {
            lowered.set_client_certificate(&certificate.chain, &certificate.key);
        }
        let response = http::send(lowered).map_err(lift_error)?;
        Ok(Response { status: response.status(), headers: response.headers(), body: response.body() })
    }

    fn token(&self, account: &str, audience: &str) -> Result<String> {
        credentials::token(account, audience).map_err(lift_error)
    }

    fn login(&self, key: &str) -> Result<Option<String>> {
        credentials::login(key).map_err(lift_error)
    }

    fn keep_login(&self, key: &str, value: &str, lifetime: Duration) -> Result {
        credentials::keep_login(key, value, lifetime.as_millis()).map_err(lift_error)
    }

    fn forget_login(&self, key: &str) -> Result {
        credentials::forget_login(key).map_err(lift_error)
    }

    fn log(&self, level: Level, message: &str, fields: Vec<(String, String)>) {
        let level = match level {
            Level::Debug => logging::Level::Debug,
            Level::Info => logging::Level::Info,
            Level::Warn => logging::Level::Warn,
            Level::Error => logging::Level::Error,
        };
        logging::log(level, message, &fields);
    }

    fn random_bytes(&self, count: usize) -> Vec<u8> {
        random::get_random_bytes(count as u64)
    }

    fn now(&self) -> Timestamp {
        let now = wall_clock::now();
        Timestamp::UNIX_EPOCH + std::time::Duration::new(now.seconds, now.nanoseconds)
    }
}

impl JournalHost for Imports {
    fn recall(&self, key: &str) -> Result<Option<JournalEntry>> {
        Ok(journal::recall(key).map_err(lift_error)?.map(|entry| JournalEntry {
            token: entry.token,
            id: entry.id,
            age: Duration::millis(entry.age),
            idle: Duration::millis(entry.idle),
        }))
    }

    fn keys(&self) -> Result<Vec<String>> {
        journal::keys().map_err(lift_error)
    }

    fn begin(&self, key: &str) -> Result<String> {
        journal::begin(key).map_err(lift_error)
    }

    fn edit(&self, key: &str, edit: Edit) -> Result {
        let stored = match edit {
            Edit::Renew => journal::renew(key),
            Edit::Settle(id) => journal::settle(key, id),
            Edit::Cancel => journal::cancel(key),
            Edit::Forget => journal::forget(key),
        };
        stored.map_err(lift_error)
    }

    fn doubt(&self, key: &str) -> Error {
        lift_error(journal::doubt(key))
    }
}

/// The custom backend of getrandom 0.3 and 0.4.
///
/// # Safety
/// `dest` must be valid for writing `len` bytes.
#[cfg(all(target_family = "wasm", getrandom_backend = "custom"))]
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
unsafe fn __getrandom_v03_custom(dest: *mut u8, len: usize) -> Result<(), getrandom::Error> {
    let bytes = Imports.random_bytes(len);
    assert_eq!(bytes.len(), len);
    // SAFETY: the caller vouches for `dest`, and `bytes` is a new allocation of the same length.
    unsafe { dest.copy_from_nonoverlapping(bytes.as_ptr(), len) };
    Ok(())
}

fn parse(text: String) -> Result<Value> {
    crate::json::parse(text.as_bytes())
}

fn lift_object(answer: Result<Option<String>, types::Error>) -> Result<Option<Value>> {
    answer.map_err(lift_error)?.map(parse).transpose()
}

fn lift_error(error: types::Error) -> Error {
    let cause = match error.cause {
        types::Cause::NotInstalled => Cause::NotInstalled,
        types::Cause::Forbidden => Cause::Forbidden,
        types::Cause::NotDeclared => Cause::NotDeclared,
        types::Cause::Unavailable => Cause::Unavailable,
        types::Cause::Conflict => Cause::Conflict,
        types::Cause::Invalid => Cause::Invalid,
        types::Cause::TimedOut => Cause::TimedOut,
        types::Cause::TooLarge => Cause::TooLarge,
        types::Cause::Other(name) => Cause::Other(name),
    };
    Error::new(cause, error.message)
}

fn lower_error(error: Error) -> types::Error {
    let cause = match error.cause() {
        Cause::NotInstalled => types::Cause::NotInstalled,
        Cause::Forbidden => types::Cause::Forbidden,
        Cause::NotDeclared => types::Cause::NotDeclared,
        Cause::Unavailable => types::Cause::Unavailable,
        Cause::Conflict => types::Cause::Conflict,
        Cause::Invalid => types::Cause::Invalid,
        Cause::TimedOut => types::Cause::TimedOut,
        Cause::TooLarge => types::Cause::TooLarge,
        Cause::Other(name) => types::Cause::Other(name.clone()),
    };
    types::Error { cause, message: error.message().into() }
}

fn lift_outcome(outcome: reporting::Outcome) -> Outcome {
    let state = match outcome.state() {
        reporting::State::Created => State::Created,
        reporting::State::Updated => State::Updated,
        reporting::State::Unchanged => State::Unchanged,
        reporting::State::Deleted => State::Deleted,
        reporting::State::Kept => State::Kept,
        reporting::State::Absent => State::Absent,
        reporting::State::Blocked(why) => State::Blocked(why),
        reporting::State::Failed(error) => State::Failed(lift_error(error)),
        reporting::State::Other(name) => State::Other(name),
    };
    Outcome {
        key: outcome.key(),
        kind: outcome.kind(),
        name: outcome.name(),
        state,
        live: Rc::new(move |pointers| lift_object(pointers.map_or_else(|| outcome.object(), |it| outcome.select(it)))),
    }
}

fn lower_query(selection: &Selection) -> cluster::Query {
    let query = cluster::Query::new(&selection.api_version, &selection.kind);
    if let Some(namespace) = &selection.namespace {
        query.in_namespace(namespace);
    }
    if let Some(labels) = &selection.labels {
        query.with_labels(labels);
    }
    if selection.all_namespaces {
        query.in_all_namespaces();
    }
    if selection.metadata_only {
        query.metadata_only();
    }
    if let Some(pointers) = &selection.pointers {
        query.select(pointers);
    }
    if selection.live {
        query.live();
    }
    query
}

fn lower_verdict(verdict: Verdict) -> admission::Verdict {
    let lowered = admission::Verdict::new();
    for refusal in &verdict.refusals {
        lowered.refuse(&refusal.field, &refusal.message);
    }
    for warning in &verdict.warnings {
        lowered.warn(warning);
    }
    if let Some((before, after)) = &verdict.change {
        lowered.change(&before.to_string(), &after.to_string());
    }
    lowered
}

fn lower_plan(plan: Plan) -> planning::Plan {
    let lowered = planning::Plan::new();
    for child in plan.children {
        lowered.add(lower_child(child));
    }
    for failed in plan.groups.errors.iter().filter(|failed| !failed.group.is_empty()) {
        lowered.keep_group(&failed.group);
    }
    if plan.prune_nothing {
        lowered.prune_nothing();
    }
    lowered
}

fn lower_child(child: Child) -> planning::Child {
    let lowered = planning::Child::new(&child.key, &child.verbatim.unwrap_or_else(|| child.object.to_string()));
    match child.mode {
        Mode::Apply => lowered.set_mode(planning::Mode::Apply),
        Mode::Create => lowered.set_mode(planning::Mode::Create),
        Mode::Keep => lowered.set_mode(planning::Mode::Keep),
        Mode::Delete => lowered.set_mode(planning::Mode::Delete),
        Mode::Patch => lowered.set_mode(planning::Mode::Patch),
        Mode::Evict => lowered.evict(),
    }
    match child.subresource {
        Some(Subresource::Status) => lowered.write_status(),
        Some(Subresource::Scale) => lowered.write_scale(),
        None => {}
    }
    if let Some(token) = &child.once {
        lowered.once(token);
    }
    if child.restore {
        lowered.restore();
    }
    if let Some(lifetime) = child.lifetime {
        lowered.set_lifetime(match lifetime {
            Lifetime::Managed => planning::Lifetime::Managed,
            Lifetime::Parent => planning::Lifetime::Parent,
            Lifetime::Forever => planning::Lifetime::Forever,
        });
    }
    for key in &child.after {
        lowered.after(key);
    }
    for key in &child.requires {
        lowered.requires(key);
    }
    for pointer in &child.initial {
        lowered.initial(pointer);
    }
    for manager in &child.take_fields_from {
        lowered.take_fields_from(manager);
    }
    if child.decline_owner_reference {
        lowered.decline_owner_reference();
    }
    if child.adopt {
        lowered.adopt();
    }
    if child.replace {
        lowered.replace();
    }
    if child.withdraw {
        lowered.withdraw();
    }
    if child.ordered_deletion {
        lowered.ordered_deletion();
    }
    lowered
}

fn lower_report(report: Report) -> reporting::Report {
    let lowered = reporting::Report::new();
    if let Some(body) = &report.body {
        lowered.set_body(body);
    }
    for type_ in &report.removed_conditions {
        lowered.remove_condition(type_);
    }
    for condition in report.conditions {
        let status = match condition.status {
            ConditionStatus::True => reporting::Truth::True,
            ConditionStatus::False => reporting::Truth::False,
            ConditionStatus::Unknown => reporting::Truth::Unknown,
        };
        lowered.set_condition(&condition.type_, status, &condition.reason, &condition.message);
    }
    for event in report.events {
        let severity = match event.severity {
            EventType::Normal => reporting::Severity::Normal,
            EventType::Warning => reporting::Severity::Warning,
        };
        lowered.add_event(severity, &event.reason, &event.action, &event.note);
    }
    match report.next {
        Some(Next::WhenChanged) => lowered.next_when_changed(),
        Some(Next::After(delay)) => lowered.next_after(delay.as_millis()),
        Some(Next::Retry) => lowered.next_retry(),
        None => {}
    }
    lowered
}
