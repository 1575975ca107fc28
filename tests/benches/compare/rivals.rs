//! Whole commands beside Taskwarrior and Backlog.md, where those are on the `PATH`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::cold::{names, our_round};
use crate::graphs::Shape;
use crate::measure::{median, process, row, table};

struct Rival {
    name: &'static str,
    program: &'static str,
    /// Gives it the graph. Returns how long its own import took, if it has one.
    seed: fn(&Path, &[Vec<usize>]) -> Option<f64>,
    commands: [&'static [&'static str]; 5],
}

const RIVALS: [Rival; 2] = [
    Rival {
        name: "Taskwarrior",
        program: "task",
        seed: seed_taskwarrior,
        commands: [&["add", "new"], &["ready", "limit:10"], &["{}", "start"], &["{}", "info"], &["{}", "done"]],
    },
    Rival {
        name: "Backlog.md",
        program: "backlog",
        seed: seed_backlog,
        commands: [
            &["task", "create", "new", "--plain"],
            &["task", "list", "--ready", "--limit", "10", "--plain"],
            &["task", "edit", "{}", "--status", "In Progress", "--plain"],
            &["task", "view", "{}", "--plain"],
            &["task", "edit", "{}", "--status", "Done", "--plain"],
        ],
    },
];

fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("TASKRC", "/dev/null").env("TASKDATA", folder.join("taskwarrior"));
    command
}

fn seed_taskwarrior(folder: &Path, graph: &[Vec<usize>]) -> Option<f64> {
    let uuid = |task: &usize| format!("{task:08x}-0000-4000-8000-000000000000");
    let line = |(task, blockers): (usize, &Vec<usize>)| {
        let depends: Vec<String> = blockers.iter().map(uuid).collect();
        format!("{}\n", json!({"uuid": uuid(&task), "description": format!("Task {task}"), "depends": depends}))
    };
    fs::write(folder.join("import.json"), graph.iter().enumerate().map(line).collect::<String>()).unwrap();
    Some(process(command("task", folder).args(["import", "import.json"])).0)
}

fn seed_backlog(folder: &Path, graph: &[Vec<usize>]) -> Option<f64> {
    let config = "project_name: bench\nremote_operations: false\ncheck_active_branches: false\nfilesystem_only: true\n";
    fs::create_dir_all(folder.join("backlog/tasks")).unwrap();
    fs::write(folder.join("backlog/config.yml"), config).unwrap();
    for (id, blockers) in (1..).zip(graph) {
        let blockers = json!(blockers.iter().map(|it| format!("TASK-{}", it + 1)).collect::<Vec<_>>());
        let task = format!("---\nid: TASK-{id}\ntitle: Task {id}\nstatus: To Do\ndependencies: {blockers}\n---\n");
        fs::write(folder.join(format!("backlog/tasks/task-{id} - Task-{id}.md")), task).unwrap();
    }
    None
}

pub fn time() {
    table(&[&["Beside", "Tasks"], &names()[..], &["Its import, beside `plan`"]].concat());
    for tasks in [1_000, 10_000] {
        let (project, empty) = (Shape::Random.seeded(tasks), taskstore_tests::Project::new());
        let rounds: Vec<_> = (0..15).map(|_| our_round(&project)).collect();
        fs::write(empty.root().join("plan.json"), json!(Shape::Random.plan(tasks)).to_string()).unwrap();
        let planned = process(taskstore_tests::native(empty.root()).args(["plan", "plan.json"])).0;
        let beside = |theirs: f64, ours: f64| format!("{theirs:.0} ms, {:.1}×", theirs / ours);
        for rival in RIVALS.iter().filter(|it| command(it.program, project.root()).arg("--version").output().is_ok()) {
            let imported = (rival.seed)(project.root(), &Shape::Random.graph(tasks));
            let cells = rival.commands.iter().enumerate().map(|(index, words)| {
                let once = |id: usize| {
                    let words = words.iter().map(|word| word.replace("{}", &id.to_string()));
                    process(command(rival.program, project.root()).args(words)).0
                };
                // Taskwarrior renumbers tasks after a finished one, so they go from the last.
                beside(median((1..=3).rev().map(once)), median(rounds.iter().map(|round| round[index])))
            });
            let last = imported.map(|theirs| beside(theirs, planned)).unwrap_or_default();
            row([rival.name.to_owned(), tasks.to_string()].into_iter().chain(cells).chain([last]));
        }
    }
}
