//! Checks a plan as a whole and turns each child into what the host will write.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{kinds, stated::StatedFields, steps};
use crate::{
    abi::{
        error::{Cause, Error},
        guest::Namespaces,
        plan::{Child, Lifetime, Mode, Plan, Subresource},
    },
    children::order,
    object::{
        Id, Key,
        kind::Kind,
        mark::{self, Mark},
        owner::Owner,
        pointer,
    },
    plugin::{
        limits::{KEY_BYTES, NESTING, OBJECT_BYTES, OPTION_ENTRIES},
        manifest::Controller,
        scope::PassScope,
    },
    text::{cut, is_object_name, short_hash},
};

/// One checked child.
#[derive(Clone, Debug)]
pub struct DesiredChild {
    pub kind: Kind,
    /// What its mark should say.
    pub mark: Mark,
    /// The options as given; `object` has moved to `body`.
    pub options: Child,
    /// Indexes into the plan: `after` and `requires` together.
    pub after: Vec<usize>,
    pub requires: Vec<usize>,
    /// The object to write, with the mark and the owner reference unless it is a patch.
    pub body: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Desired {
    pub children: Vec<DesiredChild>,
    pub prune: bool,
    /// Groups whose planning failed, and whose children are therefore not pruned.
    pub kept_groups: Vec<String>,
}

/// Metadata that the API server sets, which is there when a plugin hands back an object that it has read.
const SERVER_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

impl Desired {
    pub fn check(
        plan: &Plan,
        controller: &Controller,
        owner: &Owner,
        scope: PassScope,
        most_children: usize,
    ) -> Result<Self, Error> {
        if let Some(first_too_many) = plan.children.get(most_children) {
            let message = format!(
                "the plan has {} children and the limit is {most_children}; plan fewer or raise limits.children",
                plan.children.len()
            );
            return Err(Error::new(Cause::TooLarge, message).about(named(&first_too_many.key)));
        }
        let mut index_of = HashMap::new();
        for (index, child) in plan.children.iter().enumerate() {
            if index_of.insert(child.key.clone(), index).is_some() {
                return Err(Error::invalid("duplicate key; give each child its own").about(named(&child.key)));
            }
        }
        let mut key_of = HashMap::new();
        let mut children = Vec::with_capacity(plan.children.len());
        for child in plan.children.iter().cloned() {
            let name = named(&child.key);
            let desired =
                DesiredChild::check(child, &index_of, controller, owner, scope).map_err(|why| why.about(&name))?;
            let part = (desired.options.subresource, desired.options.mode == Mode::Evict);
            if let Some(other) = key_of.insert((desired.id().clone(), part), name.clone()) {
                let message = format!("duplicate object: {other} is {} too; plan it once", desired.id());
                return Err(Error::invalid(message).about(name));
            }
            children.push(desired);
        }
        order_subresources(&mut children);
        if let Some(cycle) = order::find_cycle(&children.iter().map(|child| &child.after[..]).collect::<Vec<_>>()) {
            let keys: Vec<_> = cycle.iter().map(|&index| children[index].mark.key.as_str()).collect();
            let message = format!("a cycle in after or requires ({}); remove one link", cut(&keys.join(" -> "), 1000));
            return Err(Error::invalid(message).about(named(keys[0])));
        }
        withhold_references(&mut children);
        for child in children.iter_mut().filter(|child| !child.options.mode.is_unmarked()) {
            stamp(&mut child.body, &child.mark, owner);
        }
        Ok(Self { children, prune: !plan.prune_nothing, kept_groups: plan.kept_groups.clone() })
    }

    /// Whether the plan says all that should exist.
    pub fn is_complete(&self) -> bool {
        self.prune && self.kept_groups.is_empty()
    }

    /// Whether a child that has left the plan may be pruned. One that is in no group may have been moved into a kept one.
    pub fn prunes(&self, key: &str) -> bool {
        let is_in = |group: &String| key.strip_prefix(group.as_str()).is_some_and(|rest| rest.starts_with('/'));
        self.is_complete() || (self.prune && key.contains('/') && !self.kept_groups.iter().any(is_in))
    }

