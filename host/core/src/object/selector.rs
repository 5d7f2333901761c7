//! Label selectors, in the syntax of `kubectl --selector`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text::{cut, is_label_word, is_qualified_name};

const SELECTOR_BYTES: usize = 16 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    key: String,
    /// None asks only whether the label is there.
    values: Option<Vec<String>>,
    negated: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a label requirement: write key=value, key!=value, key, !key, key in (a,b) or key notin (a,b)")]
pub struct BadSelector(String);

impl Requirement {
    pub fn new(key: &str, values: Option<Vec<String>>, negated: bool) -> Result<Self, BadSelector> {
        let requirement = Self { key: key.to_owned(), values, negated };
        let values_fit =
            |values: &Vec<String>| !values.is_empty() && values.iter().all(|v| v.is_empty() || is_label_word(v));
        if is_qualified_name(key) && requirement.values.as_ref().is_none_or(values_fit) {
            Ok(requirement)
        } else {
            Err(BadSelector(cut(&requirement.to_string(), 200)))
        }
    }

    fn parse(text: &str) -> Result<Self, BadSelector> {
        let bad = || BadSelector(cut(text, 200));
        let (key, values, negated) = if let Some((head, list)) = text.split_once('(') {
            let values = list.strip_suffix(')').ok_or_else(bad)?.split(',').map(|v| v.trim().to_owned()).collect();
            match head.split_whitespace().collect::<Vec<_>>()[..] {
                [key, "in"] => (key, Some(values), false),
                [key, "notin"] => (key, Some(values), true),
                _ => return Err(bad()),
            }
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, Some(vec![value.trim().to_owned()]), true)
        } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
            (key, Some(vec![value.trim().to_owned()]), false)
        } else {
            text.strip_prefix('!').map_or((text, None, false), |key| (key, None, true))
        };
        Self::new(key.trim(), values, negated).map_err(|_| bad())
    }

    fn accepts(&self, value: Option<&str>) -> bool {
        let listed = |value| self.values.as_ref().is_none_or(|values| values.iter().any(|v| v == value));
        value.is_some_and(listed) != self.negated
    }
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// About the bytes that it takes in memory.
    pub fn size(&self) -> usize {
        // A string's header, and the allocator's smallest block.
        let size = |text: &String| size_of::<String>() + 32 + text.len();
        let values = |requirement: &Requirement| requirement.values.iter().flatten().map(size).sum::<usize>();
        self.0.iter().map(|requirement| size_of::<Requirement>() + size(&requirement.key) + values(requirement)).sum()
    }

    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|requirement| requirement.accepts(label(&requirement.key)))
    }

    /// As the `matchExpressions` of a LabelSelector.
    pub(crate) fn expressions(&self) -> Vec<Value> {
        let expression = |Requirement { key, values, negated }: &Requirement| match values {
            Some(values) => json!({"key": key, "operator": if *negated { "NotIn" } else { "In" }, "values": values}),
            None => json!({"key": key, "operator": if *negated { "DoesNotExist" } else { "Exists" }}),
        };
        self.0.iter().map(expression).collect()
    }

    /// The labels that everything it selects has, with their values.
    pub(crate) fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|requirement| match requirement.values.as_deref() {
            Some([value]) if !requirement.negated => Some((requirement.key.as_str(), value.as_str())),
            _ => None,
        })
    }

    /// Whether everything that this selects is selected by `wider` too, going by their wording alone.
    pub fn within(&self, wider: &Self) -> bool {
        wider.0.iter().all(|requirement| self.0.contains(requirement))
    }
}

impl FromIterator<Requirement> for Selector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        Self(requirements.into_iter().collect())
    }
}

impl FromStr for Selector {
    type Err = BadSelector;

    fn from_str(text: &str) -> Result<Self, BadSelector> {
        if text.len() > SELECTOR_BYTES {
            return Err(BadSelector(format!("a selector of more than {SELECTOR_BYTES} bytes")));
        }
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_list = false;
        let outside_lists = |c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        };
        text.split(outside_lists).map(|part| Requirement::parse(part.trim())).collect()
    }
}

impl TryFrom<String> for Selector {
    type Error = BadSelector;

    fn try_from(text: String) -> Result<Self, BadSelector> {
        text.parse()
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.to_string()
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        let not = if self.negated { "!" } else { "" };
        match self.values.as_deref() {
            None => write!(f, "{not}{key}"),
            Some([value]) => write!(f, "{key}{not}={value}"),
            Some(values) => write!(f, "{key} {} ({})", if self.negated { "notin" } else { "in" }, values.join(",")),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Requirement::to_string).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selector(text: &str) -> Selector {
        text.parse().unwrap()
    }

    #[test]
    fn matches_as_kubectl_does() {
        let labels = |key: &str| (key == "example.com/tier").then_some("web");
        for text in ["", "example.com/tier==web", "example.com/tier in (db, web), !x", "x!=y", "x notin (a,b)"] {
            assert!(selector(text).matches(labels), "{text}");
        }
        for text in ["x", "x=", "example.com/tier!=web", "!example.com/tier", "example.com/tier=web,x in (a)"] {
            assert!(!selector(text).matches(labels), "{text}");
        }
    }

    #[test]
    fn refuses_what_it_cannot_read() {
        for text in ["a=b,", "a in b", "a in (b", "=b", "a=b c", "a>1", "a in (b))"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn more_requirements_select_less() {
        assert!(selector("a=1,b").within(&selector("a in (1)")));
        assert!(selector("a=1").within(&selector("")));
        assert!(!selector("a=1").within(&selector("b=2")));
    }
}
