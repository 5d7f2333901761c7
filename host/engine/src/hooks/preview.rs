//! What hooks would do to an object that is stored.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_core::{
    abi::admission::Operation,
    crd::pruning::prune,
    object::Kind,
    webhook::{
        conversion::{Lost, drop_unset, lost_fields},
        request::Request,
        versions::Versions,
    },
};

use super::{HookError, Hooks};

#[derive(Debug, Default)]
pub struct Harm {
    /// Why the object would be refused, or could not be converted.
    pub refusal: Option<String>,
    pub lost_fields: BTreeSet<String>,
}

impl Harm {
    pub fn is_none(&self) -> bool {
        self.refusal.is_none() && self.lost_fields.is_empty()
    }

    /// What of this the other would not do.
    pub fn beyond(self, other: &Self) -> Self {
        let refusal = self.refusal.filter(|_| other.refusal.is_none());
        Self { refusal, lost_fields: &self.lost_fields - &other.lost_fields }
    }

    fn refused(why: impl ToString) -> Self {
        Self { refusal: Some(why.to_string()), ..Self::default() }
    }
}

impl Hooks {
    /// Writes the object over itself, or creates it if no hook of its kind looks at updates.
    pub async fn readmit(&self, kind: &Kind, stored: &Value) -> Harm {
        let mut hooks = self.manifest().hooks.iter().filter(|hook| hook.resource == *kind);
        let request = match hooks.any(|hook| hook.operations.contains(&Operation::Update)) {
            true => Request::new(Operation::Update, stored.clone(), stored.clone()),
            false => Request::new(Operation::Create, stored.clone(), Value::Null),
        };
        match self.admit(kind, Request { dry_run: true, is_rehearsal: true, ..request }).await {
            Ok(decision) => {
                let lost = decision.mutated.as_ref().map(|mutated| lost_fields(stored, mutated, Lost::Removed));
                Harm { refusal: decision.refusal(), lost_fields: lost.unwrap_or_default() }
            }
            Err(error) => Harm::refused(error),
        }
    }

    /// Takes the object to each other version of the plugin's CRD and back. Each lost field names that version.
    pub async fn round_trip(&self, object: &Value) -> Harm {
        let mut crds = self.manifest().converted_crds().map(Versions);
        let Some((crd, own)) = crds.find_map(|crd| Some((crd, crd.of(object)?))) else { return Harm::default() };
        let mut harm = Harm::default();
        // A converter that drops labels or annotations has to show, even if this object has none yet.
        let mut object = object.clone();
        for map in ["labels", "annotations"] {
            object["metadata"][map]["any"] = "kept".into();
        }
        let mut stated = object.clone();
        drop_unset(&mut stated, crd.schema(own));
        for other in crd.in_use().into_iter().filter(|other| *other != own) {
            let there_and_back =
                async { self.store_as(crd, own, self.store_as(crd, other, object.clone()).await?).await };
            match there_and_back.await {
                Ok(back) => {
                    let lost = lost_fields(&stated, &back, Lost::RemovedOrChanged);
                    harm.lost_fields.extend(lost.into_iter().map(|path| format!("{path} (through {other})")));
                }
                Err(error) => return Harm::refused(error),
            }
        }
        harm
    }

    /// The object as the API server would keep it at that version.
    pub async fn store_as(&self, crd: Versions<'_>, version: &str, object: Value) -> Result<Value, HookError> {
        let mut converted = self.convert(vec![object], &crd.kind(version).api_version).await?.remove(0);
        prune(crd.schema(version), &mut converted);
        Ok(converted)
    }
}
