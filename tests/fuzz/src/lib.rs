//! Fuzz targets for the parsers of the host. Each must not panic, and what it accepts must hold to its promises.

use serde_json::json;
use windlass_core::{
    object::{
        Kind, Object,
        mark::{ANNOTATION, Reading},
        selector::Selector,
    },
    plugin::{manifest::Manifest, origin::AllowList, rbac, settings::Settings},
};

pub struct Target {
    /// Also its folder in `seeds/`.
    pub name: &'static str,
    /// Returns whether the text was accepted.
    pub check: fn(&str) -> bool,
}

pub const TARGETS: [Target; 5] = [
    Target { name: "manifest", check: manifest },
    Target { name: "mark", check: mark },
    Target { name: "selector", check: selector },
    Target { name: "reference", check: reference },
    Target { name: "allow-list", check: allow_list },
];

fn manifest(text: &str) -> bool {
    let Ok(manifest) = Manifest::parse(text.as_bytes()) else { return false };
    assert_eq!(Manifest::parse(json!(manifest).to_string().as_bytes()).unwrap().controllers, manifest.controllers);
    // A resident plugin states its own rules, wildcards included.
    if let (Ok(settings), None) = (Settings::check(&manifest, json!({})), &manifest.resident) {
        for right in rbac::needed(&manifest, &settings, &[]) {
            assert!(!format!("{} {}", right.group, right.resource).contains('*'), "{right}");
        }
    }
    true
}

fn mark(text: &str) -> bool {
    let holder = json!({"metadata": {"name": "a", "annotations": {ANNOTATION: text}}});
    let holder = Object::from_value(&holder, &Kind::new("v1", "Node", "nodes", false)).expect("no mark breaks a cache");
    let Reading::Mark(mark) = Reading::of(Some(text)) else { return false };
    assert_eq!(holder.owners.is_empty(), String::from(mark.child.clone()) != "/Node//a", "a copy proves nothing");
    assert_eq!(Reading::of(Some(&mark.text())), Reading::Mark(mark));
    true
}

fn selector(text: &str) -> bool {
    let Ok(selector) = text.parse::<Selector>() else { return false };
    assert_eq!(selector.to_string().parse().as_ref(), Ok(&selector));
    true
}

fn reference(text: &str) -> bool {
    let accepted = windlass_registry::is_reference(text);
    assert!(!accepted || !text.contains([' ', '\n', '\r', '?', '#', '\\', '%']), "it could leave its place in a URL");
    accepted
}

/// The first line is an entry, and the second a URL.
fn allow_list(text: &str) -> bool {
    let (entry, url) = text.split_once('\n').unwrap_or((text, text));
    let Ok(list) = AllowList::parse(&[entry.into()]) else { return false };
    if let Ok(url) = url.parse::<url::Url>()
        && list.allows(&url)
    {
        assert!(entry.to_ascii_lowercase().replace(['\t', '\r'], "").contains(&format!("{}:", url.scheme())));
        let to_loopback = matches!(url.host(), Some(url::Host::Ipv4(address)) if address.is_loopback());
        assert!(!to_loopback || !entry.trim_end_matches('/').trim_end_matches(":*").contains('*'));
    }
    true
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// A short, seeded run without coverage, so that the targets keep working between runs of `make fuzz`.
    #[test]
    fn each_target_accepts_its_seeds_and_survives_their_mutations() {
        let mut random = fastrand::Rng::with_seed(7);
        let symbols: Vec<char> = "\"{}[]:,/\\*@.!=() \n\0é0aA-_%".chars().collect();
        for target in &TARGETS {
            for file in fs::read_dir(format!("{}/seeds/{}", env!("CARGO_MANIFEST_DIR"), target.name)).unwrap() {
                let seed = fs::read_to_string(file.unwrap().path()).unwrap();
                assert!((target.check)(seed.trim_end()), "{seed}");
                for _ in 0..500 {
                    let mut text: Vec<char> = seed.trim_end().chars().collect();
                    for _ in 0..random.usize(1..4) {
                        let start = random.usize(..text.len());
                        let end = text.len().min(start + random.usize(..3));
                        text.splice(start..end, [symbols[random.usize(..symbols.len())]]);
                    }
                    (target.check)(&String::from_iter(text));
                }
            }
        }
    }
}
