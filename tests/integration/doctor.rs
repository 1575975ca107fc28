//! `doctor` names what is wrong, and `--repair` mends it and loses no byte.

use std::time::{Duration, SystemTime};

use crate::prelude::*;

/// Each finding in a part of the reply, as its kind and its file or tasks.
fn named(reply: &Value, part: &str) -> Vec<String> {
    let findings = reply[part].as_array().unwrap().iter();
    let findings = findings.inspect(|it| assert!(it["message"] != "" && it["remedy"] != "", "{it}"));
    let about = |it: &Value| it["path"].as_str().map_or(it["ids"].to_string(), str::to_owned);
    findings.map(|it| format!("{} {}", it["kind"].as_str().unwrap(), about(it))).collect()
}

fn problems(project: &Project) -> Vec<String> {
    let before = project.files("");
    let ran = project.cli("--json doctor");
    assert_eq!(project.files(""), before);
    let problems = named(&ran.json(), "problems");
    ran.expect(i32::from(!problems.is_empty()));
    problems
}

fn is_quarantined(project: &Project, bytes: &[u8]) -> bool {
    project.files(".store/quarantine").values().any(|kept| kept == bytes)
}

#[test]
fn a_sound_store_or_none_has_no_problem() {
    let project = Project::new();
    assert_eq!(project.cli("doctor --repair").expect(0).out, "Nothing is wrong.\n");
    assert!(!project.tasks().exists());
    project.json("create a --id a");
    project.json("claim");
    assert_eq!(problems(&project), NONE);
    assert_eq!(run(stock(project.root()).arg("doctor")).expect(0).out, "Nothing is wrong.\n");
}

#[test]
fn task_files_that_are_foreign_damaged_missing_or_old_are_named_and_mended() {
    let (project, store) = project_with(["edited", "missing", "old", "torn"].map(task));
    let path = |name: &str| project.tasks().join(name);
    let old = fs::read_to_string(path("old.json")).unwrap();
    project.json("edit old --subject New");
    let edited = fs::read_to_string(path("edited.json")).unwrap().replace("pending", "completed");
    let displaced = [("edited.json", &*edited), ("old.json", &old), ("stranger.json", "{}"), ("torn.json", "{\"id")];
    displaced.iter().for_each(|(name, text)| fs::write(path(name), text).unwrap());
    fs::remove_file(path("missing.json")).unwrap();
    let before = project.json("list");

    let expected = [
        "foreign_file edited.json",
        "missing_file missing.json",
        "stale_file old.json",
        "foreign_file stranger.json",
        "damaged_file torn.json",
    ];
    assert_eq!(problems(&project), expected);
    assert!(project.cli("doctor").out.contains("torn.json is not a task file"));
    refused(project.worker("w").doctor(Doctor::new().repair(true)), Forbidden);
    assert_eq!(project.worker("w").doctor(Doctor::new()).unwrap().problems.len(), 5);

    assert_eq!(named(&project.json("doctor --repair"), "repaired"), expected);
    assert_eq!((problems(&project), project.json("list")), (vec![], before));
    assert!(displaced.iter().all(|(_, text)| is_quarantined(&project, text.as_bytes())));
    for task in store.list(List::new()).unwrap().tasks {
        assert_eq!(project.task_file(&task.id)["subject"], task.subject);
    }
}

#[test]
fn a_damaged_journal_refuses_writes_until_it_is_repaired_from_later_commits_and_task_files() {
    let project = Project::new();
    for command in
        ["create A --id a", "create B --id b", "claim a --token t", "edit b --subject Later", "create C --id c"]
    {
        project.json(command);
    }
    let (before, open) = (project.json("list"), project.operator());
    open.show("c").unwrap();
    let damaged = fs::read_to_string(project.journal()).unwrap().replace(r#""subject":"B""#, r#""subject":"?""#);
    fs::write(project.journal(), &damaged).unwrap();
    assert_eq!(problems(&project), ["damaged_journal .store/journal-1.jsonl"]);
    for command in ["create D", "prune --older-than 0"] {
        assert!(project.cli(command).expect(4).err.contains("doctor --repair"));
    }

    let repair = project.json("doctor --repair");
    assert_eq!(repair["lost"].as_array().unwrap().len(), 1);
    assert_eq!(repair["lost"][0]["message"], "Commit 2 is gone from the log.");
    assert_eq!((problems(&project), project.json("list")), (vec![], before));
    assert!(is_quarantined(&project, damaged.as_bytes()));
    assert_eq!(project.json("log")["total"], 4);
    project.json("complete a --token t");
    open.create(task("d")).unwrap();
    assert_eq!(ids(open.list(List::new())), ["b", "c", "d"]);
}

#[test]
fn a_repair_says_which_tasks_it_cannot_vouch_for() {
    let (project, _) = project_with([task("a"), task("b")]);
    project.json("edit a --subject Lost");
    project.json("edit b --subject Kept");
    fs::write(project.journal(), fs::read_to_string(project.journal()).unwrap().replace("Lost", "lost")).unwrap();
    fs::remove_file(project.tasks().join("a.json")).unwrap();
    let repair = project.json("doctor --repair");
    assert_eq!(named(&repair, "lost"), ["damaged_journal .store/journal-1.jsonl", r#"damaged_journal ["a"]"#]);
    assert_eq!((&project.task_file("a")["subject"], &project.task_file("b")["subject"]), (&json!("a"), &json!("Kept")));
}

#[test]
fn leftovers_are_named_once_they_are_old() {
    let (project, _) = project_with([task("a")]);
    let leftovers = [
        ".store/journal-2.00000000000000aa.jsonl",
        ".store/slots/1-00000000000000aa.tmp",
        ".store/large/1-00aa.json",
        ".store/staging/gone.1.00000000000000aa.tmp",
    ];
    let files = leftovers.map(|name| {
        fs::create_dir_all(project.tasks().join(name).parent().unwrap()).unwrap();
        fs::write(project.tasks().join(name), name).unwrap();
        fs::File::open(project.tasks().join(name)).unwrap()
    });
    assert_eq!(problems(&project), NONE);
    files.iter().for_each(|file| file.set_modified(SystemTime::now() - Duration::from_secs(3_600)).unwrap());
    assert_eq!(problems(&project), leftovers.map(|name| format!("leftover {name}")));
    project.json("doctor --repair");
    assert_eq!(problems(&project), NONE);
    assert!(leftovers.iter().all(|name| is_quarantined(&project, name.as_bytes())));
}

#[test]
fn the_remedies_for_missing_blockers_and_cycles_can_be_pasted() {
    let project = Project::new();
    fs::create_dir(project.tasks()).unwrap();
    for (id, blocker) in [("a", "b"), ("b", "a"), ("c", "nowhere")] {
        let task = json!({"id": id, "subject": id, "status": "pending", "blockedBy": [blocker]});
        fs::write(project.tasks().join(format!("{id}.json")), task.to_string()).unwrap();
    }
    assert_eq!(problems(&project).len(), 2, "also before there is a journal");
    project.json("create d");
    let reply = project.cli("--json doctor --repair").expect(1).json();
    assert_eq!(named(&reply, "problems")[0], r#"missing_blocker ["c","nowhere"]"#);
    assert_eq!(reply["problems"][1]["kind"], "cycle");
    for problem in reply["problems"].as_array().unwrap() {
        project.json(problem["remedy"].as_str().unwrap().split_once("taskstore ").unwrap().1);
    }
    assert_eq!(problems(&project), NONE);
}
