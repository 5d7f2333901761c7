//! Cuts the text of a list into its items as it arrives, so that no page is ever in memory whole.

#[derive(Default)]
pub(crate) struct Splitter {
    /// All of the text that is not an item.
    pub envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    in_items: bool,
    in_string: bool,
    escaped: bool,
}

impl Splitter {
    pub fn held(&self) -> usize {
        self.envelope.len() + self.item.len()
    }

    /// Takes text up to the end of the next item. Returns how much that was, and the item if it is complete. It checks
    /// no syntax: each part is parsed afterwards.
    pub fn take(&mut self, text: &[u8]) -> (usize, Option<Vec<u8>>) {
        let (mut start, mut at) = (0, 0);
        while at < text.len() {
            if self.in_string {
                at += self.skip_string(&text[at..]);
                continue;
            }
            let byte = text[at];
            at += 1;
            match byte {
                b'"' => self.in_string = true,
                b',' if self.in_items && self.depth == 2 => {
                    self.envelope.extend(&text[start..at - 1]);
                    start = at;
                }
                b'{' | b'[' => {
                    if self.depth == 1 || (self.in_items && self.depth == 2) {
                        self.envelope.extend(&text[start..at - 1]);
                        start = at - 1;
                        let name = self.envelope.trim_ascii_end().strip_suffix(b":").unwrap_or_default();
                        self.in_items |= byte == b'[' && name.trim_ascii_end().ends_with(b"\"items\"");
                    }
                    self.depth += 1;
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.in_items &= self.depth >= 2;
                    if self.in_items && self.depth == 2 {
                        self.item.extend(&text[start..at]);
                        return (at, Some(std::mem::take(&mut self.item)));
                    }
                }
                _ => {}
            }
        }
        let part = if self.in_items && self.depth > 2 { &mut self.item } else { &mut self.envelope };
        part.extend(&text[start..]);
        (text.len(), None)
    }

    /// Moves on by at least one byte.
    fn skip_string(&mut self, text: &[u8]) -> usize {
        if std::mem::take(&mut self.escaped) {
            return 1;
        }
        let Some(at) = text.iter().position(|byte| matches!(byte, b'"' | b'\\')) else { return text.len() };
        self.escaped = text[at] == b'\\';
        self.in_string = self.escaped;
        at + 1
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn awkward(random: &mut fastrand::Rng, depth: usize) -> Value {
        let texts = ["items", "\"items\":[", "\\", "\\\"", "}]", "{,", "é"];
        let text = |random: &mut fastrand::Rng| random.choice(texts).unwrap().to_owned();
        match random.usize(..if depth == 0 { 2 } else { 4 }) {
            0 => text(random).into(),
            1 => random.u8(..).into(),
            2 => Value::from_iter((0..random.usize(..3)).map(|_| awkward(random, depth - 1))),
            _ => Value::from_iter((0..random.usize(..3)).map(|_| (text(random), awkward(random, depth - 1)))),
        }
    }

    #[test]
    fn a_list_gives_the_same_items_however_it_is_written_and_cut() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let items = Vec::from_iter((0..random.usize(..4)).map(|_| json!({"items": awkward(&mut random, 3)})));
            let mut list = json!({"a": awkward(&mut random, 3), "items": items, "z": awkward(&mut random, 3)});
            let text = if random.bool() { format!("{list:#}") } else { list.to_string() };

            let (mut splitter, mut found) = (Splitter::default(), Vec::<Value>::new());
            for mut piece in text.as_bytes().chunks(random.usize(1..40)) {
                while !piece.is_empty() {
                    let (used, item) = splitter.take(piece);
                    found.extend(item.map(|item| serde_json::from_slice::<Value>(&item).unwrap()));
                    piece = &piece[used..];
                }
            }
            list["items"] = json!([]);
            assert_eq!((found, serde_json::from_slice(&splitter.envelope).unwrap()), (items, list), "{text}");
        }
    }
}
