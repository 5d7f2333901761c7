//! What a pass knows about one child.

use std::sync::Arc;

use crate::{
    abi::{
        error::{Cause, Error},
        report::{Outcome, State},
    },
    object::{Id, Kind, Object, mark::Mark},
};

/// The object that has a child's name. It is an error if the host cannot tell whether there is one.
pub type Existing = Result<Option<Arc<Object>>, Error>;

/// An object that carries this parent's mark.
#[derive(Clone, Debug)]
pub struct OwnedChild {
    pub kind: Kind,
    pub object: Arc<Object>,
    pub mark: Mark,
}

#[derive(Clone, Debug)]
pub struct ChildResult {
    pub state: State,
    pub object: Existing,
}

/// A result as the plugin's `status` is told it.
#[derive(Clone, Debug)]
pub struct AppliedChild {
    pub outcome: Outcome,
    pub kind: Kind,
    pub object: Existing,
}

impl ChildResult {
    pub fn new(state: State, object: Option<Arc<Object>>) -> Self {
        Self { state, object: Ok(object) }
    }

    pub fn terminating(object: Arc<Object>) -> Self {
        Self::new(State::Blocked("it is terminating".into()), Some(object))
    }

    /// For a child that could not be read.
    pub fn unknown(id: &Id, error: Error) -> Self {
        let error = error.about(id);
        let object = if error.cause == Cause::NotInstalled { Ok(None) } else { Err(error.clone()) };
        Self { state: State::Failed(error), object }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.state, State::Deleted | State::Absent)
    }

    pub fn exists(&self) -> bool {
        matches!(self.object, Ok(Some(_)))
    }

    pub fn applied(self, kind: &Kind, mark: &Mark) -> AppliedChild {
        let outcome = Outcome {
            key: mark.key.clone(),
            kind: kind.kind.clone(),
            name: mark.child.key.name().into(),
            state: self.state,
        };
        AppliedChild { outcome, kind: kind.clone(), object: self.object }
    }
}