    /// Whether garbage collection alone would leave something behind.
    pub fn need_finalizer(&self) -> bool {
        self.children.iter().any(|child| match child.options.mode {
            Mode::Apply | Mode::Create => child.mark.needs_finalizer(),
            Mode::Patch => child.options.withdraw,
            Mode::Keep | Mode::Delete | Mode::Evict => false,
        })
    }
}

/// A child has to exist before its status or its scale can be written, unless the plan orders the two the other way round.
fn order_subresources(children: &mut [DesiredChild]) {
    for index in 0..children.len() {
        if children[index].options.subresource.is_none() {
            continue;
        }
        let is_its_object = |other: &DesiredChild| {
            let is_written = matches!(other.options.mode, Mode::Apply | Mode::Create);
            is_written && other.id() == children[index].id() && !other.after.contains(&index)
        };
        let object = children.iter().position(is_its_object);
        children[index].after.extend(object);
    }
}

/// The garbage collector ignores order, so a child that has to outlive another gets no owner reference, and the host deletes
/// it. That is needed if the other has a finalizer, which may depend on this child, or if the plan asks for it.
fn withhold_references(children: &mut [DesiredChild]) {
    let is_deleted =
        |child: &DesiredChild| child.mark.lifetime != Lifetime::Forever && !child.options.mode.is_unmarked();
    let asks = |child: &DesiredChild| {
        let has_finalizer = child.body["metadata"].get("finalizers").is_some();
        is_deleted(child) && (has_finalizer || child.options.ordered_deletion)
    };
    let mut later: Vec<usize> = (0..children.len()).filter(|&index| asks(&children[index])).collect();
    let mut seen: HashSet<usize> = later.iter().copied().collect();
    while let Some(index) = later.pop() {
        let mut earlier = children[index].after.clone();
        let mut reached = HashSet::new();
        while let Some(other) = earlier.pop() {
            if !reached.insert(other) {
                continue;
            }
            // Clean-up knows the order from marks alone, and never deletes this one, so the mark links past it.
            if !is_deleted(&children[other]) {
                earlier.extend(&children[other].after);
                continue;
            }
            children[other].mark.owner_reference = false;
            let key = children[other].mark.key.clone();
            if let Err(position) = children[index].mark.after.binary_search(&key) {
                children[index].mark.after.insert(position, key);
            }
            if seen.insert(other) {
                later.push(other);
            }
        }
    }
}

fn named(key: &str) -> String {
    format!("child {:?}", cut(key, 100))
}

fn refuse_if(wrong: bool, message: &str) -> Result<(), Error> {
    if wrong { Err(Error::invalid(message)) } else { Ok(()) }
}

/// Parses a child or a status body.
pub fn parse_body(text: &str) -> Result<Value, Error> {
    if text.len() > OBJECT_BYTES {
        let message = format!("it is too large: it has {} bytes and the limit is {OBJECT_BYTES}", text.len());
        return Err(Error::new(Cause::TooLarge, message));
    }
    let mut body: Value =
        serde_json::from_str(text).map_err(|error| Error::invalid(format!("it is not valid JSON: {error}")))?;
    refuse_if(!body.is_object(), "it must be a JSON object")?;
    if pointer::depth(&body) > NESTING {
        return Err(Error::new(Cause::TooLarge, format!("its nesting is past the limit of {NESTING} levels")));
    }
    pointer::drop_nulls(&mut body);
    Ok(body)
}

/// Deleting one of these destroys what it contains.
fn default_lifetime(kind: &Kind) -> Lifetime {
    let container = ["Namespace", "PersistentVolume", "PersistentVolumeClaim"].iter().any(|name| kind.is("", name))
        || kind.is("apiextensions.k8s.io", "CustomResourceDefinition");
    if container { Lifetime::Forever } else { Lifetime::Managed }
}

fn check_options(child: &Child, lifetime: Lifetime) -> Result<(), Error> {
    refuse_if(child.key.is_empty(), "the key is empty; give it one")?;
    refuse_if(child.key == mark::STASH_KEY, "the host uses that key; choose another")?;
    let longest = [&child.after, &child.requires, &child.initial, &child.take_fields_from].map(Vec::len);
    if child.key.len() > KEY_BYTES || longest.iter().any(|entries| *entries > OPTION_ENTRIES) {
        let message = format!("the limits are {KEY_BYTES} bytes for a key and {OPTION_ENTRIES} entries for an option");
        return Err(Error::new(Cause::TooLarge, message));
    }
    let changes_in_place = child.replace || !child.take_fields_from.is_empty();
    let owns = child.lifetime.is_some() || child.adopt || !child.initial.is_empty() || !child.requires.is_empty();
    refuse_if(child.withdraw && child.mode != Mode::Patch, "withdraw is only for the mode patch; remove it")?;
    refuse_if(
        child.mode == Mode::Patch && (owns || changes_in_place),
        "a patch takes only the options after, withdraw and restore, since the object is someone else's; remove the others",
    )?;
    refuse_if(
        child.mode == Mode::Evict && (owns || changes_in_place),
        "an eviction takes only the option after; remove the others",
    )?;
    refuse_if(
        child.mode == Mode::Create && changes_in_place,
        "the mode create never changes an object; remove replace and takeFieldsFrom, or use the mode apply",
    )?;
    refuse_if(
        lifetime == Lifetime::Forever && (child.replace || !child.requires.is_empty()),
        "replace and requires would delete a child whose lifetime is forever; remove them, or set another lifetime",
    )?;
    for path in &child.initial {
        let segments: Vec<_> = path.split('/').collect();
        let allowed = match segments[..] {
            ["", "metadata", "labels" | "annotations", name] => !name.starts_with("windlass.dev~1"),
            ["", first, ..] => !["", "apiVersion", "kind", "metadata"].contains(&first) && segments.len() <= NESTING,
            _ => false,
        };
        let remedy = "must be a JSON pointer such as /spec/replicas, and within metadata name one label or annotation";
        refuse_if(!allowed, &format!("the initial path {:?} {remedy}", cut(path, 200)))?;
    }
    Ok(())
}

/// The API server would do this too, but the fields that we own would then name keys that the object does not have.
fn fold_string_data(body: &mut Value, initial: &mut [String]) -> Result<(), Error> {
    refuse_if(body.get("data").is_some_and(|data| !data.is_object()), "a Secret's data must be a map")?;
    if let Some(strings) = body.as_object_mut().and_then(|fields| fields.remove("stringData")) {
        let strings = strings.as_object().ok_or_else(|| Error::invalid("a Secret's stringData must be a map"))?;
        for (name, text) in strings {
            let text = text.as_str().ok_or_else(|| Error::invalid(format!("stringData.{name} must be a string")))?;
            body["data"][name] = BASE64_STANDARD.encode(text).into();
        }
    }
    for path in initial {
        if let Some(rest) = path.strip_prefix("/stringData") {
            *path = format!("/data{rest}");
        }
    }
    Ok(())
}

/// Leaves in `body` only what a client may state.
fn normalise(body: &mut Value, key: &Key, owner: &Owner) -> Result<(), Error> {
    pointer::remove(body, "/status");
    pointer::remove(body, "/metadata/namespace");
    pointer::remove(body, &pointer::join("/metadata/labels", mark::LABEL));
    pointer::remove(body, &pointer::join("/metadata/annotations", mark::ANNOTATION));
    let metadata = body["metadata"].as_object_mut().expect("it has a name");
    metadata.retain(|name, _| !SERVER_METADATA.contains(&name.as_str()));
    metadata.extend(key.namespace().map(|namespace| ("namespace".into(), namespace.into())));
    for name in ["labels", "annotations"] {
        refuse_if(metadata.get(name).is_some_and(|map| !map.is_object()), &format!("metadata.{name} must be a map"))?;
    }
    if let Some(references) = metadata.get_mut("ownerReferences") {
        let references = references.as_array_mut().ok_or_else(|| Error::invalid("ownerReferences must be a list"))?;
        references.retain(|reference| reference["uid"] != owner.reference.uid);
        let controlled = references.iter().any(|reference| reference["controller"] == true);
        refuse_if(controlled, "it names another controller in ownerReferences; remove that, the host sets the parent")?;
    }
    metadata.retain(|_, field| *field != json!({}) && *field != json!([]));
    Ok(())
}

impl DesiredChild {
    fn check(
        mut options: Child,
        index_of: &HashMap<String, usize>,
        controller: &Controller,
        owner: &Owner,
        scope: PassScope,
    ) -> Result<Self, Error> {
        let mut body = parse_body(&std::mem::take(&mut options.object))?;
        let (kind, key) = identify(&body, &options, controller, scope)?;
        let id = Id::new(kind, &key);
        refuse_if(id == owner.parent && options.mode != Mode::Patch, "it is the parent itself; use the mode patch")?;
        let lifetime = options.lifetime.unwrap_or_else(|| default_lifetime(kind));
        check_options(&options, lifetime)?;
        steps::check_options(&options, kind)?;
        refuse_if(
            id == owner.parent && options.subresource == Some(Subresource::Status),
            "it is the parent's own status; report that from the status hook",
        )?;
        if let Some(content) = steps::content(&options, &body)? {
            body = content;
            body["apiVersion"] = kind.api_version.as_str().into();
            body["kind"] = kind.kind.as_str().into();
            body["metadata"]["name"] = key.name().into();
        } else if options.mode == Mode::Patch {
            check_patch(&body, owner)?;
            normalise(&mut body, &key, owner)?;
        } else {
            normalise(&mut body, &key, owner)?;
            kinds::drop_placeholders(kind, &mut body);
        }
        if kind.is("", "Secret") {
            fold_string_data(&mut body, &mut options.initial)?;
        }

        let mut after_keys = [&options.after[..], &options.requires].concat();
        after_keys.sort();
        after_keys.dedup();
        let indexes = |keys: &[String]| -> Result<Vec<usize>, Error> {
            let missing =
                |key| format!("it comes after {}, which is not in the plan; add that or drop the link", named(key));
            keys.iter().map(|key| index_of.get(key).copied().ok_or_else(|| Error::invalid(missing(key)))).collect()
        };
        let (after, requires) = (indexes(&after_keys)?, indexes(&options.requires)?);

        refuse_if(
            !controller.has_parent() && (options.once.is_some() || options.restore),
            "once and restore are recorded on the parent, and this controller has none; remove them",
        )?;
        let legal = controller.has_parent()
            && scope.parent.namespace().is_none_or(|namespace| key.namespace() == Some(namespace));
        let owner_reference = legal && lifetime != Lifetime::Forever && !options.decline_owner_reference;
        let mark = owner.mark(id, options.key.clone(), lifetime, after_keys, owner_reference);
        let mut desired = Self { kind: kind.clone(), mark, options, after, requires, body };
        if desired.options.mode == Mode::Apply {
            desired.mark.hash = short_hash(&serde_json::to_vec(&desired.enforced()).expect("JSON has string keys"));
            desired.mark.took_from = desired.options.take_fields_from.clone();
        }
        Ok(desired)
    }

