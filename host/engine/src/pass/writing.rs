//! Brings one child into line with its intent, sending nothing if it already is.

use std::{sync::Arc, time::Instant};

use serde_json::{Value, json};
use windlass_core::{
    abi::{
        error::{Cause, Error},
        plan::Mode,
        report::State,
    },
    children::{
        decide::{Action, DeleteReason, Why, decide, fingerprint},
        desired::DesiredChild,
        drift,
        takeover::take_fields,
    },
    object::{
        Id, Kind, Object,
        mark::{self, Mark},
        owner::Claim,
        quick_hash,
        write::{ApiError, ONLY_IF_ABSENT, Write},
    },
    rate_limit::{FIGHT, Streak},
};

use super::{Pass, children::Standing, memory::Rewrites, parent::ATTEMPTS};
use crate::world::{Answer, Lookup};

type Written = Result<Arc<Object>, ApiError>;

fn gone() -> ApiError {
    ApiError::new(409, "it was deleted during the write")
}

impl Pass {
    pub(super) async fn write_child(&self, desired: &DesiredChild) -> Standing {
        self.converge(desired).await.unwrap_or_else(|failure| Standing::unknown(desired.id(), failure))
    }

    async fn converge(&self, desired: &DesiredChild) -> Answer<Standing> {
        let (kind, key, mode) = (&desired.kind, desired.key(), desired.options.mode);
        let (mut existing, mut watched) = self.look_up(desired).await?;
        let mut refused = Error::new(Cause::Conflict, "it keeps changing, so it was not written");
        for _ in 0..=ATTEMPTS {
            if let Some(header) = existing.clone().filter(|_| mode == Mode::Patch) {
                existing = self.world.full(kind, header).await?;
                existing.iter().for_each(|whole| self.note_secret(kind, || whole.json().clone()));
            }
            let accepted = |print| {
                self.memory
                    .lock()
                    .rare
                    .as_ref()
                    .is_some_and(|rare| rare.accepted.get(&desired.mark.key) == Some(&print))
            };
            let action = decide(&self.owner, desired, existing.as_deref(), accepted);
            let rivals = self.rivals(desired, &action).await;
            let result = match (&action, existing.clone()) {
                (Action::Nothing(_), Some(_)) if !watched => {
                    // It is someone else's and stays so. Only a watch of its whole kind can tell when that changes.
                    (existing, watched) = (self.world.occupant(kind, key).await?, true);
                    continue;
                }
                (Action::Nothing(state), _) => return Ok(self.left_as(desired, state.clone(), existing)),
                (Action::Create, _) | (_, None) => self.create(desired).await,
                // The plan rests on how the object was before this edit, and may be another once the plugin has seen it.
                (Action::Update(Why::Drifted(_)), Some(live)) if self.seen.lock().saw_earlier_state_of(&live) => {
                    return Err(self.parent.supersede());
                }
                (Action::Update(why), Some(live)) => self.update(desired, live, why).await,
                (Action::Remark, Some(live)) => self.remark(kind, &desired.mark, &live).await,
                (Action::Patch, Some(live)) => self.patch(desired, &live).await,
            };
            match result {
                Ok(written) if written.terminating => {
                    return Ok(Standing::new(State::Blocked("it is terminating".into()), Some(written)));
                }
                Ok(written) => {
                    self.note_write(desired, &action, &written, &rivals);
                    let same = existing.is_some_and(|before| before.uid_hash == written.uid_hash);
                    return Ok(Standing::new(if same { State::Updated } else { State::Created }, Some(written)));
                }
                // A create answers 404 when the namespace is missing, which reading again cannot mend.
                Err(error) if error.is_stale() && (existing.is_some() || error.is(409)) => {
                    existing = self.world.fetch(kind, key, existing.as_deref()).await?.map(|live| live.object.into());
                    watched |= existing.as_ref().is_some_and(|object| self.is_watched_as_ours(desired, object));
                    refused = error.into();
                }
                Err(error) => {
                    if error.is_uncertain() && !self.parent.is_superseded() {
                        self.memory.lock().rare().uncertain.insert((kind.clone(), key.clone()));
                    }
                    return Ok(self.left_as(desired, State::Failed(explained(error).about(desired.id())), existing));
                }
            }
        }
        Ok(self.left_as(desired, State::Failed(refused.about(desired.id())), existing))
    }

