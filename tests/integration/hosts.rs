//! Every host gives the same answers, and all can work on one store at once.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::prelude::*;

type Host = fn(&Path) -> Command;

/// Each step has who acts (the name is also the token, and starts with the role), the operation, its fields, and a
/// part of the reply.
const SCENARIO: &str = "tests/scenario.json";

fn replay(replies: impl FnOnce(&Project, &[Value]) -> Vec<Value>) {
    let steps: Vec<Value> = serde_json::from_slice(&fs::read(repository(SCENARIO)).unwrap()).unwrap();
    let project = Project::new();
    fs::create_dir(project.tasks()).unwrap();
    let replies = replies(&project, &steps);
    assert_eq!(replies.len(), steps.len());
    for (step, mut reply) in steps.iter().zip(replies) {
        // The packages give a reply its task's fields.
        let task = reply["task"].as_object().cloned().unwrap_or_default();
        reply.as_object_mut().unwrap().extend(task);
        assert!(contains(&reply, &step["expect"]), "{step}\n{reply}");
    }
    assert_eq!(project.task_file("notes")["status"], "cancelled");
}

fn contains(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(name, it)| actual.get(name).is_some_and(|own| contains(own, it)))
        }
        (Value::Array(own), Value::Array(items)) => {
            own.len() == items.len() && own.iter().zip(items).all(|(a, b)| contains(a, b))
        }
        _ => actual == expected,
    }
}

fn identity(step: &Value) -> (&str, &str) {
    let name = step["as"].as_str().unwrap();
    (name, name.split('-').next().unwrap())
}

fn through_command_line(host: Host, project: &Project, step: &Value) -> Value {
    let ((name, role), operation) = (identity(step), step["do"].as_str().unwrap());
    let mut command = host(project.root());
    command.args(["--json", "--agent", name, "--token", name, "--role", role, operation]);
    let mut fields = step["with"].as_object().unwrap().clone();
    let positional = if operation == "create" { &["subject"][..] } else { &["id", "summary"] };
    command.args(positional.iter().filter_map(|name| fields.remove(*name)?.as_str().map(str::to_owned)));
    if let Some(tasks) = fields.remove("tasks") {
        let plan = project.root().join("plan.json");
        fs::write(&plan, tasks.to_string()).unwrap();
        command.arg("-").stdin(fs::File::open(plan).unwrap());
    }
    for (name, value) in fields {
        let kebab = |it: char| if it.is_uppercase() { format!("-{}", it.to_lowercase()) } else { it.to_string() };
        let option = format!("--{}", name.chars().map(kebab).collect::<String>());
        match value {
            Value::Bool(_) => command.arg(option),
            Value::String(text) => command.args([option, text]),
            Value::Array(items) => {
                command.args(items.iter().flat_map(|item| [option.trim_end_matches('s'), item.as_str().unwrap()]))
            }
            other => command.args([option, other.to_string()]),
        };
    }
    run(&mut command).json()
}

