//! Finds the metrics and the labels that a query uses. Whether it is well-formed is for promtool to say.

use std::collections::BTreeSet;

const GROUPINGS: [&str; 6] = ["by", "without", "on", "ignoring", "group_left", "group_right"];
const OPERATORS: [&str; 5] = ["and", "or", "unless", "bool", "offset"];

#[derive(Debug, Default, PartialEq)]
pub struct Uses {
    pub selectors: Vec<Selector>,
    /// The labels that it groups or joins by.
    pub grouping: BTreeSet<String>,
}

#[derive(Debug, PartialEq)]
pub struct Selector {
    pub metric: String,
    /// Each label, with its value if the selector asks for exactly that one.
    pub labels: Vec<(String, Option<String>)>,
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_:".contains(c)
}

/// Reads the matchers that follow a `{`, and returns what comes after their `}`.
fn matchers<'a>(mut rest: &'a str, labels: &mut Vec<(String, Option<String>)>) -> &'a str {
    loop {
        rest = rest.trim_start_matches([' ', '\n', ',']);
        if let Some(after) = rest.strip_prefix('}') {
            return after;
        }
        let [head, value, after] = rest.splitn(3, '"').collect::<Vec<_>>()[..] else { panic!("no value in {rest}") };
        let (label, operator) = head.split_at(head.find(|c| !is_in_name(c)).unwrap());
        labels.push((label.into(), (operator.trim() == "=").then(|| value.into())));
        rest = after;
    }
}

pub fn uses(query: &str) -> Uses {
    let mut uses = Uses::default();
    let mut rest = query;
    while let Some(start) = rest.find(is_in_name) {
        let (word, after) =
            rest[start..].split_at(rest[start..].find(|c| !is_in_name(c)).unwrap_or(rest.len() - start));
        rest = after.trim_start();
        let is_call = rest.starts_with('(') || rest.starts_with("by ") || rest.starts_with("without ");
        if GROUPINGS.contains(&word) {
            let (list, after) = rest[1..].split_once(')').unwrap();
            uses.grouping.extend(list.split(',').map(|label| label.trim().to_owned()));
            rest = after;
        } else if !is_call && !OPERATORS.contains(&word) && !word.starts_with(|c: char| c.is_ascii_digit()) {
            let mut labels = Vec::new();
            rest = rest.strip_prefix('{').map_or(rest, |inside| matchers(inside, &mut labels));
            uses.selectors.push(Selector { metric: word.into(), labels });
        }
    }
    uses
}

#[test]
fn it_finds_bare_metrics_matchers_and_groupings() {
    let found = uses(r#"sum by (a, b) (rate(x_total{c="1}", d=~"2|3"}[5m])) > 0.5 unless on (e) y - time()"#);
    let labels = vec![("c".into(), Some("1}".into())), ("d".into(), None)];
    let selectors =
        vec![Selector { metric: "x_total".into(), labels }, Selector { metric: "y".into(), labels: vec![] }];
    assert_eq!(found, Uses { selectors, grouping: ["a", "b", "e"].map(String::from).into() });
}
