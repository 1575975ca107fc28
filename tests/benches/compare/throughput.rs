//! Durable claims and completions from several processes at once.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, mem};

use taskstore::Store;
use taskstore::request::Claim;

use crate::baseline::Baseline;
use crate::graphs::Shape;
use crate::measure::{median, millis, percentile, row, table};

const ROUNDS: usize = 4_000;
pub const RUNS: usize = 3;
const SYSTEMS: [&str; 3] = ["SQLite", "taskstore, without task files", "taskstore, with task files"];

/// Starts `processes` workers with `arguments` together. Returns operations each second, and their 99th percentile.
pub fn race(processes: usize, rounds: usize, arguments: &[&str]) -> [f64; 2] {
    let spawn = |_| {
        let mut command = Command::new(env::current_exe().unwrap());
        let mut worker =
            command.arg("worker").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(worker.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap();
        (worker, lines)
    };
    let mut workers: Vec<_> = (0..processes).map(spawn).collect();
    let (elapsed, reports) = millis(|| {
        workers.iter().for_each(|(it, _)| writeln!(it.stdin.as_ref().unwrap(), "{}", rounds / processes).unwrap());
        workers.iter_mut().map(|(_, lines)| lines.next().unwrap().unwrap()).collect::<Vec<_>>()
    });
    workers.iter_mut().for_each(|(worker, _)| assert!(worker.wait().unwrap().success()));
    let times: Vec<f64> = reports.iter().flat_map(|it| serde_json::from_str::<Vec<f64>>(it).unwrap()).collect();
    [times.len() as f64 / elapsed * 1e3, percentile(times, 99)]
}

pub fn time() {
    table(&["System", "Processes", "Operations", "Beside SQLite", "99th percentile"]);
    for processes in [1, 8] {
        let once =
            |system| race(processes, ROUNDS, &[system, Shape::Random.seeded(ROUNDS + 1_000).root().to_str().unwrap()]);
        let runs: Vec<_> = (0..RUNS).map(|_| SYSTEMS.map(once)).collect();
        for (index, system) in SYSTEMS.iter().enumerate() {
            let [rate, slow] = [0, 1].map(|figure| median(runs.iter().map(|run| run[index][figure])));
            let ratio = median(runs.iter().map(|run| run[index][0] / run[0][0]));
            row([
                system.to_string(),
                processes.to_string(),
                format!("{rate:.0}/s"),
                format!("{ratio:.2}×"),
                format!("{slow:.2} ms"),
            ]);
        }
    }
}

/// Says that it is ready, claims and completes as many tasks as it is told, and then prints each operation's time.
pub fn serve<T>(claim: impl Fn() -> T, complete: impl Fn(T), finish: impl FnOnce()) {
    println!("open");
    let rounds = io::stdin().lines().next().unwrap().unwrap().parse().unwrap();
    let round = |_: usize| {
        let (claiming, id) = millis(&claim);
        [claiming, millis(|| complete(id)).0]
    };
    let times: Vec<f64> = (0..rounds).flat_map(round).collect();
    finish();
    println!("{times:?}");
}

pub fn work(system: &str, folder: &Path) {
    if system == SYSTEMS[0] {
        let baseline = Baseline::open(folder);
        return serve(|| baseline.claim(), |id| baseline.complete(id), || {});
    }
    let with_files = system == SYSTEMS[2];
    let store = Store::builder(folder.join(".tasks")).refresh_files(with_files).open().unwrap();
    store.status().unwrap();
    let finish = || {
        if with_files {
            store.flush()
        }
    };
    serve(|| store.claim(Claim::new()).unwrap().task.stored.id, |id| drop(store.complete(&id).unwrap()), finish);
    // Or the first to finish would write task files while the others are still timed.
    mem::forget(store);
}
