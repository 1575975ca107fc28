//! What `taskstore run` adds to the work itself.

use std::fmt::Write;
use std::fs;
use std::process::Command;
use std::time::{Instant, SystemTime};

use taskstore::request::{List, NewTask, Plan};
use taskstore_tests::{Project, native, run};

use crate::graphs::Shape;

const TASKS: usize = 200;

pub fn time() {
    println!(
        "\n| Wall | Start after blocker: median | 95th percentile | Each task, `run -j 4` | `make -j 4` | Ratio |"
    );
    println!("|---|---:|---:|---:|---:|---:|");
    for (name, options) in [("Confined", &[][..]), ("Unconfined", &["--unconfined"])] {
        let delays = delays(options);
        let (median, slow) = (delays[delays.len() / 2], delays[delays.len() * 95 / 100]);
        let [ours, theirs] = costs(options);
        println!("| {name} | {median:.1} ms | {slow:.1} ms | {ours:.2} ms | {theirs:.2} ms | {:.1}× |", ours / theirs);
    }
}

/// Along a chain: the milliseconds from each completion to the next worker's first look at the clock, sorted.
fn delays(options: &[&str]) -> Vec<f64> {
    let project = Project::new();
    let store = project.operator();
    let link = |number: usize| {
        NewTask::new("x").id(number.to_string()).blocked_by(number.checked_sub(1).map(|it| it.to_string()))
    };
    store.plan(Plan::new((0..TASKS).map(link))).unwrap();
    run(native(project.root()).arg("run").args(options).args(["--", "date", "+%s.%N"])).expect(0);
    let tasks = store.list(List::new().all(true)).unwrap().tasks;
    let delay = |pair: &[taskstore::Task]| {
        let completed = SystemTime::from(pair[0].updated_at).duration_since(SystemTime::UNIX_EPOCH).unwrap();
        (pair[1].result.as_ref().unwrap().parse::<f64>().unwrap() - completed.as_secs_f64()) * 1e3
    };
    let mut delays: Vec<f64> = tasks.windows(2).map(delay).collect();
    delays.sort_by(f64::total_cmp);
    delays
}

/// The milliseconds for each task of one graph of empty commands: in the runner, and in make.
fn costs(options: &[&str]) -> [f64; 2] {
    let project = Shape::Random.seeded(TASKS);
    let mut makefile = String::new();
    for (task, blockers) in Shape::Random.graph(TASKS).iter().enumerate() {
        let blockers: Vec<String> = blockers.iter().map(|it| format!("t{it}")).collect();
        writeln!(makefile, "all: t{task}\nt{task}: {}\n\t@/bin/true", blockers.join(" ")).unwrap();
    }
    fs::write(project.root().join("Makefile"), makefile).unwrap();
    let (mut runner, mut make) = (native(project.root()), Command::new("make"));
    runner.args(["run", "-j", "4"]).args(options).args(["--", "/bin/true"]);
    make.args(["-j", "4", "all"]).env_remove("MAKEFLAGS").current_dir(project.root());
    [runner, make].map(|mut command| {
        let start = Instant::now();
        run(&mut command).expect(0);
        start.elapsed().as_secs_f64() * 1e3 / TASKS as f64
    })
}
