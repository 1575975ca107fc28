//! Task files follow the journal, and are never believed beside it.

use crate::prelude::*;

#[test]
fn a_task_file_has_the_stored_fields_and_no_derived_one() {
    let (project, _) = project_with([task("a")]);
    let mut shown = project.json("claim a")["task"].as_object().unwrap().clone();
    let mut file = project.task_file("a").as_object().unwrap().clone();
    assert!(["state", "waitingOn", "blocks"].iter().all(|field| shown.remove(*field).is_some()));
    assert!(["order", "sequence", "checksum"].iter().all(|field| file.remove(*field).is_some()));
    assert_eq!(file, shown);
}

#[test]
fn a_task_file_edited_to_completed_unlocks_nothing_and_is_set_aside() {
    let (project, _) = project_with([task("a"), task("b").blocked_by(["a"])]);
    let path = project.tasks().join("a.json");
    let forged = fs::read_to_string(&path).unwrap().replace("pending", "completed");
    fs::write(&path, &forged).unwrap();

    assert_eq!(project.json("show a")["task"]["status"], "pending");
    assert_eq!(project.cli("--json claim b").expect(1).json()["error"]["code"], "blocked");
    assert_eq!(run(stock(project.root()).args(["--json", "claim", "b"])).json()["error"]["code"], "blocked");

    assert!(project.cli("claim a").expect(0).err.contains("a.json was not written by this store"));
    assert_eq!(project.task_file("a")["status"], "in_progress");
    assert_eq!(project.files(".store/quarantine").into_values().collect::<Vec<_>>(), [forged.into_bytes()]);
}

#[test]
fn a_missing_or_damaged_file_changes_no_state() {
    let (project, _) = project_with([task("gone"), task("torn"), task("end").blocked_by(["gone", "torn"])]);
    let before = project.json("list");
    fs::remove_file(project.tasks().join("gone.json")).unwrap();
    fs::write(project.tasks().join("torn.json"), "<<<<<<< HEAD\n{\"id\":").unwrap();
    fs::write(project.tasks().join("stranger.json"), project.task_file("end").to_string()).unwrap();
    assert_eq!(project.json("list"), before);
}

#[test]
fn an_older_empty_or_resaved_file_of_ours_is_replaced_quietly() {
    let (project, _) = project_with([task("a")]);
    let path = project.tasks().join("a.json");
    let first = fs::read_to_string(&path).unwrap();
    let resaved = format!("\u{feff}{}", first.replace('\n', "\r\n").replace("  ", "\t"));
    for (number, old) in [first.as_str(), &first, "", &resaved].into_iter().enumerate() {
        fs::write(&path, old).unwrap();
        assert_eq!(project.cli(&format!("edit a --subject {number}")).expect(0).err, "");
        assert_eq!(project.task_file("a")["subject"], number.to_string());
    }
}

#[test]
fn a_link_or_a_folder_in_a_task_files_place_is_set_aside_and_not_written_through() {
    let (project, _) = project_with([task("first")]);
    let outside = project.root().join("outside");
    fs::write(&outside, "untouched").unwrap();
    std::os::unix::fs::symlink(&outside, project.tasks().join("link.json")).unwrap();
    fs::create_dir(project.tasks().join("folder.json")).unwrap();
    for id in ["link", "folder"] {
        assert!(project.cli(&format!("create {id} --id {id}")).expect(0).err.contains("quarantine"));
        assert_eq!(project.task_file(id)["id"], id);
    }
    assert_eq!(fs::read_to_string(outside).unwrap(), "untouched");
}

#[test]
fn files_that_cannot_be_written_do_not_fail_the_change_and_catch_up_later() {
    let (project, _) = project_with([task("a")]);
    let staging = project.tasks().join(".store/staging");
    fs::remove_dir(&staging).unwrap();
    fs::write(&staging, "in the way").unwrap();
    assert!(project.cli("edit a --subject New").expect(0).err.contains("task files lag"));
    assert_eq!(project.task_file("a")["subject"], "a");

    fs::remove_file(staging).unwrap();
    project.json("create b");
    assert_eq!(project.task_file("a")["subject"], "New");
}

#[test]
fn a_busy_handle_publishes_its_own_changes_and_those_of_a_dead_writer() {
    let (project, busy) = project_with([task("own"), task("orphan")]);
    let dead = project.builder("dead").refresh_files(false).open().unwrap();
    busy.edit(Edit::new("own").subject("New")).unwrap();
    dead.edit(Edit::new("orphan").subject("New")).unwrap();
    std::mem::forget(dead);
    let is_published = |id: &str| project.task_file(id)["subject"] == "New";
    for number in 0.. {
        busy.create(task(&format!("t{number}"))).unwrap();
        if is_published("own") && is_published("orphan") {
            break;
        }
        assert!(number < 200_000, "they are left out of date");
    }
}

#[test]
fn a_read_makes_and_changes_nothing() {
    let project = Project::new();
    fs::write(project.root().join("plan.json"), r#"[{"subject": "x"}]"#).unwrap();
    let read_everything = || {
        for command in ["list", "ready", "status", "brief", "log", "show a", "why a", "plan plan.json --dry-run"] {
            assert!(matches!(project.cli(command).status, Some(0 | 1)), "{command}");
        }
    };
    read_everything();
    project.cli("claim").expect(3);
    assert!(!project.tasks().exists());

    project.json("create a --id a");
    fs::remove_file(project.tasks().join("a.json")).unwrap();
    fs::remove_file(project.tasks().join(".store/published")).unwrap();
    let before = project.files("");
    read_everything();
    assert_eq!(project.files(""), before);
}
