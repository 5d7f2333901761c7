//! Outcomes as a status.

use windlass_sdk::{Outcome, prelude::*};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ChildStatus {
    key: String,
    kind: String,
    name: String,
    /// created, updated, unchanged, deleted, kept, absent, blocked or failed.
    state: String,
    /// For a failed child, such as `conflict`.
    cause: Option<String>,
    /// For a failed or blocked child.
    message: Option<String>,
}

impl ChildStatus {
    fn of(outcome: &Outcome) -> Self {
        let Outcome { key, kind, name, state, .. } = outcome;
        let cause = if let State::Failed(error) = state { Some(error.cause().to_string()) } else { None };
        let (key, kind, name) = (key.clone(), kind.clone(), name.clone());
        Self { key, kind, name, state: state.to_string(), cause, message: outcome.problem() }
    }

    fn is_about(&self, other: &Self) -> bool {
        (&self.key, &self.kind, &self.name) == (&other.key, &other.kind, &other.name)
    }
}

/// The last thing that happened to each child in this generation. A pass that finds nothing to do repeats the stored
/// `created`, `updated` or `deleted`; otherwise it would cost a status write.
pub fn child_statuses<S>(
    parent: &ObjectMeta,
    stored: Option<&Vec<ChildStatus>>,
    cx: &Context<S>,
    outcomes: &Outcomes,
) -> Vec<ChildStatus> {
    let same_generation = cx.condition("Ready").is_some_and(|ready| ready.observed_generation == parent.generation);
    let mut children: Vec<_> = outcomes.children().iter().map(ChildStatus::of).collect();
    for (index, before) in stored.filter(|_| same_generation).into_iter().flatten().enumerate() {
        let in_place = children.get(index).is_some_and(|child| child.is_about(before)).then_some(index);
        let found = in_place.or_else(|| children.iter().position(|child| child.is_about(before)));
        match (before.state.as_str(), found.map(|index| (index, children[index].state.as_str()))) {
            ("created" | "updated", Some((index, "unchanged"))) | ("deleted", Some((index, "absent"))) => {
                children[index] = before.clone();
            }
            ("deleted", None) => children.insert(index.min(children.len()), before.clone()),
            _ => {}
        }
    }
    children
}

/// A `Ready` condition that lists the failed and blocked children, and is True if there are none.
pub fn ready(outcomes: &Outcomes) -> Report {
    let whole = outcomes.error().map(|error| (error.cause().to_string(), format!("{}: {error}", error.cause())));
    let each = outcomes.children().iter().filter_map(|child| {
        let cause = if let State::Failed(error) = &child.state { error.cause().to_string() } else { "blocked".into() };
        child.problem().map(|problem| (cause.clone(), format!("{}: {cause}: {problem}", child.key)))
    });
    let mut problems: Vec<_> = whole.into_iter().chain(each).collect();
    problems.sort_by_key(|(cause, _)| cause == "blocked");
    let Some((first, _)) = problems.first() else {
        return Report::new().condition("Ready", true, "Ready", "no child failed or is blocked");
    };
    let messages: Vec<_> = problems.iter().map(|(_, message)| message.as_str()).collect();
    Report::new().condition("Ready", false, &camel_case(first), messages.join("; "))
}

fn camel_case(kebab: &str) -> String {
    let words = kebab.split('-').map(str::chars);
    words.flat_map(|mut word| word.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(word)).collect()
}
