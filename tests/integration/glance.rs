//! Status, why, graph and the board: what a person looks at.

use std::process::Command;

use crate::prelude::*;

const ODD: &str = "<b>\"设计\" & \\N 🚀\u{1b}[2J</b><img src=x onerror=alert(1)> `*a*` ]";

/// The morning after: something in every state.
fn morning() -> Project {
    let named = |id: &str, subject: &str| NewTask::new(subject).id(id);
    let (project, store) = project_with([
        named("schema", "Design the schema"),
        named("api", "Build the API").blocked_by(["schema"]).review(true),
        named("auth", "Add sign-in").blocked_by(["schema"]),
        named("release", "Release 1.0"),
        named("deploy", "Deploy").blocked_by(["api", "auth"]).parent("release"),
        named("odd", ODD).parent("release"),
        named("load", "Run the load test").max_attempts(1),
        named("logo", "Draw a logo"),
        named("site", "Build the site").blocked_by(["logo"]),
        named("faq", "Write the FAQ"),
        named("lint", "Turn on the linter"),
        named("ci", "Cache the build"),
    ]);
    let [backend, writer] = ["backend", "writer"].map(|agent| project.worker(agent));
    finish(&backend, "schema");
    finish(&backend, "api");
    backend.claim("load").unwrap();
    backend.fail(Fail::new("load", "Out of memory")).unwrap();
    store.pause(Pause::new("auth", "Passwords or passkeys?")).unwrap();
    store.cancel("logo").unwrap();
    writer.claim(Claim::from("odd").lease(3_600)).unwrap();
    ["First note", "Second note"]
        .iter()
        .for_each(|note| drop(writer.checkpoint(Checkpoint::new("odd", note)).unwrap()));
    project
}

#[test]
fn status_says_what_is_done_held_stuck_and_longest() {
    let project = morning();
    let status = project.cli("status").expect(0).out;
    for line in [
        "Done:  █░░░░░░░░░░░░░░░░░░░ 1 of 11\n",
        "Needs a person\napi   in_review  P2  Build the API  (handed in by backend)\nauth  paused     P2  Add sign-in  (Passwords or passkeys?)\nload  failed ",
        "missing task\nsite  blocked  P2  Build the site  (waits for logo)\n",
        "(writer, for ",
        "Longest chain left: 3 tasks\napi → deploy → release\n",
    ] {
        assert!(status.contains(line), "{line} is not in {status}");
    }
    assert!(!status.contains('\u{1b}'));
    let reply = project.json("status");
    assert_eq!((&reply["total"], &reply["stranded"]["total"]), (&json!(12), &json!(1)));
    assert_eq!(reply["heldSince"]["odd"], project.json("log odd")["events"][1]["at"]);
}

#[test]
fn the_commands_that_why_gives_free_the_task() {
    let project = morning();
    for (id, remedies) in [
        ("deploy", &["approve api", "unpause auth"][..]),
        ("site", &["reopen logo"]),
        ("load", &["retry load --force"]),
    ] {
        let said = project.cli(&format!("why {id}")).expect(0).out;
        let said: Vec<&str> = said.lines().filter_map(|line| line.strip_prefix("  taskstore ")).collect();
        assert_eq!(said, remedies);
        said.iter().for_each(|command| drop(project.json(command)));
    }
    assert_eq!(project.json("why deploy")["remedies"], json!(["taskstore claim auth"]));
}

#[test]
fn why_offers_no_approval_that_would_be_refused() {
    let (project, store) = project_with([task("a").review(true), task("b").blocked_by(["a"])]);
    finish(&project.worker("w"), "a");
    store.create(task("part").parent("a")).unwrap();
    assert_eq!(store.why("b").unwrap().remedies, ["taskstore claim part"]);
    finish(&store, "part");
    assert_eq!(store.why("b").unwrap().remedies, ["taskstore approve a"]);
}

#[test]
fn the_graph_is_a_tree_in_a_terminal_and_can_focus_and_fold() {
    let project = morning();
    let expected = "\
schema  completed  Design the schema
├─ api  in_review  Build the API
└─ auth  paused  Add sign-in
   └─ deploy  blocked  Deploy  (also after api)
      └─ release  blocked  Release 1.0
";
    assert_eq!(project.cli("graph deploy --all").expect(0).out, expected);
    assert!(project.cli("graph deploy").out.ends_with("Not shown: 1 finished, folded.\n"));
    let whole = project.json("graph");
    assert_eq!((whole["nodes"].as_array().unwrap().len(), &whole["folded"]), (11, &json!(1)));
    assert_eq!(project.json("graph deploy --limit 2")["omitted"], 2);
    assert_eq!(Project::new().cli("graph").expect(0).out, "No tasks.\n");
    for format in ["text", "mermaid", "dot", "svg"] {
        let drawn = project.cli(&format!("graph --format {format}")).expect(0).out;
        assert!(!drawn.contains('\u{1b}') && drawn.contains("设计"));
        assert_eq!(run(stock(project.root()).args(["graph", "--format", format])).expect(0).out, drawn);
    }
}

