//! Asks the API server for tokens of ServiceAccounts.

use serde_json::{Value, json};
use windlass_core::{
    object::{Key, Kind, write::ApiError},
    plugin::limits::TOKEN_LIFETIME,
};

use crate::{api::Api, rejection::unreadable, request::Call};

impl Api {
    /// The account's name must be a DNS subdomain.
    pub async fn token(&self, account: &Key, audience: &str) -> Result<String, ApiError> {
        let answer = self.token_request(account, &[audience]).await?;
        answer["status"]["token"].as_str().map(Into::into).ok_or_else(|| unreadable("it holds no token"))
    }

    /// The audiences that the API server accepts. It tells them only by filling them into a request that names none, and
    /// the token of that request goes no further.
    pub async fn own_audiences(&self, account: &Key) -> Result<Vec<String>, ApiError> {
        let mut answer = self.token_request(account, &[]).await?;
        let audiences = serde_json::from_value::<Vec<String>>(answer["spec"]["audiences"].take()).ok();
        audiences.filter(|all| !all.is_empty()).ok_or_else(|| unreadable("it names no audience"))
    }

    async fn token_request(&self, account: &Key, audiences: &[&str]) -> Result<Value, ApiError> {
        let namespace = account.namespace().unwrap_or_default();
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{}/token", account.name());
        let request = json!({"spec": {"audiences": audiences, "expirationSeconds": TOKEN_LIFETIME.as_secs()}});
        let kind = Kind::new("v1", "ServiceAccount", "serviceaccounts", true);
        let text = self.call_about(&kind, Some(account), Call::post_path(&path, &request)?).await?;
        // The parser's message could quote the token.
        serde_json::from_str(&text).map_err(|_| unreadable("it is not JSON"))
    }
}
