//! Task files without a journal, as a git clone has them.

use crate::prelude::*;

fn cloned(tasks: impl IntoIterator<Item = NewTask>, work: impl FnOnce(&Store)) -> Project {
    let (project, store) = project_with(tasks);
    work(&store);
    drop(store);
    fs::remove_dir_all(project.tasks().join(".store")).unwrap();
    project
}

fn rewrite(project: &Project, id: &str, change: impl FnOnce(&mut Value)) {
    let mut file = project.task_file(id);
    change(&mut file);
    fs::write(project.tasks().join(format!("{id}.json")), file.to_string()).unwrap();
}

#[test]
fn a_clone_reads_as_the_store_did_and_its_first_write_adopts_it() {
    let tasks = [task("z"), task("y").blocked_by(["z"]).extra(json!({"k": [1]})), task("x"), task("held")];
    let mut original = None;
    let project = cloned(tasks, |store| {
        finish(store, "z");
        store.claim("held").unwrap();
        store.checkpoint(Checkpoint::new("held", "Half way")).unwrap();
        original = Some(store.list(List::new().all(true).states(["pending", "completed"])).unwrap());
    });
    let (files, store) = (project.files(""), project.operator());
    let unheld = || store.list(List::new().all(true).states(["pending", "completed"])).ok();
    assert_eq!(unheld(), original);
    assert_eq!(state(&store, "held"), State::Reclaimable, "no token can prove the old claim");
    refused(store.claim("z"), WrongStatus);
    store.flush();
    assert_eq!(project.files(""), files, "reads and refusals change nothing");

    let task = store.claim("held").unwrap().task;
    assert_eq!((task.checkpoint.as_deref(), task.claim), (Some("Half way"), Some(3)));
    assert_eq!(unheld(), original);
    store.flush();
    let now = project.files("");
    assert!(files.values().all(|bytes| now.values().any(|kept| kept == bytes)), "every original is kept");
    assert_eq!(project.task_file("held")["claim"], 3);
}

#[test]
fn a_file_with_a_missing_unknown_or_mistyped_field_or_a_bad_status_is_named_and_blocks() {
    type Flaw = fn(&mut Value);
    let flaws: [(Flaw, &str); 6] = [
        (|file| drop(file.as_object_mut().unwrap().remove("subject")), "missing field `subject`"),
        (|file| file["colour"] = json!("red"), "unknown field `colour`"),
        (|file| file["blockedBy"] = json!(7), "invalid type"),
        (|file| file["status"] = json!("done"), "unknown variant `done`"),
        (|file| file["priority"] = json!(9), "no priority 9"),
        (|file| file["id"] = json!("other"), "holds the task other"),
    ];
    for (flaw, named) in flaws {
        let project = cloned([task("a"), task("b").blocked_by(["a"]), task("c")], |store| drop(finish(store, "a")));
        rewrite(&project, "a", flaw);
        let ran = project.cli("--json ready").expect(0);
        assert!(ran.err.contains("a.json") && ran.err.contains(named), "{ran:?}");
        assert_eq!((&ran.json()["total"], &ran.json()["tasks"][0]["id"]), (&json!(1), &json!("c")));
    }
}

#[test]
fn a_missing_or_damaged_blocker_keeps_blocking_and_its_dependent_can_still_be_edited() {
    let project = cloned([task("gone"), task("torn"), task("end").blocked_by(["gone", "torn"])], |store| {
        finish(store, "gone");
        finish(store, "torn");
    });
    fs::remove_file(project.tasks().join("gone.json")).unwrap();
    fs::write(project.tasks().join("torn.json"), "{\"id\": \"torn\", \"status\": \"completed\"").unwrap();
    let store = project.operator();
    assert_eq!(refused(store.claim("end"), Blocked).details.waiting_on.unwrap(), ["gone", "torn"]);
    assert_eq!(store.why("end").unwrap().causes[0].state, None);
    assert_eq!(store.edit(Edit::new("end").subject("New")).unwrap().state, State::Blocked);
    assert_eq!(store.edit(Edit::new("end").remove_blockers(["gone", "torn"])).unwrap().state, State::Ready);
}

#[test]
fn a_cycle_that_a_merge_made_blocks_its_tasks_and_can_be_undone() {
    let project = cloned([task("a"), task("b").blocked_by(["a"]).parent("p"), task("p"), task("free")], |_| ());
    rewrite(&project, "a", |file| file["blockedBy"] = json!(["b"]));
    rewrite(&project, "p", |file| file["parent"] = json!("b"));
    let store = project.operator();
    assert_eq!(ids(store.list(List::new().order(Order::Topological))), ["free", "a", "b", "p"]);
    store.edit(Edit::new("a").add_blockers(["free"])).unwrap();
    store.edit(Edit::new("p").parent("")).unwrap();
    store.edit(Edit::new("b").remove_blockers(["a"])).unwrap();
    assert_eq!(ids(store.ready(Ready::new())), ["b", "free"]);
}

#[test]
fn a_newer_schema_version_is_refused_untouched() {
    let project = cloned([task("a"), task("b")], |_| ());
    rewrite(&project, "b", |file| *file = json!({"schemaVersion": 3, "shape": "unknown"}));
    let before = project.files("");
    let store = project.operator();
    assert!(refused(store.list(List::new()), UnsupportedVersion).message.contains("b.json"));
    refused(store.create("c"), UnsupportedVersion);
    drop(store);
    assert_eq!(project.files(""), before);
}

#[test]
fn a_parent_that_is_damaged_a_link_or_a_folder_holds_its_children_back() {
    let spoilers: [fn(&std::path::Path) -> std::io::Result<()>; 3] = [
        |path| fs::write(path, "<<<<<<< HEAD"),
        |path| std::os::unix::fs::symlink("gate.json", path),
        |path| fs::create_dir(path),
    ];
    for spoil in spoilers {
        let project = cloned([task("gate"), task("p").blocked_by(["gate"]), task("c").parent("p")], |_| ());
        let parent = project.tasks().join("p.json");
        fs::remove_file(&parent).and_then(|()| spoil(&parent)).unwrap();
        let store = project.operator();
        assert_eq!(refused(store.claim("c"), Blocked).details.waiting_on.unwrap(), ["p"]);
        assert!(store.take_warnings()[0].starts_with("p.json is not a sound task file"));
        assert_eq!(store.edit(Edit::new("c").parent("")).unwrap().state, State::Ready);
    }
}
