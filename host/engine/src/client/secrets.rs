//! The Secrets that have passed through a pass or a hook, which its messages must not show.

use std::collections::HashSet;

use windlass_core::{
    abi::guest::{HttpRequest, HttpResponse, Json},
    children::body::parsed_size,
    mask::Masker,
    object::keyed_hash,
};
use windlass_sandbox::{Exhausted, Share};

use crate::heavy;

/// The text, and what the masker makes of it.
const COPIES: usize = 2;

/// They wait as text, and are parsed only if there is a message to mask.
#[derive(Default)]
pub(crate) struct Secrets {
    unparsed: Vec<Json>,
    seen: HashSet<u64>,
    pub masker: Masker,
}

/// The masker parses both bodies of a call, one after the other.
pub(crate) async fn make_room_for_call(
    share: &Share,
    request: &HttpRequest,
    response: Option<&HttpResponse>,
) -> Result<(), Exhausted> {
    share.borrow(parsed_size(&request.body).max(response.map_or(0, |response| parsed_size(&response.body)))).await
}

impl Secrets {
    pub fn note(&mut self, secret: Json, share: &Share) {
        if self.seen.insert(keyed_hash(&secret)) {
            share.add(COPIES * secret.len());
            self.unparsed.push(secret);
        }
    }

    pub fn note_call(&mut self, request: &HttpRequest, response: Option<&HttpResponse>) {
        let bytes = request.body.len() + response.map_or(0, |response| response.body.len());
        heavy::run(bytes, || self.masker.learn_call(request, response));
    }

    /// A Secret may repeat `exempt`, which messages have to show.
    pub fn mask(&mut self, text: &str, exempt: Option<&str>) -> String {
        heavy::run(text.len() + self.unparsed.iter().map(|secret| secret.len()).sum::<usize>(), || {
            for secret in self.unparsed.drain(..) {
                self.masker.learn_secret(&serde_json::from_str(&secret).unwrap_or_default());
                exempt.inspect(|name| self.masker.exempt(name));
            }
            self.masker.mask(text)
        })
    }
}
