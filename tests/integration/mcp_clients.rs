//! The official MCP clients, each through a whole hand-over. The scripts are in `tests/clients`.

use std::path::Path;
use std::process::Command;

use crate::prelude::*;

/// The lease has to end for real here, so the clients wait for it side by side.
#[test]
fn each_official_client_takes_over_from_a_killed_server() {
    type Interpreter = fn(&Path) -> Command;
    let runs: [(Interpreter, _, _); 4] = [
        (node, "handover.mjs", "sdk"),
        (node, "handover.mjs", "client"),
        (python, "handover.py", "legacy"),
        (python, "handover.py", "auto"),
    ];
    let running = runs.map(|(interpreter, script, flavour)| {
        let project = Project::new();
        let script = repository("tests/clients").join(script);
        let client = Background::start(interpreter(project.root()).arg(script).arg(binary()).arg(flavour));
        (project, client)
    });
    let mut revisions = Vec::new();
    for (project, client) in running {
        revisions.push(client.finish().expect(0).out.trim().to_owned());
        let task = project.operator().show("api").unwrap();
        assert_eq!((task.completed_by.as_deref(), task.claim, task.failures), (Some("second"), Some(3), 0));
    }
    assert_eq!(revisions, ["2025-11-25", "2026-07-28", "2025-11-25", "2026-07-28"]);
}
