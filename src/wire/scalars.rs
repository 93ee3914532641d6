//! The values whose shape differs between protobuf and JSON.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::cluster::Millis;

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Quantity {
    #[prost(string, tag = 1)]
    pub text: String,
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Ok(Self { text }),
            serde_json::Value::Number(number) => Ok(Self {
                text: number.to_string(),
            }),
            other => Err(de::Error::custom(format_args!(
                "expected a quantity, found {other}"
            ))),
        }
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

/// A count of pods such as `1`, or a share of them such as `"25%"`.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct IntOrString {
    #[prost(int32, tag = 2)]
    number: i32,
    /// Empty for a number.
    #[prost(string, tag = 3)]
    text: String,
}

impl IntOrString {
    pub fn number(&self) -> Option<i32> {
        self.text.is_empty().then_some(self.number)
    }

    pub fn percent(&self) -> Option<i64> {
        self.text.strip_suffix('%')?.parse().ok()
    }

    /// Whether it is `0` or `"0%"`.
    pub fn is_zero(&self) -> bool {
        if self.text.is_empty() {
            self.number == 0
        } else {
            self.percent() == Some(0)
        }
    }
}

impl<'de> Deserialize<'de> for IntOrString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        if let serde_json::Value::String(text) = value {
            return Ok(Self { number: 0, text });
        }
        match value.as_i64().map(i32::try_from) {
            Some(Ok(number)) => Ok(Self {
                number,
                text: String::new(),
            }),
            _ => Err(de::Error::custom(format_args!(
                "expected a whole number or a percentage, found {value}"
            ))),
        }
    }
}

impl Serialize for IntOrString {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.text.is_empty() {
            serializer.serialize_i32(self.number)
        } else {
            serializer.serialize_str(&self.text)
        }
    }
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub(crate) struct Time {
    #[prost(int64, tag = 1)]
    pub seconds: i64,
}

impl Time {
    /// Protobuf sends an unset time as an empty message.
    pub fn millis(time: Option<Self>) -> Option<Millis> {
        time.filter(|time| time.seconds != 0)
            .map(|time| time.seconds.clamp(-(1 << 40), 1 << 40) * 1000)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let time = chrono::DateTime::parse_from_rfc3339(&text).map_err(|error| {
            de::Error::custom(format_args!("{text:?} is not an RFC 3339 time: {error}"))
        })?;
        Ok(Self {
            seconds: time.timestamp(),
        })
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let time = chrono::DateTime::from_timestamp(self.seconds, 0).filter(|_| self.seconds != 0);
        time.map(|time| time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
            .serialize(serializer)
    }
}

/// Go writes an empty list or map as `null`.
pub(super) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
