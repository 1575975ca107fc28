//! Reads callers' JSON, with errors that name the field at fault.

use serde::de::DeserializeOwned;

use crate::{Error, ErrorCode, Result};

/// Reads `json`. `what` names it in the error.
pub fn parse<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| {
        // Tracking the path slows parsing down, so it is done only to explain a failure.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let path = tracked.err().filter(|_| cause.is_data()).map(|error| error.path().to_string());
        let field = path.filter(|path| path != ".");
        let place = field.as_ref().map(|field| format!(" at {field}")).unwrap_or_default();
        let message = format!("{what} is not valid{place}: {cause}.");
        Error::new(ErrorCode::InvalidArgument, message, "Correct it, and send it again.").with(|it| it.field = field)
    })
}
