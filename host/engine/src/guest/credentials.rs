//! Tokens and logins, confined by the manifest and by the parent's namespace.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use windlass_core::{
    abi::error::{Cause, Error},
    mask::credential_fields,
    object::Key,
    plugin::logins::LoginKey,
    text::{cut, is_dns_subdomain},
};
use windlass_sandbox::CredentialImports;

use crate::client::{Answer, context::Context};

impl Context {
    /// A login may be a whole reply, of which the plugin shows one field.
    fn note_login(&self, value: &str) {
        self.note_credential(value);
        let document = serde_json::from_str(value).unwrap_or_default();
        credential_fields(&document).into_iter().for_each(|field| self.note_credential(field));
    }
}

#[async_trait]
impl CredentialImports for Context {
    async fn token(&self, account: &str, audience: &str) -> Answer<String> {
        if !self.controller().token_audiences.iter().any(|declared| declared == audience) {
            let audience = cut(audience, 200);
            let message =
                format!("the audience {audience:?} is not declared; add it to the controller's tokenAudiences");
            return Err(Error::new(Cause::NotDeclared, message));
        }
        if !is_dns_subdomain(account) {
            return Err(Error::invalid(format!("{:?} is not the name of a ServiceAccount", cut(account, 100))));
        }
        let account = Key::new(self.owner.parent.key.namespace().unwrap_or_default(), account);
        let token = self.reader.token(&account, audience).await;
        let token = token.map_err(|mut error| {
            if error.message.contains("is being terminated") {
                error.message += "; Kubernetes gives out none there, so clean up by hand and let the parent go with \
                                  `windlass resolve --forget --force` or `windlass release`";
            }
            error.about(format!("cannot get a token for ServiceAccount {account}"))
        })?;
        self.note_credential(&token);
        Ok(token)
    }

    fn login(&self, key: &str) -> Option<String> {
        let value = self.reader.credentials()?.logins.lock().get(&LoginKey::new(&self.owner, key), Instant::now())?;
        self.note_login(&value);
        Some(value)
    }

    fn keep_login(&self, key: &str, value: &str, lifetime: Duration) -> Answer<()> {
        self.note_login(value);
        let key = LoginKey::new(&self.owner, key);
        key.check_size(value)?;
        if let Some(credentials) = self.reader.credentials() {
            credentials.logins.lock().keep(&key, value, lifetime, Instant::now());
        }
        Ok(())
    }

    fn forget_login(&self, key: &str) {
        if let Some(credentials) = self.reader.credentials() {
            credentials.logins.lock().forget(&LoginKey::new(&self.owner, key));
        }
    }
}
