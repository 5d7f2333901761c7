//! The interface `credentials`.

use std::time::Duration;

use super::{
    generated::wit::credentials,
    host::{Answer, Host},
};

impl credentials::Host for Host {
    async fn token(&mut self, account: String, audience: String) -> Answer<String> {
        self.budget.http_request()?;
        let credentials = self.imports.credentials();
        Ok(async { Ok(credentials?.token(&account, &audience).await?) }.await)
    }

    fn login(&mut self, key: String) -> Answer<Option<String>> {
        self.budget.read()?;
        let login = self.imports.credentials().map(|credentials| credentials.login(&key));
        // The pass holds a copy for masking.
        self.budget.hand_over(login.iter().flatten().map(String::len).sum())?;
        Ok(login.map_err(Into::into))
    }

    fn keep_login(&mut self, key: String, value: String, milliseconds: u64) -> Answer<()> {
        self.budget.read()?;
        let (value, lifetime) = (self.budget.take(value)?, Duration::from_millis(milliseconds));
        Ok(self.imports.credentials().and_then(|it| it.keep_login(&key, &value, lifetime)).map_err(Into::into))
    }

    fn forget_login(&mut self, key: String) -> Answer<()> {
        self.budget.read()?;
        Ok(self.imports.credentials().map(|credentials| credentials.forget_login(&key)).map_err(Into::into))
    }
}
