//! Checks a plan as a whole and turns each child into what the host will write.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use super::{
    body::{parse_body, parsed_size, refuse_if, shape, stamp},
    kinds,
    memo::{Checked, Memo},
    stated::StatedFields,
    steps,
};
use crate::{
    abi::{
        error::{Cause, Error},
        guest::Namespaces,
        plan::{Child, Lifetime, Mode, Plan, Subresource},
    },
    children::order,
    object::{
        Id, Key, Object, keyed_hash,
        kind::Kind,
        mark::{self, Mark},
        owner::Owner,
    },
    plugin::{
        limits::{KEY_BYTES, MIB, NESTING, OPTION_ENTRIES},
        manifest::Controller,
        scope::PassScope,
    },
    text::{cut, is_object_name, short_hash},
};

/// The bodies of a larger plan are parsed again at each use.
pub const PARSED_BYTES_KEPT: usize = 4 * MIB;

/// One checked child.
#[derive(Clone, Debug)]
pub struct DesiredChild {
    pub kind: Kind,
    /// What its mark should say.
    pub mark: Mark,
    pub options: Child,
    /// Indexes into the plan: `after` and `requires` together.
    pub after: Vec<usize>,
    pub requires: Vec<usize>,
    owner: Arc<Owner>,
    /// None if it is not to be kept.
    body: Option<OnceLock<Arc<Value>>>,
    has_finalizers: bool,
    /// Stands for the text, the options and the parent.
    identity: u64,
    /// The `likeness` of a live object that was found to be as planned.
    settled: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Desired {
    pub children: Vec<DesiredChild>,
    pub prune: bool,
    /// Groups whose planning failed, and whose children are therefore not pruned.
    pub kept_groups: Vec<String>,
}

impl Desired {
    pub fn check(
        plan: &Plan,
        controller: &Controller,
        owner: &Owner,
        scope: PassScope,
        most_children: usize,
        memo: &Memo,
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
            if index_of.insert(child.key.as_str(), index).is_some() {
                return Err(Error::invalid("duplicate key; give each child its own").about(named(&child.key)));
            }
        }
        let mut key_of = HashMap::new();
        let mut children = Vec::with_capacity(plan.children.len());
        let keeps_bodies = plan.children.iter().map(|it| parsed_size(&*it.object)).sum::<usize>() <= PARSED_BYTES_KEPT;
        let checker = Checker { index_of, controller, owner: owner.clone().into(), scope, memo, keeps_bodies };
        for child in &plan.children {
            let desired = checker.check(child.clone()).map_err(|why| why.about(named(&child.key)))?;
            let part = (desired.options.subresource, desired.options.mode == Mode::Evict);
            if let Some(other) = key_of.insert((desired.id().clone(), part), &child.key) {
                let message = format!("duplicate object: {} is {} too; plan it once", named(other), desired.id());
                return Err(Error::invalid(message).about(named(&child.key)));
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
            if let Some(body) = child.body.as_mut().and_then(OnceLock::get_mut) {
                stamp(Arc::make_mut(body), &child.mark, owner);
            }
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
    let asks = |child: &DesiredChild| is_deleted(child) && (child.has_finalizers || child.options.ordered_deletion);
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

/// What the children of one plan are checked against.
struct Checker<'a> {
    index_of: HashMap<&'a str, usize>,
    controller: &'a Controller,
    owner: Arc<Owner>,
    scope: PassScope<'a>,
    memo: &'a Memo,
    keeps_bodies: bool,
}

impl Checker<'_> {
    /// All that needs the text parsed. It also gives the body, without the mark.
    fn check_text(&self, options: &Child) -> Result<(Checked, Value), Error> {
        let body = parse_body(&options.object)?;
        let (kind, key) = identify(&body, options, self.controller, self.scope)?;
        let is_parent = Id::new(kind, &key) == self.owner.parent;
        refuse_if(is_parent && options.mode != Mode::Patch, "it is the parent itself; use the mode patch")?;
        check_options(options, options.lifetime.unwrap_or_else(|| default_lifetime(kind)))?;
        steps::check_options(options, kind)?;
        refuse_if(
            is_parent && options.subresource == Some(Subresource::Status),
            "it is the parent's own status; report that from the status hook",
        )?;
        let body = shape(body, options, kind, &key, &self.owner)?;
        let has_finalizers = body["metadata"].get("finalizers").is_some();
        Ok((Checked { kind: kind.clone(), key, has_finalizers, hash: String::new(), settled: None }, body))
    }

    fn check(&self, mut options: Child) -> Result<DesiredChild, Error> {
        let Self { index_of, controller, owner, scope, .. } = self;
        let identity = keyed_hash((&options, &owner.parent, &owner.reference.uid));
        let (Checked { kind, key, has_finalizers, mut hash, settled }, body) =
            match self.memo.recall(identity, controller) {
                Some(checked) => (checked, None),
                None => self.check_text(&options).map(|(checked, body)| (checked, Some(Arc::new(body))))?,
            };
        for path in options.initial.iter_mut().filter(|_| kind.is("", "Secret")) {
            if let Some(rest) = path.strip_prefix("/stringData") {
                *path = format!("/data{rest}");
            }
        }
        if let Some(body) = body.clone().filter(|_| options.mode == Mode::Apply) {
            hash = short_hash(&serde_json::to_vec(&*without_initial(body, &options)).expect("JSON has string keys"));
        }

        let mut after_keys = [&options.after[..], &options.requires].concat();
        after_keys.sort();
        after_keys.dedup();
        let indexes = |keys: &[String]| -> Result<Vec<usize>, Error> {
            let missing =
                |key| format!("it comes after {}, which is not in the plan; add that or drop the link", named(key));
            keys.iter()
                .map(|key| index_of.get(key.as_str()).copied().ok_or_else(|| Error::invalid(missing(key))))
                .collect()
        };
        let (after, requires) = (indexes(&after_keys)?, indexes(&options.requires)?);

        refuse_if(
            !controller.has_parent() && (options.once.is_some() || options.restore),
            "once and restore are recorded on the parent, and this controller has none; remove them",
        )?;
        let legal = controller.has_parent()
            && scope.parent.namespace().is_none_or(|namespace| key.namespace() == Some(namespace));
        let lifetime = options.lifetime.unwrap_or_else(|| default_lifetime(&kind));
        let owner_reference = legal && lifetime != Lifetime::Forever && !options.decline_owner_reference;
        let mut mark = owner.mark(Id::new(&kind, &key), options.key.clone(), lifetime, after_keys, owner_reference);
        if options.mode == Mode::Apply {
            (mark.hash, mark.took_from) = (hash, options.take_fields_from.clone());
        }
        let body = self.keeps_bodies.then(|| body.map(OnceLock::from).unwrap_or_default());
        let owner = owner.clone();
        Ok(DesiredChild { kind, mark, options, after, requires, owner, body, has_finalizers, identity, settled })
    }
}

fn without_initial(mut body: Arc<Value>, options: &Child) -> Arc<Value> {
    for path in &options.initial {
        if let Some(value) = Arc::make_mut(&mut body).pointer_mut(path) {
            *value = Value::Null;
        }
    }
    body
}

impl DesiredChild {
    /// The object to write, with the mark and the owner reference unless it is a patch.
    pub fn body(&self) -> Arc<Value> {
        let build = || {
            let shaped = |body| shape(body, &self.options, &self.kind, self.key(), &self.owner);
            let mut body = parse_body(&self.options.object).and_then(shaped).expect("this text has been checked");
            if !self.options.mode.is_unmarked() {
                stamp(&mut body, &self.mark, &self.owner);
            }
            Arc::new(body)
        };
        self.body.as_ref().map_or_else(build, |kept| kept.get_or_init(build).clone())
    }

