//! The secret byte strings, and the search for all of them at once.
//!
//! An automaton such as Aho-Corasick would have to be rebuilt whenever a pass reads another Secret. A sorted map of
//! short entries takes additions, and a lookup at one position of the text has a bounded cost.

use std::{
    collections::{BTreeMap, HashSet},
    ops::{Bound, Range},
};

/// A value of this length does not occur inside a word by chance.
pub(super) const DISTINCTIVE_BYTES: usize = 8;
/// A longer value is stored as several entries, whose matches touch.
const ENTRY_BYTES: usize = 64;
/// This much of a random token gives away a copy that was cut short.
const FRAGMENT_BYTES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Matching {
    WholeWord,
    Anywhere,
}

#[derive(Clone, Default)]
pub(super) struct Index {
    entries: BTreeMap<Box<[u8]>, Matching>,
    fragments: HashSet<[u8; FRAGMENT_BYTES]>,
}

impl Index {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn insert(&mut self, value: &[u8], matching: Matching) {
        let folded = fold(value, |_| {});
        if folded.len() > ENTRY_BYTES {
            let last = &folded[folded.len() - ENTRY_BYTES..];
            for entry in folded.chunks_exact(ENTRY_BYTES).chain([last]) {
                self.entries.insert(entry.into(), Matching::Anywhere);
            }
        } else if !folded.is_empty() {
            let known = self.entries.entry(folded.into()).or_insert(matching);
            *known = matching.max(*known);
        }
    }

    /// Inserts a random token so that a part of it is found too.
    pub fn insert_token(&mut self, token: &[u8]) {
        self.insert(token, Matching::Anywhere);
        for fragment in token.as_chunks().0.iter().chain(token.last_chunk()) {
            // A token may start with a product's name.
            if class_changes(fragment) >= 2 {
                self.fragments.insert(*fragment);
            }
        }
    }

    pub fn remove_found_in(&mut self, public: &[u8]) {
        let folded = fold(public, |_| {});
        for start in 0..folded.len() {
            while let Some(end) = self.longest_at(&folded, start) {
                self.entries.remove(&folded[start..end]);
            }
        }
        for fragment in public.windows(FRAGMENT_BYTES) {
            self.fragments.remove(fragment);
        }
    }

    /// The places of `text` that hold an entry, and each word that holds a fragment outside those. They may overlap.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut offsets = Vec::with_capacity(text.len() + 1);
        let folded = fold(text, |offset| offsets.push(offset));
        offsets.push(text.len());
        let mut found = Vec::new();
        for start in 0..folded.len() {
            if let Some(end) = self.longest_at(&folded, start) {
                found.push(offsets[start]..offsets[end]);
            }
        }
        let mut is_found = vec![false; text.len()];
        for entry in &found {
            is_found[entry.clone()].fill(true);
        }
        let is_stray_fragment =
            |(window, is_found): (&[u8], &[bool])| is_found.contains(&false) && self.fragments.contains(window);
        for word in runs(text, is_token_byte) {
            let mut windows =
                text[word.clone()].windows(FRAGMENT_BYTES).zip(is_found[word.clone()].windows(FRAGMENT_BYTES));
            if windows.any(is_stray_fragment) {
                found.push(word);
            }
        }
        found
    }

    /// The end of the longest entry that matches at `start`.
    fn longest_at(&self, text: &[u8], start: usize) -> Option<usize> {
        let is_in_word =
            |at: usize| at > 0 && at < text.len() && text[at - 1..=at].iter().all(u8::is_ascii_alphanumeric);
        let mut query = &text[start..text.len().min(start + ENTRY_BYTES)];
        // Each prefix of the query sorts before it, and before any other entry that shares more with the query.
        while !query.is_empty() {
            let (entry, matching) =
                self.entries.range::<[u8], _>((Bound::Unbounded, Bound::Included(query))).next_back()?;
            let shared = entry.iter().zip(query).take_while(|(a, b)| a == b).count();
            if shared < entry.len() {
                query = &query[..shared];
            } else if *matching == Matching::WholeWord && (is_in_word(start) || is_in_word(start + shared)) {
                query = &query[..shared - 1];
            } else {
                return Some(start + shared);
            }
        }
        None
    }
}

/// Makes one space of each run of white space, since panic messages and YAML respace a value, and a space of `+`, which
/// stands for one in a URL. `keep` is given the offset of each byte that stays.
fn fold(text: &[u8], mut keep: impl FnMut(usize)) -> Vec<u8> {
    let mut folded = Vec::with_capacity(text.len());
    let mut after_space = false;
    for (offset, &byte) in text.iter().enumerate() {
        let is_space = matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b'+');
        if !(is_space && after_space) {
            folded.push(if is_space { b' ' } else { byte });
            keep(offset);
        }
        after_space = is_space;
    }
    folded
}

/// Whether the byte is in one of the alphabets of base64, which cover those of other tokens.
pub(super) fn is_token_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'+' | b'/' | b'-' | b'_')
}

/// How often the text changes between digits and letters, or from a small letter to a capital. Words seldom do.
pub(super) fn class_changes(text: &[u8]) -> usize {
    let mut changes = 0;
    let mut previous = b' ';
    for &byte in text {
        if let (b'0'..=b'9', b'a'..=b'z' | b'A'..=b'Z')
        | (b'a'..=b'z' | b'A'..=b'Z', b'0'..=b'9')
        | (b'a'..=b'z', b'A'..=b'Z') = (previous, byte)
        {
            changes += 1;
        }
        previous = byte;
    }
    changes
}

/// The longest stretches of bytes that all belong.
pub(super) fn runs(text: &[u8], belongs: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].iter().position(|&byte| belongs(byte))?;
        end = text[start..].iter().position(|&byte| !belongs(byte)).map_or(text.len(), |length| start + length);
        Some(start..end)
    })
}
