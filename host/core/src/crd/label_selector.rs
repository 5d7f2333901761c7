//! A label selector as a spec holds it. Doc comments here become the text of `kubectl explain`.

use std::{collections::BTreeMap, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::object::selector::{Requirement, Selector};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must all have these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<LabelExpression>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelExpression {
    /// The label.
    pub key: String,
    /// How the label relates to the values.
    pub operator: LabelOperator,
    /// For In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// From the syntax of `kubectl --selector`.
impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut selector = Self::default();
        for expression in text.parse::<Selector>().map_err(|error| error.to_string())?.expressions() {
            let expression: LabelExpression = serde_json::from_value(expression).map_err(|error| error.to_string())?;
            match (expression.operator, &expression.values[..]) {
                // A second value for one label must not replace the first.
                (LabelOperator::In, [value]) if !selector.match_labels.contains_key(&expression.key) => {
                    selector.match_labels.insert(expression.key, value.clone());
                }
                _ => selector.match_expressions.push(expression),
            }
        }
        Ok(selector)
    }
}

impl LabelSelector {
    pub fn parse(&self) -> Result<Selector, String> {
        let labels =
            self.match_labels.iter().map(|(key, value)| Requirement::new(key, Some(vec![value.clone()]), false));
        let expressions = self.match_expressions.iter().map(|expression| {
            let values = Some(expression.values.clone());
            match expression.operator {
                LabelOperator::In => Requirement::new(&expression.key, values, false),
                LabelOperator::NotIn => Requirement::new(&expression.key, values, true),
                LabelOperator::Exists => Requirement::new(&expression.key, None, false),
                LabelOperator::DoesNotExist => Requirement::new(&expression.key, None, true),
            }
        });
        labels.chain(expressions).collect::<Result<_, _>>().map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectls_syntax_keeps_every_requirement() {
        for text in ["", "a=1,b=", "a=1,a=2", "a=1,b!=2,c in (x,y),d notin (x,y),e,!f"] {
            assert_eq!(text.parse::<LabelSelector>().unwrap().parse().unwrap().to_string(), text);
        }
        assert!("a in x".parse::<LabelSelector>().unwrap_err().contains("not a label requirement"));
    }
}
