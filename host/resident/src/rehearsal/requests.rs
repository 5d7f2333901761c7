//! A rehearsed pass's requests. A write becomes a dry run, whose result the rest of the pass sees. No DELETE is sent.

use http::{Method, StatusCode};
use serde_json::{Value, json};
use windlass_core::object::{Id, Key, diff::merge_patch, kind::group_of};

use super::stage::{Place, Pretence, Removal, Stage};
use crate::gateway::{Answer, Call, Gateway, Target};

fn place(target: &Target, key: Key) -> Place {
    (target.api_version.clone(), target.plural.clone(), key)
}

fn key_of(object: &Value) -> Key {
    let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default();
    Key::new(field("namespace"), field("name"))
}

fn answer_with(object: &Value) -> Answer {
    Answer::new(StatusCode::OK, object.to_string())
}

fn not_found(target: &Target) -> Answer {
    Answer::refusal(StatusCode::NOT_FOUND, "NotFound", &format!("{} {:?} not found", target.plural, target.name))
}

fn patched(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}

/// What a write makes of an object that the server cannot be asked about, since it does not exist.
fn without_server(call: &Call, now: Value) -> Value {
    let content_type = call.content_type();
    let changed = match call.method {
        Method::PUT => call.json(),
        _ if content_type.contains("json-patch") => {
            let mut object = now.clone();
            let patch = serde_json::from_slice::<json_patch::Patch>(&call.body).unwrap_or_default();
            _ = json_patch::patch(&mut object, &patch);
            object
        }
        _ => patched(now.clone(), &call.json()),
    };
    if changed["metadata"].is_object() { changed } else { now }
}

/// What the server made of the real object, carried over to the one that the pass has changed before.
fn on_top(call: &Call, real: &Value, now: Value, answer: Value) -> Value {
    if call.method == Method::PUT && call.target.subresource.is_empty() {
        // It replaces all but the status.
        let status = merge_patch(&json!({"status": real["status"]}), &json!({"status": now["status"]}));
        return patched(answer, &status);
    }
    patched(now, &merge_patch(real, &answer))
}

impl Stage {
    fn pretended(&self, pass: u64, target: &Target, key: Key) -> Option<Pretence> {
        self.with(pass, |open, _| open.overlay.get(&place(target, key)).cloned())
    }

