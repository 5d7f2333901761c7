//! The replies to a plugin's logins, which are kept in memory and nowhere else.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use crate::{
    abi::error::{Cause, Error},
    object::owner::Owner,
    plugin::limits::{LOGIN_BYTES, LOGIN_LIFETIME, LOGINS_BYTES},
};

/// What the host spends on holding one more login, so that empty ones are not free.
const OVERHEAD: usize = 256;

/// A plugin's key, confined so that no tenant is given another's login whatever key the plugin chooses.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LoginKey {
    controller: String,
    /// The namespace, or the name of a cluster-scoped parent.
    tenant: String,
    key: String,
}

impl LoginKey {
    pub fn new(owner: &Owner, key: &str) -> Self {
        let parent = &owner.parent.key;
        let tenant = parent.namespace().unwrap_or(parent.name()).into();
        Self { controller: owner.controller.clone(), tenant, key: key.into() }
    }

    pub fn check_size(&self, value: &str) -> Result<(), Error> {
        if self.key.len() + value.len() <= LOGIN_BYTES {
            return Ok(());
        }
        let message = format!("a login and its key may have {LOGIN_BYTES} bytes; keep only the token of the reply");
        Err(Error::new(Cause::TooLarge, message))
    }

    fn cost(&self, value: &str) -> usize {
        self.key.len() + value.len() + OVERHEAD
    }
}

#[derive(Default)]
pub struct Logins {
    /// Each value with its expiry.
    kept: HashMap<LoginKey, (String, Instant)>,
    bytes: usize,
}

impl Logins {
    pub fn get(&mut self, key: &LoginKey, now: Instant) -> Option<String> {
        match self.kept.get(key)? {
            (value, expiry) if now < *expiry => Some(value.clone()),
            _ => {
                self.forget(key);
                None
            }
        }
    }

    /// When the memory is full, the logins that expire first make room.
    pub fn keep(&mut self, key: &LoginKey, value: &str, lifetime: Duration, now: Instant) {
        self.forget(key);
        while self.bytes + key.cost(value) > LOGINS_BYTES
            && let Some(first) = self.kept.iter().min_by_key(|(_, (_, expiry))| expiry).map(|(key, _)| key.clone())
        {
            self.forget(&first);
        }
        self.bytes += key.cost(value);
        self.kept.insert(key.clone(), (value.into(), now + lifetime.min(LOGIN_LIFETIME)));
    }

    pub fn forget(&mut self, key: &LoginKey) {
        if let Some((value, _)) = self.kept.remove(key) {
            self.bytes -= key.cost(&value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::{Key, Kind};

    fn key(namespace: &str, parent: &str, name: &str) -> LoginKey {
        let kind = Kind::new("example.com/v1", "Site", "sites", true);
        LoginKey::new(&Owner::new("p", "c", &kind, &Key::new(namespace, parent), "uid"), name)
    }

    #[test]
    fn a_login_serves_one_namespace_until_it_expires() {
        let (mut logins, now, minute) = (Logins::default(), Instant::now(), Duration::from_secs(60));
        logins.keep(&key("red", "a", "k"), "token", minute, now);
        logins.keep(&key("", "a", "k"), "token", Duration::MAX, now);
        assert_eq!(logins.get(&key("red", "b", "k"), now).as_deref(), Some("token"));
        assert_eq!(logins.get(&key("blue", "a", "k"), now), None);
        assert_eq!(logins.get(&key("", "b", "k"), now), None);
        assert_eq!(logins.get(&key("red", "a", "k"), now + minute), None);
        assert_eq!(logins.get(&key("", "a", "k"), now + LOGIN_LIFETIME), None);
        assert_eq!(logins.bytes, 0);
    }

    #[test]
    fn a_full_memory_drops_what_expires_first() {
        let (mut logins, now, value) = (Logins::default(), Instant::now(), "x".repeat(LOGIN_BYTES - 10));
        for number in 1..=300 {
            logins.keep(&key("n", "a", &number.to_string()), &value, Duration::from_secs(number), now);
        }
        assert!(logins.bytes <= LOGINS_BYTES);
        assert!(logins.get(&key("n", "a", "1"), now).is_none() && logins.get(&key("n", "a", "300"), now).is_some());
        assert!(key("n", "a", "a longer key").check_size(&value).is_err());
    }
}
