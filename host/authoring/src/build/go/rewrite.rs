//! Points a source file at the shim. Every line keeps its number, so errors and panics still fit the user's file.

use std::ops::Range;

use super::packages::MANAGER;

/// It links most of an API server, to guard a port that a plugin does not have.
pub const FILTERS: &str = "sigs.k8s.io/controller-runtime/pkg/metrics/filters";

/// None if nothing has to change. `shim` is its import path.
pub fn rewrite(source: &str, shim: &str) -> Option<String> {
    let tokens = tokens(source);
    let text = |index: usize| tokens.get(index).map_or("", |range| &source[range.clone()]);
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let mut manager = None;
    let body = (0..tokens.len()).find(|index| ["func", "var", "const", "type"].contains(&text(*index)));
    let body = body.unwrap_or(tokens.len());
    for index in (2..body).filter(|index| text(*index).starts_with(['"', '`'])) {
        match (text(index).trim_matches(['"', '`']), text(index - 1)) {
            (FILTERS, _) => edits.push((tokens[index].clone(), format!("\"{shim}/filters\""))),
            (MANAGER, "_") => {}
            (MANAGER, before) if before == "." || (before != "import" && before.starts_with(is_in_word)) => {
                manager = Some(before);
            }
            (MANAGER, _) => manager = Some("manager"),
            _ => {}
        }
    }
    let mut ending = String::new();
    for index in (body.max(3)..tokens.len()).filter(|index| text(*index) == "New") {
        let (name, is_selected) = (tokens[index].clone(), text(index - 1) == ".");
        match manager {
            // After a receiver it names a method.
            Some(".") if !is_selected && text(index - 1) != ")" && text(index + 1) == "(" => {
                edits.push((name, "windlassshim.NewManager".into()));
                ending = "\nvar _ = New\n".into();
            }
            Some(alias) if is_selected && text(index - 2) == alias && text(index - 3) != "." => {
                edits.extend([(tokens[index - 2].clone(), "windlassshim".into()), (name, "NewManager".into())]);
                // An import that is no longer used would be an error.
                ending = format!("\nvar _ = {alias}.New\n");
            }
            _ => {}
        }
    }
    if !ending.is_empty() {
        let after_package = tokens[1].end;
        edits.insert(0, (after_package..after_package, format!("; import windlassshim \"{shim}\"")));
    }
    let mut changed = (!edits.is_empty()).then(|| source.to_owned())?;
    for (range, replacement) in edits.into_iter().rev() {
        changed.replace_range(range, &replacement);
    }
    Some(changed + &ending)
}

fn is_in_word(each: char) -> bool {
    each.is_alphanumeric() || each == '_'
}

/// Words, literals and single signs, without comments and spaces.
fn tokens(source: &str) -> Vec<Range<usize>> {
    let mut tokens = Vec::new();
    let mut at = 0;
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        let through = |skip: usize, end: &str| rest[skip..].find(end).map_or(rest.len(), |it| skip + it + end.len());
        let (length, counts) = match first {
            '/' if rest.starts_with("//") => (through(2, "\n"), false),
            '/' if rest.starts_with("/*") => (through(2, "*/"), false),
            '`' => (through(1, "`"), true),
            '"' | '\'' => (quoted_length(rest.as_bytes()), true),
            _ if is_in_word(first) => (rest.find(|each| !is_in_word(each)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace() && first != '\u{feff}'),
        };
        tokens.extend(counts.then_some(at..at + length));
        at += length;
    }
    tokens
}

fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}
