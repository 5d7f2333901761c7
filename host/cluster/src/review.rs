//! Asks the API server who we are and what we may do.

use http::Method;
use serde_json::{Value, json};
use windlass_core::{object::write::ApiError, plugin::rbac::Permission};

use crate::{
    api::{Api, Call},
    rejection::unreadable,
};

impl Api {
    pub async fn may(&self, right: &Permission) -> Result<bool, ApiError> {
        let (resource, subresource) = right.resource.split_once('/').unwrap_or((&right.resource, ""));
        let attributes = json!({
            "verb": right.verb, "group": right.group, "resource": resource, "subresource": subresource,
            "namespace": right.namespace.as_deref().unwrap_or_default(),
        });
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let answer = self.review("authorization.k8s.io/v1/selfsubjectaccessreviews", &review).await?;
        answer["status"]["allowed"].as_bool().ok_or_else(|| unreadable("it is not an access review"))
    }

    pub async fn user_name(&self) -> Result<String, ApiError> {
        let answer = self.review("authentication.k8s.io/v1/selfsubjectreviews", &json!({})).await?;
        let name = answer["status"]["userInfo"]["username"].as_str();
        name.map(Into::into).ok_or_else(|| unreadable("it names no user"))
    }

    async fn review(&self, collection: &str, review: &Value) -> Result<Value, ApiError> {
        let text = self
            .call(Call::with_body(Method::POST, format!("/apis/{collection}"), review))
            .await
            .map_err(|rejection| rejection.error)?;
        serde_json::from_str(&text).map_err(unreadable)
    }
}
