//! A label selector as a spec holds it. Doc comments here become the text of `kubectl explain`.

use std::collections::BTreeMap;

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
