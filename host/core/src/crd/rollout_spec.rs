//! A ControllerPlugin's `spec.rollout`. Doc comments on the stored types become the text of `kubectl explain`.

use std::{borrow::Cow, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{
    controller_plugin::{DURATION, Spec},
    label_selector::LabelSelector,
};
use crate::object::selector::Selector;

const DEFAULT_WAVES: [WaveSize; 3] = [WaveSize::Parents(1), WaveSize::Percent(5), WaveSize::Percent(25)];
const DEFAULT_DEADLINE: Duration = Duration::from_secs(600);
const MOST_WAVES: usize = 100;
const EMPTY_CANARY: &str = "an empty selector would put every parent in the first wave; name a label, or remove it";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// How many objects a new revision may delete, replace, strand or take fields from, beyond what the running one
    /// would. The default is 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_deletions: Option<i64>,
    /// How many children it may update, beyond what the running one would. The default is any number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub max_updates: Option<i64>,
    /// The value of status.pendingRevision, to approve the change and the losses that its preview shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approve: Option<String>,
    /// How a revision that changes children reaches the parents. The default is Waves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<Strategy>,
    /// How many of the parents that would change have the new revision after each wave, as a number or a percentage.
    /// A last wave takes the rest. The default is 1, 5%, 25%.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MOST_WAVES))]
    pub waves: Vec<WaveSize>,
    /// The parents with these labels are a wave of their own, ahead of the others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
        "message": EMPTY_CANARY,
    }]))]
    pub canary: Option<LabelSelector>,
    /// How long a wave may take to become healthy before the rollout stops. The default is 10m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION))]
    pub progress_deadline: Option<String>,
    /// Start no new revision and no further wave. Each parent is still served by the revision that it has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The value of status.rollout.stop.id, to give the stopped wave another deadline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
    /// The value of status.rollout.stop.id, to go on although the parents that are unhealthy now stay so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skip: Option<String>,
    /// The name of a revision that is not to run. If the spec asks for it, its parents go back to the one before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Strategy {
    Waves,
    AllAtOnce,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub enum WaveSize {
    Parents(u32),
    Percent(u8),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum IntOrString {
    Int(i64),
    String(String),
}

impl WaveSize {
    /// Rounds up, so that no wave is empty.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Parents(count) => total.min(count as usize),
            Self::Percent(percent) => (total * usize::from(percent)).div_ceil(100),
        }
    }
}

impl FromStr for WaveSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = match text.trim().strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|it| (1..=100).contains(it)).map(Self::Percent),
            None => text.trim().parse().ok().filter(|it| *it > 0).map(Self::Parents),
        };
        size.ok_or_else(|| format!("{text:?} is not the size of a wave; write a number from 1 on, or 1% to 100%"))
    }
}

impl TryFrom<IntOrString> for WaveSize {
    type Error = String;

    fn try_from(value: IntOrString) -> Result<Self, String> {
        match value {
            IntOrString::Int(count) => count.to_string().parse(),
            IntOrString::String(text) => text.parse(),
        }
    }
}

impl From<WaveSize> for IntOrString {
    fn from(size: WaveSize) -> Self {
        match size {
            WaveSize::Parents(count) => Self::Int(count.into()),
            WaveSize::Percent(percent) => Self::String(format!("{percent}%")),
        }
    }
}

impl JsonSchema for WaveSize {
    fn schema_name() -> Cow<'static, str> {
        "WaveSize".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "minimum": 1,
            "maximum": 1_000_000_000,
            "pattern": "^([1-9][0-9]{0,8}|([1-9][0-9]?|100)%)$",
        })
    }
}

/// How a revision is staged, checked and with the defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Staging {
    pub is_enabled: bool,
    pub waves: Vec<WaveSize>,
    pub canary: Option<Selector>,
    pub deadline: Duration,
    pub is_paused: bool,
    pub retry: Option<String>,
    pub skip: Option<String>,
}

impl Default for Staging {
    fn default() -> Self {
        Self {
            is_enabled: true,
            waves: DEFAULT_WAVES.into(),
            canary: None,
            deadline: DEFAULT_DEADLINE,
            is_paused: false,
            retry: None,
            skip: None,
        }
    }
}

impl Spec {
    pub fn staging(&self) -> Result<Staging, String> {
        let Some(rollout) = &self.rollout else { return Ok(Staging::default()) };
        let canary = rollout.canary.as_ref().map(LabelSelector::parse).transpose();
        let canary = canary.map_err(|error| format!("spec.rollout.canary: {error}"))?;
        if canary.as_ref().is_some_and(Selector::is_empty) {
            return Err(format!("spec.rollout.canary: {EMPTY_CANARY}"));
        }
        let deadline = rollout.progress_deadline.as_deref().map_or(Ok(DEFAULT_DEADLINE), humantime::parse_duration);
        let deadline =
            deadline.map_err(|error| format!("spec.rollout.progressDeadline: {error}; write it like 10m"))?;
        if deadline.is_zero() {
            return Err("spec.rollout.progressDeadline: no wave can succeed in no time; write it like 10m".into());
        }
        Ok(Staging {
            is_enabled: rollout.strategy != Some(Strategy::AllAtOnce),
            waves: if rollout.waves.is_empty() { DEFAULT_WAVES.into() } else { rollout.waves.clone() },
            canary,
            deadline,
            is_paused: rollout.paused,
            retry: rollout.retry.clone(),
            skip: rollout.skip.clone(),
        })
    }

    pub fn undoes(&self, revision: &str) -> bool {
        self.rollout.as_ref().and_then(|rollout| rollout.undo.as_deref()) == Some(revision)
    }
}