    /// What exists, and whether a change to it would wake the parent.
    async fn look_up(&self, desired: &DesiredChild) -> Answer<(Option<Arc<Object>>, bool)> {
        let (kind, key) = (&desired.kind, desired.key());
        match desired.options.mode {
            Mode::Patch => Ok((self.world.occupant(kind, key).await?, true)),
            Mode::Keep | Mode::Delete => Ok((self.existing(desired).await?, true)),
            Mode::Apply | Mode::Create => match self.world.child(kind, key).await? {
                Lookup::Found(object) => Ok((Some(object), true)),
                Lookup::Absent => Ok((None, true)),
                // A new parent just tries to create. An older one looks first, or each restart would repeat a refused write.
                Lookup::Unmarked if self.controller().owns_status && self.parent.object.field("status").is_null() => {
                    Ok((None, false))
                }
                Lookup::Unmarked => {
                    let live = self.world.fetch(kind, key, None).await?.map(|live| Arc::new(live.object));
                    let watched = live.as_ref().is_some_and(|object| self.is_watched_as_ours(desired, object));
                    Ok((live, watched))
                }
            },
        }
    }

    fn is_watched_as_ours(&self, desired: &DesiredChild, object: &Object) -> bool {
        object.is_marked() && self.is_ours(desired.id(), object)
    }

    /// An object that is in the way is not shown to the plugin.
    fn left_as(&self, desired: &DesiredChild, state: State, object: Option<Arc<Object>>) -> Standing {
        let foreign = |object: &Arc<Object>| {
            let in_the_way = desired.options.mode == Mode::Apply && !matches!(state, State::Unchanged);
            in_the_way && !self.is_ours(desired.id(), object)
        };
        let object = object.filter(|object| !foreign(object));
        Standing::new(state, object)
    }

    async fn send(&self, desired: &DesiredChild, write: Write) -> Written {
        self.world.write(&desired.kind, desired.key(), &write).await?.ok_or_else(gone)
    }

    async fn create(&self, desired: &DesiredChild) -> Written {
        self.confirm_parent_alive().await?;
        let carried = self.memory.lock().rare.as_ref().and_then(|rare| rare.carried.get(&desired.mark.key).cloned());
        let mut body = carried.map_or_else(|| desired.body.clone(), |carried| desired.body_over(&carried));
        if !desired.options.initial.is_empty() {
            self.note_secret(&desired.kind, || body.to_string().into());
        }
        let manager = self.owner.manager();
        if desired.options.mode == Mode::Create {
            return self.send(desired, Write::Post { body, manager }).await;
        }
        body["metadata"]["resourceVersion"] = ONLY_IF_ABSENT.into();
        self.send(desired, Write::Apply { body, manager, replaceable: false }).await
    }

    async fn update(&self, desired: &DesiredChild, mut live: Arc<Object>, why: &Why) -> Written {
        let adds_reference = desired.mark.owner_reference && !live.meta().refers_to(&self.owner.reference.uid);
        if *why == Why::TakingOver || adds_reference {
            // A reference to a parent that has gone would have the garbage collector delete the object.
            self.confirm_parent_alive().await?;
        }
        let mut older = desired.mark.took_from.clone();
        if let Claim::Ours(Some(mark)) = self.owner.claim(desired.id(), live.meta()) {
            older.retain(|manager| !mark.took_from.contains(manager));
        }
        if !older.is_empty() {
            live = self
                .edit_managers(desired, live, |all| take_fields(&desired.kind, all, &older, &self.owner.manager()))
                .await?;
        }
        let mut body = desired.body.clone();
        if !desired.options.initial.is_empty() {
            live = self.world.full(&desired.kind, live).await?.ok_or_else(gone)?;
            self.note_secret(&desired.kind, || live.json().clone());
            body = desired.body_over(&live.value());
        }
        let guarded = *why == Why::TakingOver || !desired.options.initial.is_empty();
        let may_replace = desired.options.replace && *why == Why::Changed;
        let mut written = match self.apply(desired, &body, &live, guarded, may_replace).await {
            // An apply merges list items by key, so it cannot undo an edit to a key, such as a Service's port.
            Err(error)
                if error.is(422) && (matches!(why, Why::Drifted(_)) || error.message.contains("Duplicate value")) =>
            {
                let merged = self
                    .overwrite(desired, &body, &live)
                    .await
                    .map_err(|second| if second.is(422) { error } else { second })?;
                self.apply(desired, &body, &merged, guarded, false).await?
            }
            Err(error) if error.is(422) && may_replace => return self.replace(desired, live, body, error).await,
            written => written?,
        };
        let repair = self.owner.repair_manager();
        if written.has_manager(&repair) {
            let others = |all: &[Value]| Some(all.iter().filter(|entry| entry["manager"] != repair).cloned().collect());
            written = self.edit_managers(desired, written, others).await?;
        }
        if written.meta().refers_to(&self.owner.reference.uid) != desired.mark.owner_reference {
            // Another manager's reference to the parent would let the garbage collector overrule the lifetime.
            written = self.remark(&desired.kind, &desired.mark, &written).await?;
        }
        Ok(written)
    }

