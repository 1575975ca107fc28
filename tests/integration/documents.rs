//! The documents say what the product does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::prelude::*;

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

/// The code blocks of a page that are marked as `language`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let (page, fence) = (fs::read_to_string(repository(page)).unwrap(), format!("```{language}\n"));
    page.split(&fence).skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

#[test]
fn each_embedding_example_runs_and_leaves_its_task_completed() {
    let examples = ["python", "js", "sh"].map(|language| (language, blocks("docs/embedding.md", language)));
    assert_eq!(examples.each_ref().map(|(_, blocks)| blocks.len()), [2, 2, 2]);
    let component = format!("cp {} taskstore.wasm", component_file().display());
    for (language, example) in
        examples.iter().flat_map(|(language, blocks)| blocks.iter().map(move |it| (language, it)))
    {
        let project = Project::new();
        std::os::unix::fs::symlink(repository("tests/clients/node_modules"), project.root().join("node_modules"))
            .unwrap();
        run(shell(project.root()).args(["-c", &component])).expect(0);
        // The example for bare Node follows the command that transpiles the component.
        let transpile = examples[2].1.iter().find(|block| block.contains("jco")).unwrap();
        if example == transpile {
            continue;
        } else if example.contains("./bindings/") {
            run(shell(project.root()).args(["-ec", transpile])).expect(0);
        }
        fs::write(project.root().join("example.mjs"), example).unwrap();
        let host = match *language {
            "python" => python,
            "js" => node,
            _ => shell,
        };
        run(host(project.root()).args((*language == "sh").then_some("-e")).arg("example.mjs")).expect(0);
        assert_eq!(project.task_file("schema")["status"], "completed", "{example}");
    }
}

#[test]
fn the_agent_loop_works_through_a_goal_with_a_scripted_model() {
    let turns = [
        ("task_plan", json!({"tasks": [{"id": "a", "subject": "A"}, {"id": "b", "subject": "B", "blockedBy": "a"}]})),
        ("task_claim", json!({"id": "b"})),
        ("task_claim", json!({})),
        ("write_file", json!({"path": "a.txt", "text": "Done"})),
        ("write_file", json!({"path": ".tasks/b.json", "text": "Forged"})),
        ("task_complete", json!({"id": "a", "result": "See a.txt"})),
    ];
    let (project, listener) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut agent = python(project.root());
    agent
        .arg(repository("docs/agent_loop.py"))
        .arg("Do A, then B")
        .envs([("ANTHROPIC_API_KEY", "key"), ("MODEL", "m")]);
    agent.env("ANTHROPIC_BASE_URL", format!("http://{}", listener.local_addr().unwrap())).env("no_proxy", "*");
    let agent = Background::start(&mut agent);

    let calls = turns.iter().map(|(name, input)| json!({"type": "tool_use", "id": name, "name": name, "input": input}));
    let mut last_request = Value::Null;
    for block in calls.chain([json!({"type": "text", "text": "A is done."})]) {
        let mut connection = BufReader::new(listener.accept().unwrap().0);
        let headers: Vec<String> =
            connection.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        let length = headers.iter().find_map(|header| header.strip_prefix("Content-Length: ")).unwrap();
        last_request = serde_json::from_reader(connection.by_ref().take(length.parse().unwrap())).unwrap();
        write!(connection.get_mut(), "HTTP/1.0 200 OK\r\n\r\n{}", json!({"content": [block]})).unwrap();
    }
    assert_eq!(agent.finish().expect(0).out, "A is done.\n");
    assert_eq!(last_request["tools"].as_array().unwrap().len(), 15);
    let results = last_request["messages"].as_array().unwrap().iter().skip(2).step_by(2);
    let refusals: Vec<_> = results.map(|message| &message["content"][0]["is_error"]).collect();
    assert_eq!(refusals, [false, true, false, false, true, false]);
    assert_eq!(
        (&project.task_file("a")["result"], &project.task_file("b")["status"]),
        (&json!("See a.txt"), &json!("pending"))
    );
    assert_eq!(fs::read_to_string(project.root().join("a.txt")).unwrap(), "Done");
}

#[test]
fn the_readmes_examples_run() {
    let script: String = blocks("README.md", "sh").into_iter().filter(|block| !block.contains("make ")).collect();
    let project = Project::new();
    run(shell(project.root()).args(["-ec", &script])).expect(0);
    assert_eq!(project.json("show schema")["task"]["status"], "completed");
}

#[test]
fn the_demo_finishes_its_graph_after_a_takeover() {
    let ran = run(shell(&std::env::temp_dir()).arg(repository("docs/demo.sh"))).expect(0);
    for part in ["is killed", "takes over build-api", "Tasks: 5 (5 completed)"] {
        assert!(ran.out.contains(part), "{part} is not in {}", ran.out);
    }
}

#[test]
fn the_demo_says_so_and_goes_on_where_there_is_no_wall() {
    let project = Project::new();
    std::os::unix::fs::symlink("/bin/false", project.root().join("bwrap")).unwrap();
    let mut demo = shell(project.root());
    let ran = run(demo.args(["-c", r#"PATH="$PWD:$PATH" sh "$0""#]).arg(repository("docs/demo.sh"))).expect(0);
    for part in ["allows no confinement", "Tasks: 5 (5 completed)"] {
        assert!(ran.out.contains(part), "{part} is not in {}", ran.out);
    }
}

#[test]
fn a_build_without_the_wasm_target_says_how_to_add_it() {
    let project = Project::new();
    // This compiler names no library folder for any target.
    let ran = run(Command::new(env!("BUILD_SCRIPT")).env("RUSTC", "true").env("OUT_DIR", project.root()));
    assert!(format!("{}{}", ran.out, ran.err).contains("rustup target add wasm32-wasip2"), "{ran:?}");
}
