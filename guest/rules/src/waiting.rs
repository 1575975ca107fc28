//! A claim that waits. The loop runs outside the transaction, so that a host can serve other calls meanwhile.

use std::time::Duration;

use crate::{Reply, Request, Result};

/// How often to look at a store where nothing tells of its changes.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Time as a waiter needs it.
pub trait Waiter {
    /// The time since some fixed moment. It never goes back.
    fn elapsed(&self) -> Duration;

    /// Blocks until the store may have changed since this last returned, or for `at_most`.
    fn await_change(&mut self, at_most: Duration);
}

/// Sends `request` through `attempt`: once, or for a claim with `wait`, until it succeeds or the time is up.
pub fn patiently(
    request: &Request,
    waiter: &mut dyn Waiter,
    mut attempt: impl FnMut(&Request) -> Result<Reply>,
) -> Result<Reply> {
    let Request::Claim(claim @ crate::request::Claim { wait: Some(seconds), .. }) = request else {
        return attempt(request);
    };
    let deadline = waiter.elapsed() + Duration::from_secs(u64::from(*seconds));
    let once = Request::Claim(crate::request::Claim { wait: None, ..claim.clone() });
    loop {
        let outcome = attempt(&once);
        let left = deadline.saturating_sub(waiter.elapsed());
        match &outcome {
            Err(error) if error.details.can_wait == Some(true) && !left.is_zero() => {
                waiter
                    .await_change(error.details.retry_after_ms.map_or(left, |ms| left.min(Duration::from_millis(ms))));
            }
            _ => return outcome,
        }
    }
}
