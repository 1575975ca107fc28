//! The official MCP clients, each through a whole hand-over. The scripts are in `tests/clients`.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::prelude::*;

/// The lease has to end for real here, so the clients wait for it side by side.
#[test]
fn each_official_client_takes_over_from_a_killed_server() {
    let clients = Path::new(env!("CARGO_MANIFEST_DIR")).join("clients");
    let python = clients.join(".venv/bin/python");
    let runs = [
        (Path::new("node"), "handover.mjs", "sdk"),
        (Path::new("node"), "handover.mjs", "client"),
        (&python, "handover.py", "legacy"),
        (&python, "handover.py", "auto"),
    ];
    let running = runs.map(|(interpreter, script, flavour)| {
        let project = Project::new();
        let mut command = Command::new(interpreter);
        command.arg(clients.join(script)).arg(binary()).arg(flavour).current_dir(project.root());
        let client = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        (project, client.expect("`make test` installs the clients"))
    });
    let mut revisions = Vec::new();
    for (project, client) in running {
        revisions.push(Ran::from(client.wait_with_output().unwrap()).expect(0).out.trim().to_owned());
        let task = project.operator().show("api").unwrap();
        assert_eq!((task.completed_by.as_deref(), task.claim, task.failures), (Some("second"), Some(3), 0));
    }
    assert_eq!(revisions, ["2025-11-25", "2026-07-28", "2025-11-25", "2026-07-28"]);
}
