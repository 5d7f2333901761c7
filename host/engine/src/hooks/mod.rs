//! Runs a revision's hooks. Each request gets a fresh instance, as a pass does.

mod error;
mod imports;
mod live;
pub mod preview;
mod relay;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use windlass_core::{
    abi::{
        admission::{Operation, Refusal, Review, Verdict},
        error::{Cause, Error},
        guest::{self, LogLine},
    },
    crd::controller_plugin::Policy,
    object::{Key, Kind, Object, selector::Selector},
    plugin::{
        limits::{KIB, Limits, OBJECT_BYTES},
        manifest::{FailurePolicy, Hook, HookType, Manifest},
    },
    text::cut,
    webhook::{
        conversion::{self, for_plugin},
        mutation::carry_over,
        partial,
        request::Request,
    },
};
use windlass_sandbox::{Environment, Instance, Share, Trap};

use self::imports::HookImports;
pub use self::{error::HookError, relay::Relay};
use crate::{
    client::{Answer, Outbound},
    revision::Revision,
};

/// Of refusals, and of warnings.
const MESSAGES: usize = 32;

/// How a hook reaches the outside. An object may hold only metadata, and `full` completes it.
#[async_trait]
pub trait HookClient: Outbound {
    async fn get(&self, kind: &Kind, key: &Key, live: bool) -> Answer<Option<Arc<Object>>>;
    async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &Selector,
        live: bool,
        share: &Share,
    ) -> Answer<Vec<Arc<Object>>>;
    /// None if it has gone meanwhile.
    async fn full(&self, kind: &Kind, object: Arc<Object>) -> Answer<Option<Arc<Object>>>;
    fn log(&self, line: LogLine);
}

#[derive(Clone)]
pub struct Hooks {
    pub revision: Revision,
    pub policy: Arc<Policy>,
    pub client: Arc<dyn HookClient>,
    pub environment: Environment,
    /// For a resident plugin.
    pub relay: Option<Arc<dyn Relay>>,
}

/// What a hook has decided. Its text holds no Secret.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
    /// Set if a mutator has changed the object.
    pub mutated: Option<Value>,
}

impl Decision {
    /// None if the write is admitted.
    pub fn refusal(&self) -> Option<String> {
        let reasons = Vec::from_iter(self.refusals.iter().map(Refusal::to_string));
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }
}

impl Hooks {
    pub fn manifest(&self) -> &Manifest {
        self.revision.manifest()
    }

    /// Whether the hook has a say in this write.
    pub fn applies(&self, hook: &Hook, request: &Request) -> bool {
        let namespaces = &self.policy.namespaces;
        let key = request.key();
        let is_parent = self.manifest().controllers.iter().any(|it| it.parent.same_objects(&hook.resource));
        request.is_for(hook)
            && (request.is_rehearsal || !request.only_removes_finalizers())
            && (namespaces.is_empty() || namespaces.iter().any(|name| Some(name.as_str()) == key.namespace()))
            && (!is_parent || request.matches(&self.policy.selector))
    }

    /// Asks every hook of the kind as the API server would: the mutators, and then the validators. The object must be
    /// at the hook's version.
    pub async fn admit(&self, kind: &Kind, mut request: Request) -> Result<Decision, HookError> {
        let mut hooks: Vec<_> = self.manifest().hooks.iter().filter(|hook| hook.resource == *kind).collect();
        hooks.sort_by_key(|hook| hook.type_);
        let mut all = Decision::default();
        for hook in hooks {
            let decision = match self.ask(hook, &request).await {
                Err(error) if hook.failure_policy == FailurePolicy::Ignore => {
                    Decision { warnings: vec![error.message], ..Decision::default() }
                }
                decision => decision?,
            };
            all.warnings.extend(decision.warnings);
            if !decision.refusals.is_empty() {
                return Ok(Decision { refusals: decision.refusals, ..all });
            }
            if let Some(mutated) = decision.mutated {
                request.object = mutated.clone();
                all.mutated = Some(mutated);
            }
        }
        Ok(all)
    }

