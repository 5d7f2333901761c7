//! One admission hook: its options, and how its function is called.

use std::mem::take;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    context::Context,
    error::Result,
    host::Host,
    json::{decode_own, encode},
    kind::{Kind, Object},
    manifest::Grant,
    review::{Operation, Review, Verdict, Write},
    settings,
};

/// A function that decides whether a write of a `K` is admitted. For a deletion it gets the object that is to go.
///
/// An error with the cause `Invalid`, as from [`Error::refuse`](crate::Error::refuse), refuses the write. After any other
/// error the hook's [failure policy](Hook::ignore_failures) decides. An object that does not fit `K` is refused.
pub type Validator<K, S = ()> = fn(&K, &Review<K>, &Context<S>) -> Result;

/// A function that changes a `K` before it is validated and stored. Fields that `K` does not know survive.
///
/// Errors are as for a [`Validator`]. An object that does not fit `K` is left as it is, so that the user gets the API
/// server's own message.
pub type Mutator<K, S = ()> = fn(&mut K, &Review<K>, &Context<S>) -> Result;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HookType {
    Mutate,
    Validate,
}

type Call = Box<dyn Fn(&dyn Host, Write, &Value) -> Result<Verdict>>;

/// The options of one hook. By default it sees every create and update of its kind, reads nothing, and refuses a write
/// if it fails.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) type_: HookType,
    pub(crate) resource: Kind,
    pub(crate) operations: Vec<Operation>,
    pub(crate) failure_policy: Option<&'static str>,
    pub(crate) selector: Option<String>,
    pub(crate) reads: Vec<Grant>,
    #[serde(skip)]
    pub(crate) call: Call,
}

impl Hook {
    pub(crate) fn validator<K, S>(resource: Kind, validate: Validator<K, S>) -> Self
    where
        K: DeserializeOwned + 'static,
        S: DeserializeOwned + 'static,
    {
        let call = move |host: &dyn Host, mut write: Write, settings: &Value| {
            let context = context(host, &write, settings)?;
            let object = decode_own(take(&mut write.object))?;
            let review = Review::new(write);
            let result = validate(&object, &review, &context);
            review.conclude(result.map(|()| None))
        };
        Self::new(HookType::Validate, resource, Box::new(call))
    }

    pub(crate) fn mutator<K, S>(resource: Kind, mutate: Mutator<K, S>) -> Self
    where
        K: Serialize + DeserializeOwned + 'static,
        S: DeserializeOwned + 'static,
    {
        let call = move |host: &dyn Host, mut write: Write, settings: &Value| {
            let context = context(host, &write, settings)?;
            let Ok(mut object) = decode_own::<K>(take(&mut write.object)) else { return Ok(Verdict::default()) };
            let before = encode(&object)?;
            let review = Review::new(write);
            let after = mutate(&mut object, &review, &context).and_then(|()| encode(&object));
            review.conclude(after.map(|after| (before != after).then_some((before, after))))
        };
        Self::new(HookType::Mutate, resource, Box::new(call))
    }

    fn new(type_: HookType, resource: Kind, call: Call) -> Self {
        Self {
            name: resource.name().to_ascii_lowercase(),
            type_,
            resource,
            operations: vec![Operation::Create, Operation::Update],
            failure_policy: None,
            selector: None,
            reads: Vec::new(),
            call,
        }
    }

    /// Tells this hook from the plugin's others of its type, in messages and metrics too. The default is the kind in
    /// lower case.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.name = name.into();
        self
    }

    /// Sees these writes in place of creates and updates. Only a validator can see deletions.
    pub fn on(&mut self, operations: &[Operation]) -> &mut Self {
        self.operations = operations.into();
        self
    }

    /// Sees only objects with these labels, in the syntax of `kubectl --selector`.
    pub fn selector(&mut self, labels: &str) -> &mut Self {
        self.selector = Some(labels.into());
        self
    }

    /// Admits a write when the hook fails or cannot be reached: the failure policy `Ignore`.
    pub fn ignore_failures(&mut self) -> &mut Self {
        self.failure_policy = Some("Ignore");
        self
    }

    /// Allows `get` and `list` of `K`, by default in the namespace of the object under review.
    pub fn reads<K: Object>(&mut self) -> &mut Grant {
        self.reads_kind(Kind::of::<K>())
    }

    /// As [`reads`](Self::reads), for a kind without a Rust type.
    pub fn reads_kind(&mut self, kind: Kind) -> &mut Grant {
        self.reads.push_mut(Grant::new(kind))
    }
}

fn context<'a, S>(host: &'a dyn Host, write: &Write, settings: &Value) -> Result<Context<'a, S>>
where
    S: DeserializeOwned + 'static,
{
    let conditions = write.object["status"]["conditions"].clone();
    Ok(Context { settings: settings::decode(settings)?, host, conditions, owns_status: false })
}
