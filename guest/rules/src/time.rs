use std::fmt;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

/// An instant, to the millisecond. Written as RFC 3339 in UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Timestamp(i64);

/// The end of the year 9999. RFC 3339 has no later time, so one could be written but never read back.
const LATEST_MILLIS: i64 = 253_402_300_799_999;

impl Timestamp {
    /// The instant `millis` after the Unix epoch, kept within the years 1970 to 9999.
    pub fn from_unix_millis(millis: i64) -> Self {
        Self(millis.clamp(0, LATEST_MILLIS))
    }

    /// Milliseconds from `earlier` to this instant; negative if it is in fact later.
    pub fn millis_since(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }

    /// The instant `days` earlier.
    pub fn minus_days(self, days: u32) -> Self {
        Self::from_unix_millis(self.0 - i64::from(days) * 86_400_000)
    }

    /// The instant `seconds` later.
    pub fn plus_seconds(self, seconds: u32) -> Self {
        Self::from_unix_millis(self.0 + i64::from(seconds) * 1_000)
    }
}

impl From<Timestamp> for DateTime<Utc> {
    fn from(time: Timestamp) -> Self {
        DateTime::from_timestamp_millis(time.0).expect("a timestamp is clamped to four-digit years")
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        DateTime::<Utc>::from(time).into()
    }
}

impl From<Timestamp> for String {
    fn from(time: Timestamp) -> Self {
        DateTime::<Utc>::from(time).to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

impl TryFrom<String> for Timestamp {
    type Error = chrono::ParseError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        DateTime::parse_from_rfc3339(&text).map(|time| Self::from_unix_millis(time.timestamp_millis()))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
