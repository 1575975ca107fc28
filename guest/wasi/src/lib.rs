//! What the two components share: the clock and the randomness of WASI, and requests as JSON.
#![cfg(target_arch = "wasm32")]

use std::time::Duration;

use taskstore_rules::waiting::{POLL_INTERVAL, Waiter};
use taskstore_rules::{Caller, Reply, Request, Result, Timestamp, json};
use taskstore_store::Machine;
use wasip2::clocks::{monotonic_clock, wall_clock};

/// `session.execute`, around the function that runs a request.
pub fn execute_json(
    caller: &str,
    request: String,
    execute: impl FnOnce(&Caller, &Request) -> Result<Reply>,
) -> Result<String, String> {
    let parsed = json::parse("The request", &request);
    drop(request);
    match parsed.and_then(|request| execute(&json::parse("The caller", caller)?, &request)) {
        Ok(reply) => Ok(serde_json::to_string(&reply).expect("a reply always serializes")),
        Err(error) => Err(serde_json::to_string(&error).expect("an error always serializes")),
    }
}

/// A time of WASI's.
pub fn timestamp(time: wall_clock::Datetime) -> Timestamp {
    let millis = Duration::new(time.seconds, time.nanoseconds).as_millis();
    Timestamp::from_unix_millis(millis.try_into().unwrap_or(i64::MAX))
}

/// The machine that the host shows.
#[derive(Clone, Copy)]
pub struct WasiMachine;

impl Machine for WasiMachine {
    fn now(&self) -> Timestamp {
        timestamp(wall_clock::now())
    }

    fn random(&self) -> u64 {
        wasip2::random::random::get_random_u64()
    }

    fn sleep(&self, duration: Duration) {
        monotonic_clock::subscribe_duration(duration.as_nanos() as u64).block();
    }
}

impl Waiter for WasiMachine {
    fn elapsed(&self) -> Duration {
        Duration::from_nanos(monotonic_clock::now())
    }

    /// WASI has no way to hear of a change.
    fn await_change(&mut self, at_most: Duration) {
        self.sleep(at_most.min(POLL_INTERVAL));
    }
}
