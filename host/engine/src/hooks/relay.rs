//! The webhooks of a resident plugin, which answers whole reviews itself.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::HookError;

#[async_trait]
pub trait Relay: Send + Sync {
    /// Posts a review to a path of the plugin's own webhook server, and returns the answering review.
    async fn post(&self, path: &str, review: &[u8]) -> Result<Value, HookError>;
}

pub(super) async fn convert(
    relay: &dyn Relay,
    subject: &str,
    mut objects: Vec<Value>,
    api_version: &str,
) -> Result<Vec<Value>, HookError> {
    let mut others: Vec<_> = objects.iter_mut().filter(|object| object["apiVersion"] != api_version).collect();
    if !others.is_empty() {
        let request = json!({"uid": "windlass", "desiredAPIVersion": api_version, "objects": others});
        let review = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request});
        let mut answer = relay.post("/convert", review.to_string().as_bytes()).await?;
        let result = &answer["response"]["result"];
        if result["status"] != "Success" {
            return Err(HookError::failed(subject, result["message"].as_str().unwrap_or("it gave no reason")));
        }
        let converted = answer.pointer_mut("/response/convertedObjects").and_then(Value::as_array_mut);
        let Some(converted) = converted.filter(|all| all.len() == others.len() && all.iter().all(Value::is_object))
        else {
            return Err(HookError::failed(subject, "its answer does not have one object for each that was given"));
        };
        for (object, converted) in others.iter_mut().zip(converted) {
            **object = converted.take();
        }
    }
    Ok(objects)
}
