//! A length of time for settings and specs.

use std::{borrow::Cow, fmt, str::FromStr, time};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A length of time, written as in Kubernetes: `250ms`, `10s`, `5m`, `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(time::Duration);

impl Duration {
    /// So many milliseconds.
    pub const fn millis(count: u64) -> Self {
        Self(time::Duration::from_millis(count))
    }

    /// So many seconds.
    pub const fn seconds(count: u64) -> Self {
        Self(time::Duration::from_secs(count))
    }

    /// So many minutes.
    pub const fn minutes(count: u64) -> Self {
        Self::seconds(count.saturating_mul(60))
    }

    /// In whole milliseconds.
    pub fn as_millis(self) -> u64 {
        self.0.as_millis().try_into().unwrap_or(u64::MAX)
    }
}

impl From<time::Duration> for Duration {
    fn from(duration: time::Duration) -> Self {
        Self(duration)
    }
}

impl From<Duration> for time::Duration {
    fn from(duration: Duration) -> Self {
        duration.0
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = self.as_millis();
        let mut units = [(3_600_000, "h"), (60_000, "m"), (1000, "s")].into_iter();
        let (size, unit) = units.find(|(size, _)| millis > 0 && millis.is_multiple_of(*size)).unwrap_or((1, "ms"));
        write!(f, "{}{unit}", millis / size)
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match kube::core::Duration::from_str(&text) {
            Ok(duration) if !text.is_empty() && !duration.is_negative() => Ok(Self(duration.into())),
            _ => Err(de::Error::custom(format_args!("{text:?} is not a duration such as 10s, 5m or 1h30m"))),
        }
    }
}

impl JsonSchema for Duration {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": r"^([0-9]{1,9}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$"})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn durations_round_trip() {
        for (text, millis, shown) in [("250ms", 250, "250ms"), ("1h30m", 5_400_000, "90m"), ("1.5s", 1500, "1500ms")] {
            let duration: Duration = from_value(json!(text)).unwrap();
            assert_eq!((duration.as_millis(), json!(duration)), (millis, json!(shown)));
        }
        assert!(from_value::<Duration>(json!("999999999h999999999h")).is_ok());
    }

    #[test]
    fn other_text_is_refused_with_an_example() {
        for text in ["", "10", "-5s", "soon"] {
            assert!(from_value::<Duration>(json!(text)).unwrap_err().to_string().contains("such as 10s"), "{text}");
        }
    }
}
