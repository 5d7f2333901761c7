//! Doing what a Probe or ClusterProbe states.

use std::fmt::Display;

use k8s_openapi::api::core::v1::ConfigMap;
use test_plugin_parts::{Fail, child_statuses, ready};
use windlass_sdk::{
    __private::{raw_body, raw_query},
    prelude::*,
};

use crate::types::{Answer, Call, Read, Settings, StatedCondition, Status, Steps};

type Cx<'a> = Context<'a, Settings>;

/// What `desire` learned.
#[derive(Default)]
pub struct Answers {
    reads: Vec<Answer>,
    calls: Vec<Answer>,
}

fn on(flag: Option<bool>) -> bool {
    flag == Some(true)
}

/// The result of the last of so many tries.
fn repeated<T>(times: Option<u32>, step: impl Fn() -> T) -> T {
    (1..times.unwrap_or(1)).fold(step(), |_, _| step())
}

impl Steps {
    pub fn desire(&self, parent: &str, cx: &Cx, answers: &mut Answers) -> Result<Plan> {
        let mut plan = Plan::new();
        for log in self.logs.iter().flatten() {
            let fields = log.fields.iter().flatten().map(|(name, value)| (name.as_str(), value as &dyn Display));
            let fields: Vec<_> = fields.collect();
            repeated(log.repeat, || cx.log(log.level.unwrap_or(Level::Info), &log.message, &fields));
        }
        for read in self.reads.iter().flatten() {
            let objects = if on(read.in_status) { Ok(Vec::new()) } else { read.run(cx) };
            answers.reads.push(Answer::of_read(&objects));
            if let Some(prefix) = &read.child_prefix {
                for read in objects? {
                    let name = format!("{prefix}-{}", name_of(&read));
                    plan.apply(&name, object::<ConfigMap>(&name, json!({"data": read["data"]})));
                }
            } else if on(read.required) {
                objects?;
            }
        }
        for call in self.calls.iter().flatten() {
            let response = repeated(call.repeat, || cx.send(call.request()));
            answers.calls.push(response.as_ref().map_or_else(Answer::of_error, Answer::of_response));
            if on(call.required) {
                response?;
            }
        }
        self.sleep.into_iter().for_each(Fail::sleep);
        if let Some(fail) = self.fail {
            return Err(fail.happen());
        }
        self.add_children(parent, cx, &mut plan);
        Ok(plan)
    }

    fn add_children(&self, parent: &str, cx: &Cx, plan: &mut Plan) {
        self.children.iter().flatten().for_each(|child| child.add_to(plan));
        self.raw_children.iter().flatten().for_each(|child| child.options.add(plan, &child.key, child.text.clone()));
        if let Some(generated) = &self.generated {
            let data = json!({"data": {"padding": "x".repeat(generated.size.unwrap_or(0) as usize)}});
            for name in (0..generated.count).map(|index| format!("{parent}-{index}")) {
                generated.options.add(plan, &name, object::<ConfigMap>(&name, data.clone()).to_string());
            }
        }
        if let Some(random) = &self.random {
            // 32 hex digits are valid base64 too, as a Secret needs.
            let object = json!({
                "apiVersion": "v1",
                "kind": random.kind.as_deref().unwrap_or("ConfigMap"),
                "metadata": {"name": format!("{parent}-random")},
                "data": {"value": cx.random_hex(16)},
            });
            random.options.add(plan, "random", object.to_string());
        }
        if on(self.prune_nothing) {
            plan.prune_nothing();
        }
    }

