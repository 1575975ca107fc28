//! Times taskstore beside SQLite in one run. `docs/performance.md` has the method and the figures.

mod baseline;
mod packages;
mod runner;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use baseline::Baseline;
use serde_json::{Value, json};
use taskstore::request::{Claim, List, NewTask, Plan, Show};
use taskstore::{Request, Store};
use taskstore_tests::{McpServer, Project, native, run, stock};

fn main() {
    match env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [mode, system, folder] if mode == "worker" => work(system, Path::new(folder)),
        _ => {
            cold_commands();
            throughput();
            tool_calls();
            runner::time();
            packages::time();
        }
    }
}

/// The blockers of each task: none for the first twentieth, and then two earlier tasks at random.
fn graph(tasks: usize) -> Vec<Vec<usize>> {
    let mut random = fastrand::Rng::with_seed(tasks as u64);
    let roots = (tasks / 20).max(40);
    (0..tasks)
        .map(|task| if task < roots { vec![] } else { vec![random.usize(..task), random.usize(..task)] })
        .collect()
}

/// A project with the same graph in both systems, and the time to plan it: to the commit, and with task files.
fn seeded(tasks: usize) -> (Project, [Duration; 2]) {
    let (project, graph) = (Project::new(), graph(tasks));
    Baseline::seed(project.root(), &graph);
    let entry = |(task, blockers): (usize, &Vec<usize>)| {
        NewTask::new(format!("Task {task}"))
            .id(format!("t{task}"))
            .blocked_by(blockers.iter().map(|it| format!("t{it}")))
    };
    let (plan, store, start) = (Plan::new(graph.iter().enumerate().map(entry)), project.operator(), Instant::now());
    store.plan(plan).unwrap();
    let committed = start.elapsed();
    drop(store);
    let times = [committed, start.elapsed()];
    rustix::fs::sync();
    (project, times)
}

fn cold_commands() {
    println!("| Tasks | Command | `sqlite3` | Native | Ratio | Stock wasmtime |\n|---:|---|---:|---:|---:|---:|");
    let mut plans = Vec::new();
    for tasks in [100, 1_000, 10_000, 100_000] {
        let (project, planned) = seeded(tasks);
        plans.push((tasks, planned, export_and_import(&project)));
        let runs = if tasks < 100_000 { 15 } else { 3 };
        for (command, sql) in baseline::COMMANDS {
            let median = |start: &dyn Fn(usize) -> Command| {
                median_millis(runs, |number| drop(run(&mut start(number)).expect(0)))
            };
            let through = |host: fn(&Path) -> Command, first: usize| {
                median(&|number| {
                    let mut process = host(project.root());
                    process
                        .args(["--token", "t"])
                        .args(command.replace("{}", &(first + number).to_string()).split(' '));
                    process
                })
            };
            let theirs = median(&|number| baseline::shell(project.root(), &sql.replace("{}", &number.to_string())));
            let (ours, on_stock) = (through(native, 0), through(stock, runs));
            let name = command.split(' ').next().unwrap_or_default();
            println!("| {tasks} | {name} | {theirs:.1} ms | {ours:.1} ms | {:.1}× | {on_stock:.0} ms |", ours / theirs);
        }
    }
    println!("\n| Tasks | Plan, to its commit | With task files | `export` | `import` |\n|---:|---:|---:|---:|---:|");
    for (tasks, [committed, published], [export, import]) in plans {
        println!(
            "| {tasks} | {} ms | {} ms | {export:.0} ms | {import:.0} ms |",
            committed.as_millis(),
            published.as_millis()
        );
    }
}

/// The times of the two whole commands, the second into an empty store.
fn export_and_import(project: &Project) -> [f64; 2] {
    let (copy, mut lines) = (Project::new(), String::new());
    let export = median_millis(1, |_| lines = project.cli("export").expect(0).out);
    std::fs::write(copy.root().join("tasks.jsonl"), lines).unwrap();
    let import = median_millis(1, |_| drop(copy.cli("import tasks.jsonl").expect(0)));
    drop(copy);
    rustix::fs::sync();
    [export, import]
}

/// The median time of each kind of call: the operation in the library, its tool there, and its tool over MCP.
fn tool_calls() {
    const CALLS: usize = 300;
    println!("\n| Tasks | Tool | Library operation | Library tool | MCP |\n|---:|---|---:|---:|---:|");
    for tasks in [100, 10_000] {
        let (project, _) = seeded(tasks);
        let (store, mut server) = (project.operator(), McpServer::start(native(project.root()).arg("mcp")));
        let calls: [(&str, Value, Request); 3] = [
            ("task_get", json!({"id": "t50"}), Show::new("t50").into()),
            ("task_list", json!({}), List::new().into()),
            ("task_create", json!({"subject": "new"}), NewTask::new("new").into()),
        ];
        for (tool, arguments, request) in calls {
            let operation = median_millis(CALLS, |_| drop(store.execute(&request).unwrap()));
            let direct = median_millis(CALLS, |_| assert_eq!(store.call(tool, &arguments.to_string()).error, None));
            let served = median_millis(CALLS, |_| assert_eq!(server.call(tool, arguments.clone()).get("error"), None));
            println!("| {tasks} | `{tool}` | {operation:.2} ms | {direct:.2} ms | {served:.2} ms |");
        }
    }
}

fn median_millis(runs: usize, mut work: impl FnMut(usize)) -> f64 {
    let time = |number| {
        let start = Instant::now();
        work(number);
        start.elapsed().as_secs_f64() * 1e3
    };
    let mut times: Vec<f64> = (0..runs).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[runs / 2]
}

const ROUNDS: usize = 4_000;

fn throughput() {
    println!("\n| Processes | SQLite | taskstore | Ratio |\n|---:|---:|---:|---:|");
    for processes in [1, 8] {
        let (project, _) = seeded(ROUNDS + 1_000);
        let [theirs, ours] = ["sqlite", "taskstore"].map(|system| {
            let spawn = |_| {
                let mut command = Command::new(env::current_exe().unwrap());
                command.args(["worker", system]).arg(project.root()).stdin(Stdio::piped()).stdout(Stdio::piped());
                let mut worker = command.spawn().unwrap();
                BufReader::new(worker.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
                worker
            };
            let mut workers: Vec<_> = (0..processes).map(spawn).collect();
            let start = Instant::now();
            workers.iter_mut().for_each(|it| writeln!(it.stdin.take().unwrap(), "{}", ROUNDS / processes).unwrap());
            workers.iter_mut().for_each(|worker| assert!(worker.wait().unwrap().success()));
            2.0 * ROUNDS as f64 / start.elapsed().as_secs_f64()
        });
        println!("| {processes} | {theirs:.0}/s | {ours:.0}/s | {:.2}× |", ours / theirs);
    }
}

/// Opens its store, says so, and then claims and completes as many tasks as it is told.
fn work(system: &str, folder: &Path) {
    let mut round: Box<dyn FnMut()> = if system == "sqlite" {
        let baseline = Baseline::open(folder);
        Box::new(move || baseline.claim_and_complete())
    } else {
        let store = Store::open(folder.join(".tasks")).unwrap();
        store.status().unwrap();
        Box::new(move || drop(store.complete(&store.claim(Claim::new()).unwrap().task.id).unwrap()))
    };
    println!("open");
    let rounds = io::stdin().lines().next().unwrap().unwrap().parse().unwrap();
    (0..rounds).for_each(|_: usize| round());
}
