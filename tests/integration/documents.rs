//! The documents say what the product does.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::prelude::*;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A shell in which `taskstore` and `wasmtime` are those under test.
fn shell(folder: &Path) -> Command {
    let wasmtime = PathBuf::from(wasmtime(folder).get_program());
    let first = [binary(), wasmtime].map(|program| program.parent().unwrap().to_owned());
    let rest = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(first.into_iter().chain(std::env::split_paths(&rest))).unwrap();
    let mut shell = Command::new("sh");
    shell.current_dir(folder).env_clear().env("PATH", path).envs(std::env::var("HOME").map(|home| ("HOME", home)));
    shell
}

#[test]
fn the_command_reference_is_the_help_text() {
    const MARKER: &str = "<!-- Below is the help text. To rewrite it: UPDATE_DOCS=1 make test -->\n";
    let help = |command: &str| Project::new().cli(&format!("{command} --help")).expect(0).out;
    let overview = help("");
    let commands = overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let mut expected = format!("\n```text\n{overview}```\n");
    for command in commands.map(|line| line.split_whitespace().next().unwrap()).filter(|name| *name != "help") {
        let help = help(command);
        expected += &format!("\n### {command}\n\n```text\n{}```\n", help.split("\nGlobal options:").next().unwrap());
    }
    let path = in_repository("docs/commands.md");
    let page = fs::read_to_string(&path).unwrap();
    let (prose, reference) = page.split_once(MARKER).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, [prose, MARKER, &expected].concat()).unwrap();
    } else {
        assert_eq!(reference, expected);
    }
}

#[test]
fn the_readmes_examples_run() {
    let readme = fs::read_to_string(in_repository("README.md")).unwrap();
    let blocks = readme.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let script: String = blocks.filter(|block| !block.contains("make ")).collect();
    let project = Project::new();
    run(shell(project.root()).args(["-ec", &script])).expect(0);
    assert_eq!(project.json("show schema")["task"]["status"], "completed");
}

#[test]
fn the_demo_finishes_its_graph_after_a_takeover() {
    let ran = run(shell(&std::env::temp_dir()).arg(in_repository("docs/demo.sh"))).expect(0);
    for part in ["is killed", "takes over build-api", "Tasks: 5 (5 completed)"] {
        assert!(ran.out.contains(part), "{part} is not in {}", ran.out);
    }
}