    /// Stands for a live object together with the parts of the mark that depend on the plan's other children.
    fn likeness(&self, live: &Object) -> Option<u64> {
        Some(keyed_hash((live.substance()?, &self.mark.after, self.mark.owner_reference)))
    }

    /// Whether an earlier pass has compared this very text with this very object, and found nothing to do.
    pub fn is_known_settled(&self, live: &Object) -> bool {
        self.settled.is_some() && self.settled == self.likeness(live)
    }

    /// For a child that `decide` has found unchanged.
    pub fn remember_settled(&self, live: &Object, controller: &Controller, memo: &Memo) {
        let settled = self.likeness(live);
        if self.options.mode == Mode::Apply && settled != self.settled {
            let (kind, key, hash) = (self.kind.clone(), self.key().clone(), self.mark.hash.clone());
            memo.keep(
                self.identity,
                Checked { kind, key, has_finalizers: self.has_finalizers, hash, settled },
                controller,
            );
        }
    }

    pub fn id(&self) -> &Id {
        &self.mark.child
    }

    pub fn key(&self) -> &Key {
        &self.mark.child.key
    }

    /// The body with what is worked out only for a write, because it plays no part in finding drift.
    pub fn body_to_write(&self) -> Value {
        let mut body = Arc::unwrap_or_clone(self.body());
        let mut mark = self.mark.clone();
        mark.fields = StatedFields::of(&body).text();
        kinds::default_labels(&self.kind, &mut body);
        body["metadata"]["annotations"][mark::ANNOTATION] = mark.text().into();
        body
    }

    /// The body with null for each `initial` path: what is hashed, and watched for drift.
    pub fn enforced(&self) -> Arc<Value> {
        without_initial(self.body(), &self.options)
    }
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
