//! Who has read what, so that a change wakes exactly the parents concerned.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use windlass_core::{
    object::{Key, Object, Projection, quick_hash, selector::Selector},
    plugin::limits::{KIB, MIB},
};

/// A hash of the cache and what was asked of it. A collision would only cause a needless pass.
pub(crate) type ReadId = u64;

#[derive(Clone)]
pub(crate) struct Read {
    pub id: ReadId,
    /// For a list: a hash of the cache and the namespace, and the selector.
    list: Option<Box<(u64, Selector)>>,
}

impl Read {
    pub fn get(cache: u64, key: &Key) -> Self {
        Self { id: quick_hash((cache, key)), list: None }
    }

    /// Any change to an object that has this `Owner::index`.
    pub fn owned_by(owner: u64) -> Self {
        Self { id: owner, list: None }
    }

    pub fn list(cache: u64, namespace: Option<&str>, selector: &Selector) -> Self {
        let place = quick_hash((cache, namespace));
        Self { id: quick_hash((place, selector)), list: Some((place, selector.clone()).into()) }
    }

    /// In the index, which may have a second copy of the selector.
    fn size(&self) -> usize {
        ENTRY_BYTES + self.list.as_deref().map_or(0, |(_, selector)| 2 * selector.size())
    }
}

const ENTRY_BYTES: usize = 128;
/// Subscriptions outlast their pass, so the memory budget cannot bound them. Each parent has this much for its own.
const OWN_BYTES: usize = 4 * KIB;
/// What the parents of one controller share beyond that.
const SHARED_BYTES: usize = 32 * MIB;

/// Of all the selections of one controller. A parent whose selection does not fit counts as reading whole objects.
const MOST_NAMES: usize = 16_384;
/// Comparing holds up the watch, so after this many different selections a change wakes the other readers anyway.
const MOST_COMPARISONS: usize = 32;

#[derive(Clone, Default)]
pub(crate) struct Subscription {
    pub by_desire: bool,
    /// None for all.
    pub fields: Option<Arc<Projection>>,
}

impl Subscription {
    pub fn widen(&mut self, other: &Self) {
        self.by_desire |= other.by_desire;
        if self.fields != other.fields {
            self.fields = self.fields.take().zip(other.fields.as_ref()).map(|(mut ours, theirs)| {
                Arc::make_mut(&mut ours).widen(theirs);
                ours
            });
        }
    }
}

/// The parents of one controller mostly ask for the same fields.
#[derive(Default)]
struct Projections {
    all: HashSet<Arc<Projection>>,
    names: usize,
}

impl Projections {
    fn share(&mut self, subscription: &mut Subscription) {
        let Some(fields) = &mut subscription.fields else { return };
        if let Some(known) = self.all.get(fields) {
            *fields = known.clone();
            return;
        }
        let size = fields.size();
        if self.names + size > MOST_NAMES {
            let unused = self.all.extract_if(|known| Arc::strong_count(known) == 1);
            self.names -= unused.map(|fields| fields.size()).sum::<usize>();
        }
        if self.names + size > MOST_NAMES {
            subscription.fields = None;
        } else {
            self.names += size;
            self.all.insert(fields.clone());
        }
    }
}

struct Reads {
    all: Vec<Read>,
    bytes: usize,
}

impl Reads {
    fn shared_bytes(&self) -> usize {
        self.bytes.saturating_sub(OWN_BYTES)
    }
}

#[derive(Default)]
pub(crate) struct ReadIndex {
    readers: BTreeMap<(ReadId, Key), Subscription>,
    projections: Projections,
    selectors: HashMap<u64, HashMap<ReadId, Selector>>,
    by_parent: HashMap<Key, Reads>,
    shared_bytes: usize,
}

