//! The Python and Node packages beside the Rust library.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use taskstore::request::Claim;
use taskstore_tests::{node, python, repository, run};

use crate::graphs::Shape;

const ROUNDS: usize = 2_000;
const PAIRS: usize = 5;

pub fn time() {
    println!("\n| Host | Warm open | Durable operation | Rust library | Ratio |\n|---|---:|---:|---:|---:|");
    type Interpreter = fn(&Path) -> Command;
    for (name, interpreter, script) in [("Python", python as Interpreter, "driver.py"), ("Node", node, "driver.mjs")] {
        let measure = |tasks: usize, runs: usize, mode: &[&str]| {
            let project = Shape::Random.seeded(tasks);
            let once = |_| {
                let mut driver = interpreter(project.root());
                run(driver.arg(repository("tests/clients").join(script)).args(mode))
                    .expect(0)
                    .out
                    .trim()
                    .parse()
                    .unwrap()
            };
            let mut millis: Vec<f64> = (0..runs).map(once).collect();
            millis.sort_by(f64::total_cmp);
            millis[runs / 2]
        };
        let open = measure(100, 11, &["time-open"]);
        // In pairs, because the disk's speed drifts.
        let pair = |_| (measure(2 * ROUNDS, 1, &["time-rounds", &ROUNDS.to_string()]), in_rust());
        let mut pairs: Vec<_> = (0..PAIRS).map(pair).collect();
        pairs.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
        let (theirs, rust) = pairs[PAIRS / 2];
        println!("| {name} | {open:.0} ms | {theirs:.2} ms | {rust:.2} ms | {:.1}× |", theirs / rust);
    }
}

fn in_rust() -> f64 {
    let project = Shape::Random.seeded(2 * ROUNDS);
    let store = taskstore::Store::open(project.tasks()).unwrap();
    store.status().unwrap();
    let start = Instant::now();
    (0..ROUNDS).for_each(|_| drop(store.complete(&store.claim(Claim::new()).unwrap().task.id).unwrap()));
    drop(store);
    start.elapsed().as_secs_f64() * 1e3 / (2 * ROUNDS) as f64
}