    pub async fn ask(&self, hook: &Hook, request: &Request) -> Result<Decision, HookError> {
        if !self.applies(hook, request) {
            return Ok(Decision::default());
        }
        let review = Review {
            hook: hook.name.clone(),
            operation: request.operation,
            object: for_plugin(&request.object).into(),
            old_object: (request.operation == Operation::Update).then(|| for_plugin(&request.old_object).into()),
            user: request.user.clone(),
            groups: request.groups.clone(),
            dry_run: request.dry_run,
            settings: self.revision.settings.json().clone(),
        };
        let imports = Arc::new(HookImports::for_admission(self, hook, request.key(), &review));
        let subject = format!("plugin {}, {} hook {}", self.manifest().name, hook.type_, hook.name);
        let mask = |text: &str| cut(&imports.mask(text), 4 * KIB);
        let failed = |why: &str| HookError::failed(&subject, &mask(why));

        let limits = self.policy.limits.for_admission();
        let answer = async { self.instantiate(&limits, &imports).await?.admit(hook.type_, review).await }.await;
        let verdict = match answer.map_err(|trap| HookError::stopped(&subject, &trap, mask))? {
            Ok(verdict) => verdict,
            Err(error) if error.cause == Cause::Invalid => Verdict {
                refusals: vec![Refusal { field: String::new(), message: error.message }],
                ..Verdict::default()
            },
            Err(error) => return Err(failed(&error.message)),
        };
        let mutated = match &verdict.change {
            Some(_) if hook.type_ == HookType::Validate => return Err(failed("a validator cannot change the object")),
            Some((before, after)) if verdict.refusals.is_empty() => mutate(request, before, after).map_err(failed)?,
            _ => None,
        };
        let masked = |refusal: &Refusal| Refusal { field: mask(&refusal.field), message: mask(&refusal.message) };
        Ok(Decision {
            refusals: verdict.refusals.iter().take(MESSAGES).map(masked).collect(),
            warnings: verdict.warnings.iter().take(MESSAGES).map(|warning| mask(warning)).collect(),
            mutated,
        })
    }

    /// The objects at that version, in the same order.
    pub async fn convert(&self, objects: Vec<Value>, api_version: &str) -> Result<Vec<Value>, HookError> {
        let subject = format!("plugin {}, conversion to {api_version}", self.manifest().name);
        if let Some(relay) = &self.relay {
            return relay::convert(&**relay, &subject, objects, api_version).await;
        }
        let stopped = |trap: Trap| HookError::stopped(&subject, &trap, str::to_owned);
        let imports = Arc::new(HookImports::for_conversion(self));
        let mut instance = self.instantiate(&self.policy.limits.for_conversion(), &imports).await.map_err(stopped)?;
        let mut converted = Vec::with_capacity(objects.len());
        for object in objects {
            if object["apiVersion"] == api_version {
                converted.push(object);
                continue;
            }
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            let failed = |why: String| HookError::failed(&format!("{subject} of {name}"), &cut(&why, 4 * KIB));
            let mut ask = async |object: &Value| -> Result<Answer<Value>, HookError> {
                let answer = instance.convert(&for_plugin(object), api_version).await.map_err(stopped)?;
                let not_json = |error| Error::invalid(format!("its answer is not JSON: {error}"));
                Ok(answer.and_then(|text| serde_json::from_str(&text).map_err(not_json)))
            };
            let mut answer = ask(&object).await?;
            if answer.is_err()
                && let Some([one, other]) = partial::fillings(self.manifest(), &object)
                && let (Ok(one), Ok(other)) = (ask(&one).await?, ask(&other).await?)
            {
                answer = Ok(partial::in_common(one, &other).unwrap_or_default());
            }
            let answer = answer.map_err(|error| failed(error.message))?;
            let wanted = json!({"apiVersion": api_version, "kind": object["kind"]});
            let schema = conversion::schema_of(self.manifest(), &wanted).unwrap_or(&Value::Null);
            converted.push(conversion::complete(&object, answer, api_version, schema).map_err(failed)?);
        }
        Ok(converted)
    }

    async fn instantiate(&self, limits: &Limits, imports: &Arc<HookImports>) -> Result<Instance, Trap> {
        self.revision.plugin.instantiate(guest::Request::default(), limits, imports.clone(), &self.environment).await
    }
}

/// None if nothing has changed.
fn mutate(request: &Request, before: &str, after: &str) -> Result<Option<Value>, &'static str> {
    if after.len() > OBJECT_BYTES {
        return Err("the changed object is larger than 3 MiB, which the API server would refuse");
    }
    let parse = |text| serde_json::from_str::<Value>(text).ok().filter(Value::is_object);
    let (before, after) = parse(before).zip(parse(after)).ok_or("its change is not between two JSON objects")?;
    let mut mutated = request.object.clone();
    carry_over(&mut mutated, &before, &after);
    Ok((mutated != request.object).then_some(mutated))
}