impl ReadIndex {
    /// The read of this cache, or one of the whole cache if there is no room. That costs passes, and misses no change.
    pub fn fitted(&self, parent: &Key, cache: u64, read: Read, subscription: &mut Subscription) -> Read {
        let size = read.size();
        let fits = self.shared_bytes + size <= SHARED_BYTES
            || self.by_parent.get(parent).map_or(0, |reads| reads.bytes) + size <= OWN_BYTES
            || self.readers.contains_key(&(read.id, parent.clone()));
        if fits {
            return read;
        }
        // The fields need not show that an object has entered or left a selector.
        subscription.fields = None;
        Read::list(cache, None, &Selector::default())
    }

    /// `of_pass` is what the pass under way has asked of this read so far. It is left holding nothing of its own.
    pub fn add(&mut self, parent: &Key, read: Read, of_pass: &mut Subscription) {
        self.projections.share(of_pass);
        if let Some(known) = self.readers.get_mut(&(read.id, parent.clone())) {
            known.widen(of_pass);
            return self.projections.share(known);
        }
        self.readers.insert((read.id, parent.clone()), of_pass.clone());
        if let Some((place, selector)) = read.list.as_deref() {
            self.selectors.entry(*place).or_default().entry(read.id).or_insert_with(|| selector.clone());
        }
        let first = || Reads { all: Vec::with_capacity(1), bytes: 0 };
        let reads = self.by_parent.entry(parent.clone()).or_insert_with(first);
        self.shared_bytes -= reads.shared_bytes();
        reads.bytes += read.size();
        self.shared_bytes += reads.shared_bytes();
        reads.all.push(read);
    }

    /// Ends the parent's other subscriptions.
    pub fn keep_only(&mut self, parent: &Key, mut kept: HashMap<ReadId, Subscription>) {
        let Some(mut reads) = self.by_parent.remove(parent) else { return };
        self.shared_bytes -= reads.shared_bytes();
        reads.all.retain(|read| {
            let entry = (read.id, parent.clone());
            if let Some(subscription) = kept.remove(&read.id) {
                self.readers.insert(entry, subscription);
                return true;
            }
            self.readers.remove(&entry);
            reads.bytes -= read.size();
            if let Some((collection, _)) = read.list.as_deref()
                && self.readers_of(read.id).next().is_none()
                && let Some(selectors) = self.selectors.get_mut(collection)
                && selectors.remove(&read.id).is_some()
                && selectors.is_empty()
            {
                self.selectors.remove(collection);
            }
            false
        });
        self.shared_bytes += reads.shared_bytes();
        if !reads.all.is_empty() {
            reads.all.shrink_to(2 * reads.all.len());
            self.by_parent.insert(parent.clone(), reads);
        }
    }

    fn readers_of(&self, id: ReadId) -> impl Iterator<Item = (&Key, &Subscription)> {
        let entries = self.readers.range((id, Key::new("", ""))..).take_while(move |((other, _), _)| *other == id);
        entries.map(|((_, parent), subscription)| (parent, subscription))
    }