    pub fn id(&self) -> &Id {
        &self.mark.child
    }

    pub fn key(&self) -> &Key {
        &self.mark.child.key
    }

    /// The body with what is worked out only for a write, because it plays no part in finding drift.
    pub fn body_to_write(&self) -> Value {
        let mut body = self.body.clone();
        kinds::default_labels(&self.kind, &mut body);
        let mut mark = self.mark.clone();
        mark.fields = StatedFields::of(&self.body).text();
        body["metadata"]["annotations"][mark::ANNOTATION] = mark.text().into();
        body
    }

    /// The body with null for each `initial` path: what is hashed, and watched for drift.
    pub fn enforced(&self) -> std::borrow::Cow<'_, Value> {
        let mut body = std::borrow::Cow::Borrowed(&self.body);
        for path in &self.options.initial {
            if let Some(value) = body.to_mut().pointer_mut(path) {
                *value = Value::Null;
            }
        }
        body
    }
}

/// Adds the label, the mark and the owner reference.
pub(super) fn stamp(body: &mut Value, mark: &Mark, owner: &Owner) {
    let metadata = &mut body["metadata"];
    metadata["labels"][mark::LABEL] = owner.plugin.as_str().into();
    metadata["annotations"][mark::ANNOTATION] = mark.text().into();
    if mark.owner_reference {
        let mut references = metadata["ownerReferences"].as_array().cloned().unwrap_or_default();
        references.push(json!(owner.reference));
        metadata["ownerReferences"] = references.into();
    }
}