    /// The UID keeps it from bringing a deleted object back.
    async fn apply(
        &self,
        desired: &DesiredChild,
        body: &Value,
        live: &Object,
        guarded: bool,
        replaceable: bool,
    ) -> Written {
        let (mut body, meta) = (body.clone(), live.meta());
        body["metadata"]["uid"] = meta.uid.as_str().into();
        if guarded {
            body["metadata"]["resourceVersion"] = meta.resource_version.as_str().into();
        }
        self.send(desired, Write::Apply { body, manager: self.owner.manager(), replaceable }).await
    }

    async fn overwrite(&self, desired: &DesiredChild, body: &Value, live: &Object) -> Written {
        let mut body = body.clone();
        // A merge patch replaces lists, and those in metadata are shared with others.
        body["metadata"] = json!({"resourceVersion": live.meta().resource_version});
        self.send(desired, Write::Merge { body, manager: self.owner.repair_manager() }).await
    }

    /// The server's words are no guide to whether a field is immutable. A dry run that fails only because the name is
    /// taken shows that the new object is valid.
    async fn replace(&self, desired: &DesiredChild, live: Arc<Object>, body: Value, error: ApiError) -> Written {
        let trial = Write::Post { body: body.clone(), manager: self.owner.manager() };
        match self.world.dry_run(&desired.kind, desired.key(), &trial).await {
            Err(taken) if taken.is(409) => {}
            Err(invalid) if invalid.is(422) => return Err(invalid),
            _ => return Err(error),
        }
        if !desired.options.initial.is_empty() {
            self.memory.lock().rare().carried.insert(desired.mark.key.clone(), body);
        }
        let standing = self.delete(&desired.kind, desired.id(), live, DeleteReason::of(desired)).await;
        match (standing.state, standing.object) {
            (State::Deleted | State::Absent, _) => self.create(desired).await,
            (State::Blocked(_), Ok(Some(left))) if left.terminating => Ok(left),
            (State::Failed(failure), _) => Err(failure.about("cannot replace it").into()),
            _ => Err(error),
        }
    }

    async fn edit_managers(
        &self,
        desired: &DesiredChild,
        known: Arc<Object>,
        edit: impl Fn(&[Value]) -> Option<Vec<Value>>,
    ) -> Written {
        let live = self.world.fetch(&desired.kind, desired.key(), Some(&known)).await?.ok_or_else(gone)?;
        if (live.object.uid_hash, live.object.version) != (known.uid_hash, known.version) {
            return Err(ApiError::new(409, "it changed during the write"));
        }
        let Some(entries) = edit(&live.managed_fields()) else { return Ok(known) };
        let body = json!({"metadata": {"resourceVersion": known.meta().resource_version, "managedFields": entries}});
        self.send(desired, Write::Merge { body, manager: self.owner.manager() }).await
    }

    async fn remark(&self, kind: &Kind, mark: &Mark, live: &Object) -> Written {
        self.confirm_parent_alive().await?;
        let meta = live.meta();
        let mut references = meta.owner_references.clone();
        references.retain(|reference| !self.owner.is_namesake(reference));
        references.extend(mark.owner_reference.then(|| self.owner.reference.clone()));
        let metadata = json!({
            "resourceVersion": meta.resource_version,
            "labels": {mark::LABEL: self.owner.plugin},
            "annotations": {mark::ANNOTATION: mark.text()},
            "ownerReferences": references,
        });
        let write = Write::Merge { body: json!({"metadata": metadata}), manager: self.owner.manager() };
        self.world.write(kind, &live.key, &write).await?.ok_or_else(gone)
    }

