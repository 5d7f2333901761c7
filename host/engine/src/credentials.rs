//! What one revision holds for logging in to services.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use windlass_cluster::Api;
use windlass_core::{
    abi::error::Error,
    object::Key,
    plugin::{logins::Logins, manifest::own_audience},
};

/// An API server's audiences change only with its flags.
const AUDIENCES_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Credentials {
    pub logins: Mutex<Logins>,
    api_audiences: Mutex<Option<(Vec<String>, Instant)>>,
}

impl Credentials {
    /// Never gives a token that the API server would accept.
    pub async fn token(&self, api: &Api, account: &Key, audience: &str) -> Result<String, Error> {
        let known = self.api_audiences.lock().clone().filter(|(_, at)| at.elapsed() < AUDIENCES_LIFETIME);
        let own = match known {
            Some((own, _)) => own,
            None => {
                let own = api.own_audiences(account).await?;
                *self.api_audiences.lock() = Some((own.clone(), Instant::now()));
                own
            }
        };
        if own.iter().any(|own| own == audience) {
            return Err(Error::invalid(own_audience(audience)));
        }
        Ok(api.token(account, audience).await?)
    }
}
