//! Exports, and imports into a store that has tasks.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::prelude::*;

fn import(project: &Project, text: &str, options: &str) -> Value {
    fs::write(project.root().join("source"), text).unwrap();
    project.cli(&format!("--json import source {options}")).json()
}

#[test]
fn an_export_has_no_token_and_gives_the_same_tasks_in_an_empty_store() {
    let project = Project::new();
    for line in [
        r#"create Z --id z --label l --extra '{"k": [1.5, null]}'"#,
        "create Y --id y --blocked-by z --review",
        "create X --id x --parent y",
        "create W --id w",
        "--token sesame claim z",
        "--token sesame checkpoint z 'Half\nway' --artifact f",
        "pause w --reason Why?",
    ] {
        project.cli(line).expect(0);
    }
    let export = project.cli("export").expect(0).out;
    assert!(export.lines().count() == 4 && !export.contains("sesame") && !export.to_lowercase().contains("token"));
    assert_eq!(run(stock(project.root()).arg("export")).out, export);

    let copy = Project::new();
    fs::write(copy.root().join("piped"), &export).unwrap();
    run(native(copy.root()).args(["import", "-"]).stdin(fs::File::open(copy.root().join("piped")).unwrap())).expect(0);
    assert_eq!(copy.cli("export").out, export);
    for project in [project, copy] {
        let before = project.files("");
        assert_eq!(import(&project, &export, "")["unchanged"], 4);
        assert_eq!(project.files(""), before, "importing again changes nothing");
    }
}

#[test]
fn an_export_is_one_moment_while_others_write() {
    let (project, reader) = project_with([task("seed-1"), task("seed-2")]);
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let writer = project.operator();
            for pair in 0..100 {
                writer.plan(Plan::new([task(&format!("a{pair}")), task(&format!("b{pair}"))])).unwrap();
            }
            is_done.store(true, Ordering::SeqCst);
        });
        while !is_done.load(Ordering::SeqCst) {
            assert_eq!(project.cli("export").out.lines().count() % 2, 0);
        }
    });
    assert_eq!(reader.export().unwrap().tasks.len(), 202);
}

#[test]
fn an_older_export_drops_revives_and_overwrites_nothing_silently() {
    let (project, store) = project_with([task("done"), task("gone")]);
    let old = project.cli("export").out;
    finish(&store, "done");
    store.delete("gone").unwrap();
    store.create(task("new")).unwrap();
    let now = project.cli("export").out;

    let report = import(&project, &old, "");
    let problems = &report["problems"];
    assert_eq!(json!([problems[0]["kind"], problems[0]["ids"]]), json!(["older", ["done"]]));
    assert_eq!(json!([problems[1]["kind"], problems[1]["ids"]]), json!(["deleted", ["gone"]]));
    assert_eq!(project.cli("export").out, now);

    assert_eq!(import(&project, &old, "--prefer theirs")["problems"][1]["kind"], "deleted");
    assert_eq!((state(&store, "gone"), state(&store, "done")), (State::Ready, State::Completed));
}

#[test]
fn a_source_without_times_updates_a_task_only_where_it_alone_has_moved_on() {
    let source = |a: &str, b: &str| {
        json!({"tasks": [{"id": 1, "title": "A", "status": a}, {"id": 2, "title": "B", "status": b}]}).to_string()
    };
    let project = Project::new();
    import(&project, &source("pending", "pending"), "");
    project.cli("edit 2 --priority 0").expect(0);
    let report = import(&project, &source("done", "pending"), "");
    assert_eq!(json!([report["updated"][0]["id"], report["kept"]]), json!(["1", 1]));
    assert_eq!(import(&project, &source("pending", "done"), "")["error"]["clashes"], json!(["1", "2"]));
    assert_eq!(import(&project, &source("pending", "done"), "--prefer ours")["kept"], 2);
    assert_eq!(import(&project, &source("pending", "done"), "--prefix other-")["created"], 2);
    assert_eq!(json!([project.task_file("1")["status"], project.task_file("2")["priority"]]), json!(["completed", 0]));

    project.cli("--token t claim 2").expect(0);
    assert_eq!(import(&project, &source("done", "done"), "--prefer theirs")["problems"][0]["kind"], "held");
    project.cli("--token t complete 2").expect(0);
}

#[test]
fn two_clones_merge_with_every_task_and_edge_and_a_pull_is_taken_in() {
    let (first, second) = (Project::new(), Project::new());
    [&first, &second].iter().for_each(|project| drop(git(project.root(), "init --quiet")));
    first.cli("create Base --id base").expect(0);
    let commit = |project: &Project| ["add .", "commit --quiet -m tasks"].map(|line| git(project.root(), line));
    let pull = |into: &Project, from: &Project| {
        git(into.root(), &format!("pull --quiet --no-edit {}", from.root().display()));
        into.json("import .tasks")
    };
    commit(&first);
    git(second.root(), &format!("pull --quiet {}", first.root().display()));

    let made = [&first, &second].map(|project| project.json("create Same --blocked-by base")["task"]["id"].take());
    second.cli("complete base --force").expect(0);
    commit(&first);
    commit(&second);
    let report = pull(&first, &second);
    assert_eq!(json!([report["created"], report["updated"][0]["id"], report["problems"]]), json!([1, "base", []]));
    assert_eq!(pull(&second, &first)["created"], 1);
    for project in [&first, &second] {
        let store = project.operator();
        assert_eq!(json!(store.show("base").unwrap().blocks.unwrap().len()), 2);
        assert!(made.iter().all(|id| state(&store, id.as_str().unwrap()) == State::Ready));
        assert_eq!(git(project.root(), "status --porcelain"), "", "taking in a pull makes nothing to commit");
        assert_eq!(project.cli(&format!("claim {}", made[1])).expect(0).err, "");
        assert!(project.files(".store/quarantine").is_empty());
    }
}
