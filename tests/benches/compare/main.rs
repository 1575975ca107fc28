//! Times taskstore beside SQLite in one run. `docs/performance.md` has the method and the figures.

mod baseline;
mod bulk;
mod cold;
mod database;
mod doors;
mod graphs;
mod measure;
mod packages;
mod rivals;
mod runner;
mod throughput;

use std::env;
use std::path::Path;

const PARTS: [(&str, fn()); 8] = [
    ("cold", cold::time),
    ("rivals", rivals::time),
    ("bulk", bulk::time),
    ("throughput", throughput::time),
    ("doors", doors::time),
    ("database", database::time),
    ("runner", runner::time),
    ("packages", packages::time),
];

/// The arguments name the parts to run. Without any, all are.
fn main() {
    let arguments: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    match arguments.as_slice() {
        [mode, system, url] if mode == "worker" && url.starts_with("postgres:") => database::work(system, url),
        [mode, system, folder] if mode == "worker" => throughput::work(system, Path::new(folder)),
        [mode] if mode == "steps" => doors::take_steps(),
        named => {
            let chosen = PARTS.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|it| it == name));
            chosen.for_each(|(_, time)| time());
        }
    }
}