    /// `states` are the object before and after. A parent may be named more than once, each time with
    /// whether `desire` made the read.
    pub fn concerned(&self, cache: u64, states: &[&Object]) -> Vec<(Key, bool)> {
        if self.readers.is_empty() || states.is_empty() {
            return Vec::new();
        }
        let key = &states[0].key;
        let collections =
            [None].into_iter().chain(key.namespace().map(Some)).map(|namespace| quick_hash((cache, namespace)));
        let lists = collections.filter_map(|collection| self.selectors.get(&collection)).flatten();
        let matching =
            lists.map(|(id, selector)| (*id, states.iter().filter(|object| object.matches(selector)).count()));
        let mut compared = HashMap::new();
        // A cache of metadata cannot show what has changed in a body.
        let mut differs = |fields: &Arc<Projection>| {
            let gives_up = !states[1].full || compared.len() >= MOST_COMPARISONS;
            let compare = || gives_up || fields.differs(states[0].json(), states[1].json());
            *compared.entry(Arc::as_ptr(fields)).or_insert_with(compare)
        };
        let mut concerned = Vec::new();
        for (id, seen) in matching.chain([(Read::get(cache, key).id, states.len())]).filter(|(_, seen)| *seen > 0) {
            let readers =
                self.readers_of(id).filter(|(_, it)| seen == 1 || it.fields.as_ref().is_none_or(&mut differs));
            concerned.extend(readers.map(|(parent, subscription)| (parent.clone(), subscription.by_desire)));
        }
        let owners = states[0].owners.iter().flat_map(|owner| self.readers_of(Read::owned_by(*owner).id));
        concerned.extend(owners.map(|(parent, _)| (parent.clone(), false)));
        concerned
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_core::object::{Kind, pointer};

    use super::*;

    fn object(namespace: &str, tier: &str) -> Object {
        let value = json!({"metadata": {"namespace": namespace, "name": "x", "labels": {"tier": tier}}});
        Object::from_value(&value, &Kind::new("v1", "Pod", "pods", true)).unwrap()
    }

    #[test]
    fn a_change_concerns_those_who_asked_for_it_before_or_after() {
        let (getter, lister) = (Key::new("n", "getter"), Key::new("n", "lister"));
        let mut index = ReadIndex::default();
        index.add(&getter, Read::get(1, &Key::new("n", "x")), &mut Subscription::default());
        index.add(
            &lister,
            Read::list(1, Some("n"), &"tier=web".parse().unwrap()),
            &mut Subscription { by_desire: true, fields: None },
        );

        assert_eq!(
            index.concerned(1, &[&object("n", "web"), &object("n", "db")]),
            [(lister.clone(), true), (getter.clone(), false)]
        );
        assert_eq!(index.concerned(1, &[&object("n", "db")]), [(getter.clone(), false)]);
        assert_eq!(index.concerned(1, &[&object("other", "web")]), []);
        assert_eq!(index.concerned(2, &[&object("n", "web")]), []);

        [getter, lister].iter().for_each(|parent| index.keep_only(parent, HashMap::new()));
        assert!(index.readers.is_empty() && index.selectors.is_empty() && index.by_parent.is_empty());
    }

    #[test]
    fn selections_beyond_the_limit_count_as_whole_objects_until_others_have_ended() {
        let (mut index, parent) = (ReadIndex::default(), Key::new("n", "p"));
        let is_kept = |index: &mut ReadIndex, name: usize| {
            let fields = Projection::of(&[format!("/{name}{}", "/a".repeat(94))]).unwrap();
            let mut subscription = Subscription { by_desire: true, fields: Some(fields.into()) };
            index.add(&parent, Read::get(1, &Key::new("n", &name.to_string())), &mut subscription);
            subscription.fields.is_some()
        };
        assert_eq!((0..200).filter(|name| is_kept(&mut index, *name)).count(), MOST_NAMES / 100);
        index.keep_only(&parent, HashMap::new());
        assert!(is_kept(&mut index, 200));
    }

    #[test]
    fn reads_beyond_the_limit_stand_for_their_whole_cache_until_others_have_ended() {
        let (mut index, greedy, modest) = (ReadIndex::default(), Key::new("n", "greedy"), Key::new("n", "modest"));
        let is_exact = |index: &mut ReadIndex, parent: &Key, read: Read| {
            let fields = Some(Projection::of(&["/spec".into()]).unwrap().into());
            let mut subscription = Subscription { by_desire: false, fields };
            let fitted = index.fitted(parent, 1, read.clone(), &mut subscription);
            index.add(parent, fitted.clone(), &mut subscription);
            fitted.id == read.id
        };
        let wide = |number: usize| {
            Read::list(1, Some("n"), &format!("k{number} in ({}a)", "a,".repeat(4000)).parse().unwrap())
        };
        let get = |number: usize| Read::get(1, &Key::new("n", &number.to_string()));
        assert_eq!((0..100).filter(|number| is_exact(&mut index, &greedy, wide(*number))).count(), 73);
        assert!((0..5000).any(|number| !is_exact(&mut index, &greedy, get(number))));
        assert!(index.shared_bytes <= SHARED_BYTES + ENTRY_BYTES);
        assert!(is_exact(&mut index, &greedy, wide(0)));
        assert!((0..32).all(|number| is_exact(&mut index, &modest, get(number))));
        let relabelled = [&object("other", "web"), &object("other", "db")];
        assert_eq!(index.concerned(1, &relabelled), [(greedy.clone(), false)]);
        assert_eq!(index.concerned(2, &relabelled), []);

        index.keep_only(&greedy, [(get(0).id, Subscription::default())].into());
        assert_eq!(index.shared_bytes, 0);
        assert!(is_exact(&mut index, &modest, wide(99)));
    }

    /// Each parent's reads are made again after every change, and compared with what it saw in its last pass.
    #[test]
    fn a_parent_is_woken_exactly_when_one_of_its_reads_would_give_another_answer() {
        let pointers = ["/spec", "/spec/a", "/status/a", "/status/b/c", "/status/b", "/metadata/labels/tier"];
        let web: Selector = "tier=web".parse().unwrap();
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut value = json!({"metadata": {"namespace": "n", "name": "x", "labels": {"tier": "web"}}});
            let (mut index, mut current) = (ReadIndex::default(), None::<Object>);
            type Asked = (bool, Option<Arc<Projection>>);
            let answers = |asked: &[Asked], object: &Option<Object>| {
                Vec::from_iter(asked.iter().map(|(lists, fields)| {
                    let object = object.as_ref().filter(|object| !lists || object.matches(&web))?;
                    Some(fields.as_ref().map_or(object.json().to_string(), |fields| fields.apply(object.json())))
                }))
            };
            let mut parents = Vec::from_iter((0..4).map(|name| (Key::new("n", &name.to_string()), Vec::new(), true)));
            for version in 1..60 {
                for (parent, asked, _) in parents.iter_mut().filter(|(.., woken)| *woken) {
                    let mut kept = HashMap::<ReadId, Subscription>::new();
                    asked.clear();
                    for _ in 0..random.usize(1..4) {
                        let chosen =
                            Vec::from_iter(pointers.iter().filter(|_| random.u8(..4) == 0).map(|it| it.to_string()));
                        let fields = (random.u8(..8) > 0).then(|| Arc::new(Projection::of(&chosen).unwrap()));
                        let lists = random.bool();
                        let read = if lists { Read::list(1, None, &web) } else { Read::get(1, &Key::new("n", "x")) };
                        let subscription = Subscription { by_desire: true, fields: fields.clone() };
                        let of_pass = kept.entry(read.id).or_insert_with(|| subscription.clone());
                        of_pass.widen(&subscription);
                        index.add(parent, read, of_pass);
                        asked.push((lists, fields));
                    }
                    index.keep_only(parent, kept);
                }
                let place =
                    random.choice(["/spec/a", "/spec/b", "/status/a", "/status/b", "/status/b/c", "/status/b/d"]);
                let content = random.choice([json!(1), json!(2), json!([{"c": 1}]), json!({}), json!(null)]);
                pointer::put(&mut value, place.unwrap(), content.unwrap());
                value["metadata"]["labels"]["tier"] = if random.u8(..5) == 0 { "db" } else { "web" }.into();
                value["metadata"]["resourceVersion"] = version.to_string().into();
                let kind = Kind::new("v1", "Pod", "pods", true);
                let next = (random.u8(..10) > 0).then(|| Object::from_value(&value, &kind).unwrap());
                let concerned = index.concerned(1, &Vec::from_iter(current.iter().chain(&next)));
                for (parent, asked, woken) in &mut parents {
                    *woken = concerned.iter().any(|(other, _)| other == parent);
                    assert_eq!(*woken, answers(asked, &current) != answers(asked, &next), "seed {seed}: {asked:?}");
                }
                current = next;
            }
        }
    }
}