/// A patch that states one of these would be called `updated` and have no effect.
fn check_patch(body: &Value, owner: &Owner) -> Result<(), Error> {
    refuse_if(
        body.get("status").is_some_and(|status| *status != json!({})),
        "a patch cannot write status; use a patch of that subresource, or report the parent's own from the status hook",
    )?;
    let metadata = &body["metadata"];
    refuse_if(
        metadata["labels"].get(mark::LABEL).is_some() || metadata["annotations"].get(mark::ANNOTATION).is_some(),
        "a patch cannot set the host's own label or mark; state only the fields that it is to change",
    )?;
    refuse_if(
        metadata["ownerReferences"].as_array().into_iter().flatten().any(|it| it["uid"] == owner.reference.uid),
        "a patch cannot make the parent an owner; use the mode apply with adopt",
    )?;
    refuse_if(metadata.get("deletionTimestamp").is_some(), "a patch cannot delete an object; remove deletionTimestamp")
}

fn identify<'c>(
    body: &Value,
    &Child { mode, subresource, .. }: &Child,
    controller: &'c Controller,
    scope: PassScope,
) -> Result<(&'c Kind, Key), Error> {
    let metadata = &body["metadata"];
    refuse_if(
        metadata.get("generateName").is_some() && mode != Mode::Evict,
        "generateName would make a new object on every pass; set metadata.name, derived from the parent's name",
    )?;
    let (Some(api_version), Some(kind), Some(name)) =
        (body["apiVersion"].as_str(), body["kind"].as_str(), metadata["name"].as_str())
    else {
        return Err(Error::invalid("the object needs apiVersion, kind and metadata.name"));
    };
    if !is_object_name(name) {
        return Err(Error::invalid(format!("{:?} is not an object's name: 1 to 253 bytes, no / or %", cut(name, 100))));
    }
    let namespaces = match &metadata["namespace"] {
        Value::Null => Namespaces::Default,
        Value::String(name) if name.is_empty() => Namespaces::Default,
        Value::String(name) => Namespaces::One(name.clone()),
        _ => return Err(Error::invalid("metadata.namespace must be a string")),
    };
    let (grants, list) = match (mode, subresource) {
        (Mode::Patch, None) => (&controller.patches, "controller's patches"),
        (Mode::Patch, Some(Subresource::Status)) => {
            (&controller.patches, "controller's patches of the subresource status")
        }
        (Mode::Patch, Some(Subresource::Scale)) => {
            (&controller.patches, "controller's patches of the subresource scale")
        }
        (Mode::Evict, _) => (&controller.evicts, "controller's evicts"),
        _ => (&controller.writes, "controller's writes"),
    };
    let grants = grants.iter().filter(|grant| mode != Mode::Patch || grant.subresource == subresource);
    let retired = controller.retired.iter().filter(|_| matches!(mode, Mode::Keep | Mode::Delete));
    let (kind, namespace) = scope.resolve(grants.chain(retired), list, (api_version, kind), &namespaces)?;
    refuse_if(
        kind.namespaced && namespace.is_none(),
        "its parent is cluster-scoped, or it has none; set metadata.namespace",
    )?;
    Ok((kind, Key::new(&namespace.unwrap_or_default(), name)))
}