#[test]
fn graphviz_reads_task_text_as_text() {
    let project = morning();
    fs::write(project.root().join("graph.dot"), project.cli("graph --all --format dot").expect(0).out).unwrap();
    let drawn = run(Command::new("dot").args(["-Tjson", "graph.dot"]).current_dir(project.root())).expect(0).json();
    let odd = drawn["objects"].as_array().unwrap().iter().find(|node| node["name"] == "odd").unwrap();
    let lines: Vec<&str> = odd["_ldraw_"].as_array().unwrap().iter().filter_map(|step| step["text"].as_str()).collect();
    assert_eq!(lines, ["odd", "<b>\"设计\" & \\N 🚀\\u{1b}[2J<…", "running (writer)"]);
    assert_eq!(drawn["edges"].as_array().unwrap().len(), 7);
}

fn random_graph(tasks: usize) -> Project {
    let mut random = fastrand::Rng::with_seed(4);
    let blocked = |number: usize| {
        task(&format!("t{number}")).blocked_by((0..2.min(number / 20)).map(|_| format!("t{}", random.usize(..number))))
    };
    project_with((0..tasks).map(blocked)).0
}

#[test]
fn a_picture_of_a_large_or_cyclic_graph_says_what_it_leaves_out() {
    let project = random_graph(1_000);
    let picture = project.cli("graph --format svg").expect(0).out;
    assert!(picture.matches("data-id").count() == 100 && picture.contains("900 more"));
    assert_eq!(
        project.cli("--json graph --format svg --limit 1000").expect(1).json()["error"]["code"],
        "limit_exceeded"
    );
    assert_eq!(project.cli("graph").expect(0).out.lines().count(), 1_000);

    let link = |number: usize| {
        task(&format!("t{number}")).blocked_by((0..number).rev().step_by(20).map(|it| format!("t{it}")))
    };
    assert!(project_with((0..100).map(link)).0.cli("graph --format svg").expect(0).out.contains("arrows are left out"));

    let cyclic = Project::new();
    let lines = [("a", "b"), ("b", "a"), ("c", "c")]
        .map(|(id, blocker)| json!({"id": id, "subject": id, "blockedBy": [blocker]}).to_string());
    cyclic.operator().import(Import::new([SourceFile::new("cycle", lines.join("\n"))])).unwrap();
    assert_eq!(cyclic.cli("graph --format svg").expect(0).out.matches("data-id").count(), 3);
    assert_eq!(cyclic.cli("graph").expect(0).out.lines().count(), 3);
    cyclic.cli("status").expect(0);
}

fn drive_board(project: &Project, mode: &str) {
    let ran =
        run(project.on_store(node(project.root())).arg(repository("tests/clients/board.mjs")).arg(binary()).arg(mode));
    print!("{}", ran.expect(0).out);
}

#[test]
fn the_board_is_live_read_only_secret_and_usable_by_keyboard() {
    drive_board(&morning(), "small");
}

#[test]
fn the_board_stays_light_at_ten_thousand_tasks() {
    drive_board(&random_graph(10_000), "large");
}

#[test]
fn a_mistyped_id_gets_a_suggestion() {
    let project = morning();
    for (typed, hint) in
        [("shcema", "Did you mean schema?"), ("rel", "Did you mean release?"), ("nothing", "Check the id")]
    {
        assert!(project.cli(&format!("show {typed}")).expect(1).err.contains(hint), "{typed}");
    }
}

#[test]
fn the_log_of_a_task_says_who_changed_which_field() {
    let (project, _) = project_with([task("a")]);
    project.json("--agent editor edit a --priority 0");
    let log = project.cli("log a").expect(0).out;
    let edit = log.split_once("editor").expect(&log).1;
    assert!(edit.contains("priority") && !edit.contains("subject"), "{log}");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let project = morning();
    for command in ["list", "--json list", "export", "log --follow"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = run(project.native().args(command.split(' ')).stdout(writer));
        assert_eq!(ran.expect(0).err, "", "{command}");
    }
}