    pub fn status(
        &self,
        parent: &ObjectMeta,
        stored: Option<&Status>,
        cx: &Cx,
        outcomes: &Outcomes,
        Answers { mut reads, calls }: Answers,
    ) -> Result<Report> {
        if let Some(fail) = self.fail_status {
            return Err(fail.happen());
        }
        for (read, answer) in self.reads.iter().flatten().zip(&mut reads).filter(|(read, _)| on(read.in_status)) {
            *answer = Answer::of_read(&read.run(cx));
        }
        let live_children = on(self.list_children).then(|| cx.children()).transpose()?;
        let results = Status {
            reads: Some(reads),
            calls: Some(calls),
            children: Some(child_statuses(parent, stored.and_then(|status| status.children.as_ref()), cx, outcomes)),
            live_children: live_children.map(|children| children.into_iter().map(|(key, _)| key).collect()),
            ..Status::default()
        };
        let mut report = match self.raw_body.clone().or(self.body.as_ref().map(Value::to_string)) {
            _ if on(self.no_body) => ready(outcomes),
            Some(text) => raw_body(ready(outcomes), text),
            None => ready(outcomes).body(results),
        };
        report = self.conditions.iter().flatten().fold(report, |report, condition| condition.add_to(report));
        report = self.remove_conditions.iter().flatten().fold(report, |report, type_| report.remove_condition(type_));
        for event in self.events.iter().flatten() {
            let action = event.action.as_ref().unwrap_or(&event.reason);
            report = report.event(event.severity, &event.reason, action, &event.note);
        }
        Ok(match self.next.as_deref() {
            None => report,
            Some("retry") => report.next(Next::Retry),
            Some("when-changed") => report.next(Next::WhenChanged),
            Some(delay) => report.next(Next::After(serde_json::from_value(delay.into())?)),
        })
    }
}

impl StatedCondition {
    pub fn add_to(&self, report: Report) -> Report {
        report.condition(&self.type_, self.status, &self.reason, self.message.as_deref().unwrap_or_default())
    }
}

impl Read {
    fn run(&self, cx: &Cx) -> Result<Vec<Value>> {
        let mut query = raw_query(cx, self.api_version.as_deref().unwrap_or("v1"), &self.kind);
        if let Some(namespace) = &self.namespace {
            query = query.in_namespace(namespace);
        }
        if let Some(labels) = &self.labels {
            query = query.labels(labels);
        }
        if on(self.all_namespaces) {
            query = query.in_all_namespaces();
        }
        if let Some(pointers) = &self.select {
            query = query.select(pointers);
        }
        if on(self.metadata_only) {
            query = query.metadata_only().decode_as();
        }
        repeated(self.repeat, || match &self.name {
            Some(name) => query.get(name).map(Vec::from_iter),
            None => query.list(),
        })
    }
}

impl Call {
    fn request(&self) -> http::Request {
        let mut request = http::Request::new(self.method.as_deref().unwrap_or("GET"), &self.url);
        request.headers.extend(self.headers.clone().into_iter().flatten());
        request.body = self.body_size.map(|size| vec![b'x'; size as usize]).or(self.body.clone().map(Into::into));
        request = self.timeout.into_iter().fold(request, http::Request::timeout);
        self.side_effect_free.into_iter().fold(request, http::Request::side_effect_free)
    }
}

fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap_or_default().into()
}

impl Answer {
    fn of_error(error: &Error) -> Self {
        Self { cause: Some(error.cause().to_string()), message: Some(error.to_string()), ..Self::default() }
    }

    fn of_read(objects: &Result<Vec<Value>>) -> Self {
        let brief = |object: &Value| {
            let (mut brief, meta) = (object.clone(), &object["metadata"]);
            brief["metadata"] = json!({"name": meta["name"], "namespace": meta["namespace"], "labels": meta["labels"]});
            brief
        };
        objects.as_ref().map_or_else(Self::of_error, |objects| Self {
            names: Some(objects.iter().map(name_of).collect()),
            objects: Some(objects.iter().take(10).map(brief).collect()),
            ..Self::default()
        })
    }

    fn of_response(response: &http::Response) -> Self {
        Self {
            status: Some(response.status),
            headers: Some(response.headers.iter().filter(|(name, _)| name != "date").cloned().collect()),
            body: Some(response.text().chars().take(1024).collect()),
            ..Self::default()
        }
    }
}
