//! Times, peak memory and tables.

use std::process::Command;
use std::time::Instant;

use taskstore_tests::{Ran, run};

pub fn millis<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let outcome = work();
    (start.elapsed().as_secs_f64() * 1e3, outcome)
}

/// A whole process, which must succeed, and its standard output.
pub fn process(command: &mut Command) -> (f64, String) {
    let (millis, ran) = millis(|| run(command));
    (millis, ran.expect(0).out)
}

pub fn percentile(mut times: Vec<f64>, percent: usize) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() * percent / 100]
}

pub fn median(times: impl IntoIterator<Item = f64>) -> f64 {
    percentile(times.into_iter().collect(), 50)
}

/// The most megabytes that a process has resident, from GNU time: a child of ours would start with our own figure.
pub fn peak_memory(command: &Command) -> (f64, Ran) {
    let mut timed = Command::new("time");
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().map(|(name, value)| (name, value.unwrap_or_default())));
    let ran = run(timed.current_dir(command.get_current_dir().unwrap())).expect(0);
    (ran.err.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0, ran)
}

pub fn table(headings: &[&str]) {
    println!("\n| {} |\n|---|{}", headings.join(" | "), "---:|".repeat(headings.len() - 1));
}

pub fn row(cells: impl IntoIterator<Item = String>) {
    println!("| {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}
