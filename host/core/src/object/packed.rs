//! An object at rest in a cache. The objects of a kind, and above all the children of one plugin, are nearly alike, so
//! each is compressed against the text of an earlier one. Unpacking takes a few microseconds.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Weak},
};

use super::{Key, Object, quick_hash};
use crate::{
    object::{mark, selector::Selector},
    plugin::limits::KIB,
};

const SAMPLE_BYTES: usize = 16 * KIB;
/// A sample that no longer fits is replaced only once this many objects use it, which bounds what samples cost.
const USES_BEFORE_RENEWAL: usize = 64;
const GOOD_RATIO: usize = 4;

type Sample = Box<[u8]>;

#[derive(Debug)]
pub struct Packed {
    pub key: Key,
    pub version: u64,
    pub uid_hash: u64,
    pub owners: Box<[u64]>,
    pub sketch: LabelSketch,
    generation: Option<i64>,
    terminating: bool,
    full: bool,
    shared: bool,
    substance: u64,
    metadata: Range<u32>,
    labels: Range<u32>,
    /// Where the managedFields lie in the text. The JSON comes before them.
    own_fields: Range<u32>,
    sample: Arc<Sample>,
    compressed: Box<[u8]>,
}

/// A Bloom filter of labels with their values, which spares a list from unpacking most of what it does not select.
#[derive(Clone, Copy, Debug)]
pub struct LabelSketch(u64);

impl LabelSketch {
    fn of<'a>(labels: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        Self(labels.map(quick_hash).fold(0, |bits, hash| bits | 1 << (hash % 64) | 1 << (hash / 64 % 64)))
    }

    pub fn demanded_by(selector: &Selector) -> Self {
        Self::of(selector.equalities())
    }

    pub fn may_satisfy(self, demanded: Self) -> bool {
        self.0 & demanded.0 == demanded.0
    }
}

/// Packs the objects of one kind. A sample lives for as long as an object uses it.
#[derive(Default)]
pub struct Packer {
    /// By the plugin that the objects are labelled with.
    samples: HashMap<u64, Weak<Sample>>,
}

impl Packer {
    pub fn pack(&mut self, object: &Object) -> Packed {
        let text = [object.json.as_bytes(), object.own_fields.as_bytes()].concat();
        let group = quick_hash(object.label(mark::LABEL));
        let compress = |sample: Arc<Sample>| (lz4_flex::block::compress_with_dict(&text, &sample), sample);
        let stays = |(compressed, sample): &(Vec<u8>, Arc<Sample>)| {
            compressed.len() * GOOD_RATIO <= text.len() || Arc::strong_count(sample) <= USES_BEFORE_RENEWAL
        };
        let known = self.samples.get(&group).and_then(Weak::upgrade).map(compress).filter(stays);
        let (compressed, sample) = known.unwrap_or_else(|| compress(self.take_sample(group, &text)));
        Packed {
            key: object.key.clone(),
            version: object.version,
            uid_hash: object.uid_hash,
            owners: object.owners.clone(),
            sketch: LabelSketch::of(object.label_pairs()),
            generation: object.generation,
            terminating: object.terminating,
            full: object.full,
            shared: object.shared,
            substance: object.substance,
            metadata: object.metadata.clone(),
            labels: object.labels.clone(),
            own_fields: object.json.len() as u32..text.len() as u32,
            sample,
            // A copy, because a buffer that is shrunk in place leaves a hole behind every object.
            compressed: compressed.as_slice().into(),
        }
    }

    fn take_sample(&mut self, group: u64, text: &[u8]) -> Arc<Sample> {
        if self.samples.len() == self.samples.capacity() {
            self.samples.retain(|_, sample| sample.strong_count() > 0);
        }
        let sample = Arc::new(Sample::from(&text[..text.len().min(SAMPLE_BYTES)]));
        self.samples.insert(group, Arc::downgrade(&sample));
        sample
    }
}

impl Packed {
    pub fn unpack(&self) -> Object {
        let text = lz4_flex::block::decompress_with_dict(&self.compressed, self.unpacked_size(), &self.sample);
        let text = text.ok().and_then(|text| String::from_utf8(text).ok()).expect("it was packed from this text");
        let (json, own_fields) = text.split_at(self.own_fields.start as usize);
        Object {
            key: self.key.clone(),
            version: self.version,
            uid_hash: self.uid_hash,
            generation: self.generation,
            terminating: self.terminating,
            full: self.full,
            shared: self.shared,
            substance: self.substance,
            owners: self.owners.clone(),
            json: json.into(),
            metadata: self.metadata.clone(),
            labels: self.labels.clone(),
            own_fields: own_fields.into(),
            meta: Default::default(),
        }
    }

    pub fn unpacked_size(&self) -> usize {
        self.own_fields.end as usize
    }

    pub fn has_text_of(&self, object: &Object) -> bool {
        self.version == object.version && self.unpack().json == object.json
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.compressed.len()
    }
}
