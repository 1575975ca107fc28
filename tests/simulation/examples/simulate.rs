//! Runs many seeds of the simulation on all cores, or replays one step by step.

use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{panic, thread};

use clap::Parser;
use taskstore_simulation::{Statistics, simulate};
use taskstore_store::Safeguard;

#[derive(Parser)]
struct Options {
    /// How many seeds to run
    #[arg(long, default_value_t = 1_000_000)]
    seeds: u64,
    /// The first of them
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Run only this seed, and print each step
    #[arg(long, value_name = "SEED")]
    replay: Option<u64>,
    /// Drop a safeguard, such as LookBeforeWriting
    #[arg(long, value_name = "SAFEGUARD")]
    without: Option<Safeguard>,
}

fn main() -> ExitCode {
    let Options { seeds, from, replay, without } = Options::parse();
    let (from, end) = replay.map_or((from, from + seeds), |seed| (seed, seed + 1));
    if replay.is_none() {
        panic::set_hook(Box::new(|_| {}));
    }
    let (next, total, failures) = (AtomicU64::new(from), Mutex::new(Statistics::new()), AtomicU64::new(0));
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| *seed < end) {
            match simulate(seed, without, replay.is_some()) {
                Ok(statistics) => {
                    let mut total = total.lock().expect("nothing panics here");
                    statistics.into_iter().for_each(|(what, count)| *total.entry(what).or_default() += count);
                }
                Err(cause) => {
                    println!("seed {seed}: {cause}");
                    failures.fetch_add(1, Ordering::Relaxed);
                }
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| drop(scope.spawn(work)))
    });
    let failures = failures.into_inner();
    println!(
        "{failures} of {} seeds failed. In the others: {:?}",
        end - from,
        total.into_inner().expect("nothing panics here")
    );
    ExitCode::from(u8::from(failures > 0))
}
