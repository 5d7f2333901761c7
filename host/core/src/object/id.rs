//! What names an object.

use std::{
    fmt,
    hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState},
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Serialize};

use crate::object::kind::Kind;

/// A namespace and a name, ordered in that way. The namespace is empty for a cluster-scoped object.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Arc<str>);

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, name].join("\0").into())
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once('\0').unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        Some(self.parts().0).filter(|namespace| !namespace.is_empty())
    }

    pub fn name(&self) -> &str {
        self.parts().1
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts() {
            ("", name) => f.write_str(name),
            (namespace, name) => write!(f, "{namespace}/{name}"),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Which object, at whichever version of its API. Stored in marks as `group/Kind/namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id {
    pub group: String,
    pub kind: String,
    pub key: Key,
}

impl Id {
    pub fn new(kind: &Kind, key: &Key) -> Self {
        Self { group: kind.group().into(), kind: kind.kind.clone(), key: key.clone() }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        let (namespace, name) = id.key.parts();
        [&id.group, &id.kind, namespace, name].join("/")
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [group, kind, namespace, name] if !text.contains('\0') => {
                Ok(Self { group: group.into(), kind: kind.into(), key: Key::new(namespace, name) })
            }
            _ => Err("expected group/Kind/namespace/name"),
        }
    }
}

/// Stands for a value within this process.
pub fn quick_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// As `quick_hash`, where equal hashes make the host skip work. The key is secret, so nobody can make two collide.
pub fn keyed_hash(value: impl Hash) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value)
}
