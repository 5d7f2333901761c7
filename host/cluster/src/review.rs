//! Asks the API server who we are and what we may do.

use serde_json::{Value, json};
use windlass_core::{object::write::ApiError, plugin::rbac::Permission};

use crate::{api::Api, rejection::unreadable, request::Call};

impl Api {
    pub async fn may(&self, permission: &Permission) -> Result<bool, ApiError> {
        let (resource, subresource) = permission.resource.split_once('/').unwrap_or((&permission.resource, ""));
        let attributes = json!({
            "verb": permission.verb, "group": permission.group, "resource": resource, "subresource": subresource,
            "namespace": permission.namespace.as_deref().unwrap_or_default(),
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
        let text = self.call(Call::post_path(&format!("/apis/{collection}"), review)?).await?;
        serde_json::from_str(&text).map_err(unreadable)
    }
}
