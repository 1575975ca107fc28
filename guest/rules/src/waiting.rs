//! A claim that waits. The loop runs outside the transaction, so that a host can serve other calls meanwhile.

use std::time::Duration;

use crate::{Error, ErrorCode, Reply, Request, Result};

/// How long a waiter sleeps between two looks at the store.
pub const INTERVAL: Duration = Duration::from_millis(50);

/// Time as a waiter needs it.
pub trait Timer {
    /// The time since some fixed moment. It never goes back.
    fn elapsed(&self) -> Duration;

    /// Blocks for `duration`.
    fn sleep(&self, duration: Duration);
}

/// Sends `request` through `attempt`: once, or for a claim with `wait`, until it succeeds or the time is up.
pub fn patiently(
    request: &Request,
    timer: &impl Timer,
    mut attempt: impl FnMut(&Request) -> Result<Reply>,
) -> Result<Reply> {
    let Request::Claim(claim @ crate::request::Claim { wait: Some(seconds), .. }) = request else {
        return attempt(request);
    };
    let deadline = timer.elapsed() + Duration::from_secs(u64::from(*seconds));
    let once = Request::Claim(crate::request::Claim { wait: None, ..claim.clone() });
    loop {
        let outcome = attempt(&once);
        let left = deadline.saturating_sub(timer.elapsed());
        if left.is_zero() || !outcome.as_ref().is_err_and(may_pass) {
            return outcome;
        }
        timer.sleep(left.min(INTERVAL));
    }
}

fn may_pass(error: &Error) -> bool {
    matches!(error.code, ErrorCode::NothingReady | ErrorCode::Blocked | ErrorCode::AlreadyClaimed)
        || error.details.not_before.is_some()
}
