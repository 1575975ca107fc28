//! A small value in a file that is never synced, and so may come back in part.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh64::xxh64;

/// One line: a checksum, a space, and the JSON that it covers.
pub fn seal(value: &impl Serialize) -> Vec<u8> {
    let json = serde_json::to_string(value).expect("names and numbers always serialize");
    format!("{:016x} {json}\n", xxh64(json.as_bytes(), 0)).into_bytes()
}

/// The value on the first line of `bytes`, if that is as it was written.
pub fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (checksum, json) = bytes[..memchr::memchr(b'\n', bytes)?].split_at_checked(17)?;
    (checksum == format!("{:016x} ", xxh64(json, 0)).as_bytes()).then(|| serde_json::from_slice(json).ok())?
}