    /// Whether the server has refused a write for want of its Namespace, its ServiceAccount or the like.
    fn lacks_a_pretended_object(&self, pass: u64, answer: &Answer) -> bool {
        if !matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::FORBIDDEN) {
            return false;
        }
        let message = answer.json()["message"].as_str().unwrap_or_default().to_owned();
        self.with(pass, |open, _| {
            let mut created = open.overlay.iter().filter(|(_, it)| it.real.is_none() && it.now.is_some());
            created.any(|((.., key), _)| message.contains(&format!("{:?} not found", key.name())))
        })
    }

    pub async fn read(&self, gateway: &Gateway, pass: u64, call: Call) -> Result<Answer, String> {
        let target = call.target.clone();
        let is_one = target.is_whole_object() && !target.name.is_empty();
        let answer = match self.pretended(pass, &target, target.key()).filter(|_| is_one) {
            Some(pretence) => pretence.now.as_ref().map_or_else(|| not_found(&target), answer_with),
            None => gateway.fetch(call).await?,
        };
        if target.plural.is_empty() {
            return Ok(answer);
        }
        let body = answer.json();
        let found = match (answer.status, body["items"].as_array()) {
            (StatusCode::NOT_FOUND, _) => Ok(0),
            (status, _) if !status.is_success() => Err(body["message"].as_str().unwrap_or(status.as_str()).to_owned()),
            (_, items) => Ok(items.filter(|_| !is_one).map_or(1, Vec::len)),
        };
        self.with(pass, |open, ledger| {
            if is_one && found == Ok(1) {
                let (group, kind) = (target.group().into(), body["kind"].as_str().unwrap_or_default().into());
                open.note_object(
                    Id { group, kind, key: target.key() },
                    !body["metadata"]["deletionTimestamp"].is_null(),
                );
                open.note_secret(&body, ledger);
            }
            items_of(&body).for_each(|item| open.note_secret(&item, ledger));
            open.note_read(format!("GET {}", target.path), found);
        });
        Ok(answer)
    }

    pub async fn write(&self, gateway: &Gateway, pass: u64, call: Call) -> Result<Answer, String> {
        let target = &call.target;
        let is_eviction = target.group().is_empty() && target.plural == "pods" && target.subresource == "eviction";
        if target.is_event() && call.method != Method::DELETE {
            let event = json!({"apiVersion": target.api_version, "kind": "Event"});
            return Ok(answer_with(&patched(event, &Some(call.json()).filter(Value::is_object).unwrap_or(json!({})))));
        }
        if is_eviction || (call.method == Method::DELETE && target.is_whole_object()) {
            let removal = if is_eviction { Removal::Eviction } else { Removal::Deletion };
            return self.remove(gateway, pass, &call, removal).await;
        }
        if call.can_be_dry_run() {
            return self.change(gateway, pass, call).await;
        }
        self.withhold(pass, format!("{} {}", call.method, target.path));
        let why = "this request has no dry run, and neither a preview nor a standby writes";
        Ok(Answer::refusal(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", why))
    }

    async fn remove(&self, gateway: &Gateway, pass: u64, call: &Call, removal: Removal) -> Result<Answer, String> {
        let mut target = call.target.owner();
        let options = call.json();
        let success = json!({"apiVersion": "v1", "kind": "Status", "status": "Success"});
        if call.target.parameter("dryRun").is_some() && call.body.is_empty() || options["dryRun"][0] == "All" {
            return Ok(answer_with(&success));
        }
        let is_one = !target.name.is_empty();
        if let Some(earlier) = self.pretended(pass, &target, target.key()).filter(|_| is_one) {
            let existed = earlier.now.is_some();
            // An eviction does not take back a deletion.
            let removal = earlier.removal.filter(|it| *it == Removal::Deletion).or(Some(removal));
            let deleted = Pretence { now: None, removal, ..earlier };
            self.with(pass, |open, ledger| open.pretend(place(&target, target.key()), deleted, ledger));
            return Ok(if existed { answer_with(&success) } else { not_found(&target) });
        }
        target.query = call.target.query.iter().filter(|(name, _)| name.ends_with("Selector")).cloned().collect();
        let found = gateway.fetch(Call::get(target.clone())).await?;
        let body = found.json();
        match found.status {
            StatusCode::NOT_FOUND => return Ok(found),
            // A right to delete need not come with a right to read.
            status if !status.is_success() => self.withhold(pass, format!("DELETE {}", target.path)),
            _ => {}
        }
        let objects = if is_one { vec![body] } else { items_of(&body).collect() };
        // Deleting again what is on its way out loses nothing more.
        let is_lost = |object: &Value| found.status.is_success() && object["metadata"]["deletionTimestamp"].is_null();
        for object in objects.into_iter().filter(is_lost) {
            let at = place(&target, key_of(&object));
            let deleted = Pretence { real: Some(object), now: None, removal: Some(removal) };
            self.with(pass, |open, ledger| open.pretend(at, deleted, ledger));
        }
        Ok(answer_with(&success))
    }

    async fn change(&self, gateway: &Gateway, pass: u64, mut call: Call) -> Result<Answer, String> {
        let target = call.target.clone();
        let is_create = call.method == Method::POST;
        let key = if is_create { Key::new(&target.namespace, key_of(&call.json()).name()) } else { target.key() };
        let earlier = self.pretended(pass, &target, key.clone());
        let is_scale = !target.is_whole_object();
        let may_create = is_create || call.content_type().contains("apply-patch");
        let local = match &earlier {
            Some(Pretence { now: Some(_), .. }) if is_create => {
                self.with(pass, |open, _| open.has_repeated_a_creation = true);
                let why = format!("{} {:?} already exists", target.plural, key.name());
                return Ok(Answer::refusal(StatusCode::CONFLICT, "AlreadyExists", &why));
            }
            Some(Pretence { now: None, .. }) if !may_create => return Ok(not_found(&target)),
            // The name is still taken.
            Some(Pretence { now: None, real: Some(_), .. }) => Some(call.json()),
            Some(Pretence { now: Some(now), real, removal }) if real.is_none() || removal.is_some() => {
                Some(without_server(&call, now.clone()))
            }
            _ => None,
        };
        if let Some((now, earlier)) = local.zip(earlier.clone()) {
            if !is_scale {
                let pretence = Pretence { now: Some(now.clone()), ..earlier };
                self.with(pass, |open, ledger| open.pretend(place(&target, key), pretence, ledger));
            }
            return Ok(if is_scale { answer_with(&call.json()) } else { answer_with(&now) });
        }

        if let Some((cached, true)) = gateway.compare(&call).filter(|_| earlier.is_none()) {
            return Ok(Answer::new(StatusCode::OK, cached.json().to_string()));
        }
        let real = match &earlier {
            Some(earlier) => earlier.real.clone(),
            None if is_create => None,
            None => {
                let found = gateway.fetch(Call::get(target.owner())).await?;
                found.status.is_success().then(|| found.json())
            }
        };
        call.target.query.retain(|(name, _)| name != "dryRun");
        call.target.query.push(("dryRun".into(), "All".into()));
        self.with(pass, |open, ledger| open.note_secret(&call.json(), ledger));
        let mut answer = gateway.fetch(call.clone()).await?;
        if may_create && real.is_none() && !is_scale && self.lacks_a_pretended_object(pass, &answer) {
            let placed = json!({"metadata": {"namespace": Some(&target.namespace).filter(|it| !it.is_empty())}});
            answer = answer_with(&patched(call.json(), &placed));
        }
        if !answer.status.is_success() {
            self.with(pass, |open, _| open.deserves_another_round |= answer.status == StatusCode::CONFLICT);
            return Ok(answer);
        }
        let result = answer.json();
        let before = earlier.as_ref().and_then(|earlier| earlier.now.clone());
        let now = match (&real, before) {
            (None, _) if is_scale => return Ok(answer),
            (Some(real), before) if is_scale => patched(
                before.unwrap_or_else(|| real.clone()),
                &json!({"spec": {"replicas": result["spec"]["replicas"].as_u64().unwrap_or(0)}}),
            ),
            (Some(real), Some(before)) => on_top(&call, real, before, result),
            _ => result,
        };
        let body = if is_scale { answer.body } else { now.to_string().into() };
        let at = place(&target, key_of(&now));
        self.with(pass, |open, ledger| open.pretend(at, Pretence { real, now: Some(now), removal: None }, ledger));
        Ok(Answer { body, ..answer })
    }
}

/// The items of a list, with the type that built-in kinds leave out.
fn items_of(list: &Value) -> impl Iterator<Item = Value> {
    let kind = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List"));
    let is_typed = group_of(list["apiVersion"].as_str().unwrap_or_default()) != "meta.k8s.io";
    let items = list["items"].as_array().filter(|_| kind.is_some() && is_typed).into_iter().flatten();
    items.map(move |item| patched(item.clone(), &json!({"apiVersion": list["apiVersion"], "kind": kind})))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_write_keeps_what_an_earlier_one_has_pretended() {
        let call = |method, path| Call { method, ..Call::get(Target::parse(path).unwrap()) };
        let real = json!({"metadata": {}, "spec": 1, "status": 1});
        let now = json!({"metadata": {"finalizers": ["f"]}, "spec": 1, "status": 2});
        let status = on_top(
            &call(Method::PUT, "/api/v1/ks/a/status"),
            &real,
            now.clone(),
            json!({"metadata": {}, "spec": 1, "status": 3}),
        );
        assert_eq!(status, json!({"metadata": {"finalizers": ["f"]}, "spec": 1, "status": 3}));
        let whole =
            on_top(&call(Method::PUT, "/api/v1/ks/a"), &real, now, json!({"metadata": {}, "spec": 2, "status": 1}));
        assert_eq!(whole, json!({"metadata": {}, "spec": 2, "status": 2}));
    }
}
