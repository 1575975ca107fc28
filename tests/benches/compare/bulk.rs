//! The commands that go through a whole store, and how they grow with it.

use std::fs;

use serde_json::json;
use taskstore_tests::{Project, native};

use crate::graphs::Shape;
use crate::measure::{millis, peak_memory, row, table};

const COMMANDS: [&str; 6] =
    ["plan plan.json", "doctor", "list --all", "graph --all --format dot", "export", "import export.jsonl"];

/// The time and the peak memory of each command.
fn once(shape: Shape, tasks: usize) -> [(f64, f64); 6] {
    let (project, copy) = (Project::new(), Project::new());
    fs::write(project.root().join("plan.json"), json!(shape.plan(tasks)).to_string()).unwrap();
    COMMANDS.map(|command| {
        rustix::fs::sync();
        let folder = if command.starts_with("import") { copy.root() } else { project.root() };
        let (time, (memory, ran)) = millis(|| peak_memory(native(folder).args(command.split(' '))));
        if command == "export" {
            fs::write(copy.root().join("export.jsonl"), ran.out).unwrap();
        }
        (time, memory)
    })
}

pub fn time() {
    table(&["Graph", "Command", "1,000 tasks", "10,000", "100,000", "Last step: time", "Memory"]);
    for shape in [Shape::Random, Shape::Chain, Shape::Fan] {
        let sizes = [1_000, 10_000, 100_000].map(|tasks| once(shape, tasks));
        for (index, command) in COMMANDS.iter().enumerate() {
            let figures @ [_, middle, large] = sizes.map(|size| size[index]);
            let cells = figures.map(|(time, memory)| format!("{time:.0} ms, {memory:.0} MB"));
            let steps = [large.0 / middle.0, large.1 / middle.1].map(|ratio| format!("{ratio:.1}×"));
            row([format!("{shape:?}"), command.split(' ').next().unwrap().to_owned()]
                .into_iter()
                .chain(cells)
                .chain(steps));
        }
    }
}