    /// A restore from backup strips owner references. A child that is only kept would never get its own back, and
    /// would then outlive the parent and make its deletion look like an orphaning.
    pub(super) async fn restore_reference(&self, kind: &Kind, id: &Id, standing: &mut Standing) {
        let (State::Kept, Ok(Some(live))) = (&standing.state, &standing.object) else { return };
        let meta = live.meta();
        if let Claim::Ours(Some(mark)) = self.owner.claim(id, meta)
            && mark.owner_reference
            && !meta.refers_to(&self.owner.reference.uid)
            && !live.terminating
        {
            match self.remark(kind, mark, live).await {
                Ok(written) => standing.object = Ok(Some(written)),
                Err(error) if error.is_stale() => {}
                Err(error) => standing.state = State::Failed(error.about(id)),
            }
        }
    }

    async fn patch(&self, desired: &DesiredChild, live: &Object) -> Written {
        let (mut body, withdraw) = (desired.body.clone(), desired.options.withdraw);
        body["metadata"]["uid"] = live.meta().uid.as_str().into();
        let written = self
            .send(desired, Write::Apply { body, manager: self.owner.patch_manager(withdraw), replaceable: false })
            .await?;
        let former = self.owner.patch_manager(!withdraw);
        if written.has_manager(&former) {
            self.apply_nothing(&desired.kind, &written, former).await?.ok_or_else(gone)
        } else {
            Ok(written)
        }
    }

    /// Who took a field. That costs a read, so it is asked only once the field has been repaired before.
    async fn rivals(&self, desired: &DesiredChild, action: &Action) -> Vec<String> {
        let repaired_before =
            self.memory.lock().rare.as_ref().is_some_and(|rare| rare.rewrites.contains_key(&desired.mark.key));
        let (Action::Update(Why::Drifted(path)), true) = (action, repaired_before) else { return Vec::new() };
        let live = self.world.fetch(&desired.kind, desired.key(), None).await.ok().flatten();
        live.map(|live| drift::rivals(&live.managed_fields(), &desired.body, path)).unwrap_or_default()
    }

    fn note_write(&self, desired: &DesiredChild, action: &Action, written: &Object, rivals: &[String]) {
        let (id, key) = (desired.id(), &desired.mark.key);
        let mut memory = self.memory.lock();
        if !matches!(decide(&self.owner, desired, Some(written), |_| false), Action::Nothing(_)) {
            memory.rare().accepted.insert(key.clone(), fingerprint(&self.owner, desired, written));
        }
        memory.rare.iter_mut().for_each(|rare| _ = rare.carried.remove(key));
        let same_inputs = memory.same_inputs;
        let description = match action {
            Action::Update(Why::Drifted(path)) if rivals.is_empty() => {
                format!("another writer keeps removing {path} of {id}")
            }
            Action::Update(Why::Drifted(path)) => format!(
                "manager {} keeps changing {path} of {id}; stop it, or leave the field to it",
                rivals.join(" or ")
            ),
            Action::Patch => format!("the patch of {id} keeps being undone or changing"),
            Action::Create if same_inputs => format!("another writer keeps deleting {id}"),
            Action::Update(Why::Changed) if same_inputs => {
                format!(
                    "the plan for {id} differs on every pass though its inputs do not; keep random values and times out of it"
                )
            }
            _ => return,
        };
        let (body, rewrites) = (quick_hash(desired.enforced().to_string()), &mut memory.rare().rewrites);
        let earlier =
            rewrites.get(key).filter(|earlier| same_inputs || earlier.desired == body).map(|earlier| earlier.streak);
        rewrites.insert(
            key.clone(),
            Rewrites { streak: Streak::extend(earlier, FIGHT, Instant::now()), desired: body, description },
        );
    }
}

/// Adds the remedy, or the right cause, where the API server's answer lacks it.
fn explained(error: ApiError) -> Error {
    let message = &error.message;
    if message.contains("failed to create typed patch object") {
        Error::invalid(message)
    } else if message.contains("invalid group/version") {
        Error::invalid(format!(
            "{message}; an entry of metadata.managedFields names a version that is no longer served: remove that entry"
        ))
    } else {
        error.into()
    }
}