fn through_driver(host: Host, script: &str, project: &Project) -> Vec<Value> {
    let mut driver = host(project.root());
    let printed = run(driver.arg(repository("tests/clients").join(script)).arg("scenario").arg(repository(SCENARIO)));
    printed.expect(0).out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_scenario_runs_through_the_rust_library() {
    let through_library = |project: &Project, step: &Value| {
        let (name, role) = identity(step);
        let store = project.builder(name).token(name).role(role.parse().unwrap()).open().unwrap();
        let request = serde_json::from_value(json!({step["do"].as_str().unwrap(): step["with"]})).unwrap();
        store.execute(&request).map_or_else(|error| json!({"error": error}), |reply| json!(reply))
    };
    replay(|project, steps| steps.iter().map(|step| through_library(project, step)).collect());
}

#[test]
fn the_scenario_runs_through_the_native_and_the_stock_command_line() {
    for host in [native, stock] {
        replay(|project, steps| steps.iter().map(|step| through_command_line(host, project, step)).collect());
    }
}

#[test]
fn the_scenario_runs_through_python() {
    replay(|project, _| through_driver(python, "driver.py", project));
}

#[test]
fn the_scenario_runs_through_node() {
    replay(|project, _| through_driver(node, "driver.mjs", project));
}

/// An agent that claims and completes until it is dropped, and notes each acknowledged change in a file.
struct Drainer(Child);

impl Drainer {
    fn start(project: &Project, language: &str, name: &str) -> Self {
        let driver = |host: Host, script: &str| {
            let mut command = host(project.root());
            command.arg(repository("tests/clients").join(script)).arg("drain");
            command
        };
        let mut command = match language {
            "rust" => Command::new(binary().with_file_name("examples/drainer")),
            "python" => driver(python, "driver.py"),
            "node" => driver(node, "driver.mjs"),
            _ => {
                let script = r#"while id=$("$@" --token t claim --wait 600); do id=${id%% *}; echo claim $id
                    "$@" --token t complete $id --result "$(eval echo \${$#})" > /dev/null && echo complete $id; done"#;
                let (stock, mut shell) = (stock(project.root()), Command::new("sh"));
                shell.args(["-c", script, "sh"]).arg(stock.get_program()).args(stock.get_args()).arg("--agent");
                shell
            }
        };
        let notes = fs::File::create(project.root().join(name)).unwrap();
        Self(command.arg(name).current_dir(project.root()).stdout(notes).process_group(0).spawn().unwrap())
    }
}

impl Drop for Drainer {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.0), Signal::KILL).ok();
        self.0.wait().unwrap();
    }
}

#[test]
fn four_kinds_of_host_share_a_store_while_some_are_killed() {
    const LANGUAGES: [&str; 4] = ["rust", "python", "node", "wasmtime"];
    let (project, store) = project_with([task("first")]);
    let mut random = fastrand::Rng::with_seed(5);
    let notes = |name: &str| fs::read_to_string(project.root().join(name)).unwrap();
    let mut names: Vec<String> = LANGUAGES.map(str::to_owned).into();
    let mut drainers = LANGUAGES.map(|language| (language.to_owned(), Drainer::start(&project, language, language)));
    let add_work = |count| drop(store.plan(Plan::new(vec![NewTask::new("x"); count])).unwrap());

    for round in 0..24 {
        let (name, drainer) = &mut drainers[round % 4];
        eventually("it has completed a task", || {
            assert_eq!(drainer.0.try_wait().unwrap(), None, "{name} failed");
            if store.ready(Ready::new().limit(0)).unwrap().total == 0 {
                add_work(40);
            }
            notes(name).contains("complete")
        });
        add_work(100);
        std::thread::sleep(Duration::from_millis(random.u64(..80)));
        let next = format!("{}-{round}", LANGUAGES[round % 4]);
        drainers[round % 4] = (next.clone(), Drainer::start(&project, LANGUAGES[round % 4], &next));
        names.push(next);
    }
    drop(drainers);

    add_work(1);
    store.flush();
    let (mut logged, mut claimers) = (BTreeSet::new(), BTreeMap::new());
    for event in project.operator().log(Log::new()).unwrap().events {
        if event.operation == "claim" {
            assert_eq!(claimers.insert(event.id.clone(), event.agent.clone()), None, "{} was claimed twice", event.id);
        }
        logged.insert(format!("{} {} {}", event.agent, event.operation, event.id));
    }
    for name in &names {
        notes(name)
            .lines()
            .for_each(|change| assert!(logged.contains(&format!("{name} {change}")), "lost: {name} {change}"));
    }
    for task in store.list(List::new().all(true)).unwrap().tasks {
        assert_eq!(task.result.as_ref().or(task.owner.as_ref()), claimers.get(&task.id));
        assert_eq!(project.task_file(&task.id)["version"], task.version);
    }
    assert!(project.files(".store/quarantine").is_empty());
}
