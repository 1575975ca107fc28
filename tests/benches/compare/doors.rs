//! Each operation through each interface, on the same graph.

use std::collections::BTreeMap;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};
use taskstore::{Request, Role, Store};
use taskstore_tests::{McpServer, Project, native, node, python, repository, stock};

use crate::graphs::Shape;
use crate::measure::{median, millis, peak_memory, process, row, table};

const TASKS: usize = 10_000;

/// One task's life: each operation, its command, its fields and its tool. `{}` stands for the task.
const LIFE: [(&str, &str, &str); 29] = [
    (
        "create New --id {} --review --max-attempts 9",
        r#"{"subject": "New", "id": "{}", "review": true, "maxAttempts": 9}"#,
        "task_create",
    ),
    ("edit {} --priority 0", r#"{"id": "{}", "priority": 0}"#, "task_edit"),
    ("claim", "{}", "task_claim"),
    ("resume", "{}", "task_resume"),
    ("checkpoint {} Half", r#"{"id": "{}", "summary": "Half"}"#, "task_checkpoint"),
    ("renew {}", r#"{"id": "{}"}"#, ""),
    ("release {}", r#"{"id": "{}"}"#, "task_release"),
    ("claim", "{}", "task_claim"),
    ("fail {} --error No", r#"{"id": "{}", "error": "No"}"#, "task_fail"),
    ("retry {}", r#"{"id": "{}"}"#, "task_retry"),
    ("claim", "{}", "task_claim"),
    ("complete {}", r#"{"id": "{}"}"#, "task_complete"),
    ("reject {} --reason No --force", r#"{"id": "{}", "reason": "No", "force": true}"#, ""),
    ("pause {} --reason Why", r#"{"id": "{}", "reason": "Why"}"#, "task_pause"),
    ("unpause {}", r#"{"id": "{}"}"#, ""),
    ("claim", "{}", "task_claim"),
    ("complete {}", r#"{"id": "{}"}"#, "task_complete"),
    ("approve {} --force", r#"{"id": "{}", "force": true}"#, ""),
    ("reopen {}", r#"{"id": "{}"}"#, ""),
    ("cancel {}", r#"{"id": "{}"}"#, "task_cancel"),
    ("show {}", r#"{"id": "{}"}"#, "task_get"),
    ("delete {}", r#"{"id": "{}"}"#, ""),
    (
        "plan plan.json",
        r#"{"tasks": [{"subject": "A", "key": "a"}, {"subject": "B", "blockedBy": ["a"]}]}"#,
        "task_plan",
    ),
    ("list", "{}", "task_list"),
    ("ready --limit 10", r#"{"limit": 10}"#, ""),
    ("why t5000", r#"{"id": "t5000"}"#, ""),
    ("status", "{}", ""),
    ("log t5000", r#"{"id": "t5000"}"#, ""),
    ("brief", "", ""),
];

struct Step {
    operation: &'static str,
    command: String,
    /// `None` where only the command line has it.
    fields: Option<Value>,
    tool: &'static str,
}

fn steps(lives: usize) -> impl Iterator<Item = Step> {
    (0..lives).flat_map(|life| {
        LIFE.map(|(command, fields, tool)| Step {
            operation: command.split(' ').next().unwrap(),
            command: command.replace("{}", &format!("n{life}")),
            fields: serde_json::from_str(&fields.replace(r#""{}""#, &format!(r#""n{life}""#))).ok(),
            tool,
        })
    })
}

/// Each step's operation and time, and the peak memory.
type Timings = (Vec<(&'static str, f64)>, f64);

fn by_commands(project: &Project, host: fn(&std::path::Path) -> Command, lives: usize) -> Timings {
    let start = |command: &str| {
        let mut process = host(project.root());
        // Stock wasmtime sees only the store's folder.
        process.args(["--token", "t"]).args(command.replace("plan.json", "-").split(' '));
        process.stdin(fs::File::open(project.root().join("plan.json")).unwrap());
        process
    };
    fs::write(project.root().join("plan.json"), LIFE[22].1).unwrap();
    let times = steps(lives).map(|step| (step.operation, process(&mut start(&step.command)).0)).collect();
    (times, peak_memory(&start("status")).0)
}

fn request(step: &Step) -> Option<Request> {
    Some(serde_json::from_value(json!({ step.operation: step.fields.as_ref()? })).unwrap())
}

fn by_mcp(project: &Project) -> Timings {
    let mut server =
        McpServer::start(native(project.root()).args(["--role", "operator", "--agent", "a", "--token", "t", "mcp"]));
    let (store, mut times) =
        (project.builder("a").token("t").clock(std::time::SystemTime::now).open().unwrap(), Vec::new());
    for step in steps(40) {
        if step.tool.is_empty() {
            request(&step).filter(Request::writes).inspect(|request| drop(store.execute(request).unwrap()));
            continue;
        }
        let (time, reply) =
            millis(|| server.request("tools/call", json!({"name": step.tool, "arguments": step.fields})));
        assert_ne!(reply["isError"], true, "{reply}");
        times.push((step.operation, time));
    }
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap_or_default();
    let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok());
    (times, peak.unwrap_or(f64::NAN) / 1024.0)
}

/// `program` takes the steps in `steps.json` on one handle, and prints the time of each.
fn by_library(project: &Project, program: &mut Command) -> Timings {
    let steps: Vec<Step> = steps(40).filter(|step| step.fields.is_some()).collect();
    let file: Value = steps.iter().map(|step| json!({"do": step.operation, "with": step.fields})).collect();
    fs::write(project.root().join("steps.json"), file.to_string()).unwrap();
    let (peak, ran) = peak_memory(program.current_dir(project.root()));
    (steps.iter().zip(ran.out.lines()).map(|(step, time)| (step.operation, time.parse().unwrap())).collect(), peak)
}

pub fn take_steps() {
    let store = Store::builder(".tasks").role(Role::Operator).open().unwrap();
    for request in steps(40).filter_map(|step| request(&step)) {
        println!("{}", millis(|| store.execute(&request).unwrap()).0);
    }
}

pub fn time() {
    let driver = |name: &str| repository("tests/clients").join(name);
    type Door<'a> = &'a dyn Fn(&Project) -> Timings;
    let doors: [(&str, Door<'_>); 6] = [
        ("Command", &|project| by_commands(project, native, 15)),
        ("Stock wasmtime", &|project| by_commands(project, stock, 5)),
        ("MCP", &by_mcp),
        ("Rust", &|project| by_library(project, Command::new(env::current_exe().unwrap()).arg("steps"))),
        ("Python", &|project| by_library(project, python(project.root()).arg(driver("driver.py")).arg("time-steps"))),
        ("Node", &|project| by_library(project, node(project.root()).arg(driver("driver.mjs")).arg("time-steps"))),
    ];
    let timings = doors.map(|(_, door)| door(&Shape::Random.seeded(TASKS)));
    table(&[&["Operation, in ms"], &doors.map(|(name, _)| name)[..]].concat());
    for operation in steps(1).map(|step| (step.operation, ())).collect::<BTreeMap<_, _>>().into_keys() {
        let cell = |(times, _): &Timings| {
            let times: Vec<f64> = times.iter().filter(|it| it.0 == operation).map(|it| it.1).collect();
            if times.is_empty() { String::new() } else { format!("{:.2}", median(times)) }
        };
        row([operation.to_owned()].into_iter().chain(timings.iter().map(cell)));
    }
    row(["Peak memory".to_owned()].into_iter().chain(timings.iter().map(|(_, peak)| format!("{peak:.0} MB"))));
}
