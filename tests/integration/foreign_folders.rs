//! Folders that other programs wrote, used in place.

use crate::prelude::*;

fn folder(files: &[(&str, Value)]) -> Project {
    let project = Project::new();
    fs::create_dir(project.tasks()).unwrap();
    for (name, task) in files {
        fs::write(project.tasks().join(name), serde_json::to_vec_pretty(task).unwrap()).unwrap();
    }
    project
}

#[test]
fn each_kind_of_folder_is_read_untouched_and_adopted_by_the_first_write() {
    let kinds: [(&str, [Value; 3], &str, &str); 5] = [
        ("", ["dig", "pour", "build"].map(Value::from), "title", "dependencies"),
        ("", ["task_1700_0001", "task_1700_0002", "task_1701_0003"].map(Value::from), "subject", "blockedBy"),
        ("", ["task_00ff00aa", "task_10ff00ab", "task_c0ff00ac"].map(Value::from), "subject", "blocked_by"),
        ("task_", [2, 9, 10].map(Value::from), "subject", "blockedBy"),
        ("", ["2", "9", "10"].map(Value::from), "subject", "blockedBy"),
    ];
    for (prefix, names, subject, blockers) in kinds {
        let [first, second, third] = names.clone().map(|name| name.to_string().replace('"', ""));
        let files = [&first, &second, &third].map(|id| format!("{prefix}{id}.json"));
        let project = folder(&[
            (&files[0], json!({"id": names[0], subject: "Dig", "status": "completed", "owner": "mole"})),
            (&files[1], json!({"id": names[1], subject: "浇筑", "status": "pending", blockers: [names[0]], "x": 1})),
            (&files[2], json!({"id": names[2], subject: "Build", "status": "pending", blockers: [names[1]]})),
            ("settings.json", json!({"theme": "dark"})),
        ]);
        let before = project.files("");
        let ready = run(stock(project.root()).args(["--json", "ready"])).expect(0).json();
        assert_eq!((&ready["total"], &ready["tasks"][0]["subject"]), (&json!(1), &json!("浇筑")));
        assert_eq!(project.json(&format!("show {first}"))["task"]["completedBy"], "mole");
        project.cli(&format!("claim {third}")).expect(1);
        assert_eq!(project.files(""), before, "reads and refusals change nothing");

        let store = project.operator();
        assert_eq!(finish(&store, &second), [third.as_str()]);
        store.flush();
        assert_eq!(project.task_file(&second)["extra"], json!({"x": 1}));
        let originals = project.files(".store/originals");
        assert!(before.values().all(|bytes| originals.values().any(|kept| kept == bytes)));
        assert!(store.take_warnings().is_empty() && project.tasks().join("settings.json").exists());

        store.delete(&third).unwrap();
        drop(store);
        fs::remove_dir_all(project.tasks().join(".store")).unwrap();
        let cloned = ids(project.operator().list(List::new().states(["completed", "ready"])));
        assert_eq!(cloned, [first.as_str(), second.as_str()], "no original brings a task back in a clone");
    }
}

#[test]
fn a_claim_goes_on_under_its_old_token_which_is_shown_nowhere() {
    let held = |id: &str, lease: Value| {
        json!({"id": id, "title": id, "status": "in_progress", "claimed_by": "mason", "claim_token": "old-secret",
               "lease_expires_at": lease, "checkpoint": "Two walls", "artifacts": ["plan.md"], "schema_version": 1})
    };
    let project = folder(&[
        ("live.json", held("live", json!("2999-01-01T00:00:00+00:00"))),
        ("lapsed.json", held("lapsed", json!(1_600_000_000.5))),
        ("unleased.json", held("unleased", Value::Null)),
    ]);
    assert!(project.cli("--json claim live").expect(1).out.contains("already_claimed"));
    let ready = project.json("ready");
    assert_eq!((&ready["total"], &ready["tasks"][0]["state"]), (&json!(2), &json!("reclaimable")));
    let taken = project.json("claim lapsed");
    assert_eq!((&taken["previousOwner"], &taken["task"]["checkpoint"]), (&json!("mason"), &json!("Two walls")));
    project.cli("--agent mason --token wrong complete live").expect(1);
    project.cli("--agent mason --token old-secret complete live").expect(0);
    let journal = fs::read_to_string(project.journal()).unwrap();
    assert!(![journal, project.cli("export").out].concat().contains("old-secret"));
}

#[test]
fn an_edge_recorded_at_one_end_survives_and_bookkeeping_is_not_work() {
    let project = folder(&[
        ("1.json", json!({"id": "1", "subject": "A", "status": "pending", "blocks": ["2"], "blockedBy": null})),
        ("2.json", json!({"id": "2", "subject": "B", "status": "pending", "blocks": [], "blockedBy": []})),
        ("3.json", json!({"id": "3", "subject": "mate", "status": "in_progress", "metadata": {"_internal": true}})),
        ("4.json", json!({"id": "4", "subject": "D", "status": "pending", "blockedBy": ["77"]})),
    ]);
    let store = project.operator();
    assert_eq!(ids(store.ready(Ready::new())), ["1"]);
    assert_eq!(finish(&store, "1"), ["2"]);
    assert_eq!(store.show("4").unwrap().waiting_on, ["77"]);
}

#[test]
fn processes_that_adopt_at_once_keep_every_task_and_have_one_winner() {
    let files = (0..20).map(|id| (format!("task_{id}.json"), json!({"id": id, "subject": "S", "status": "pending"})));
    let files: Vec<_> = files.collect();
    let project = folder(&files.iter().map(|(name, task)| (name.as_str(), task.clone())).collect::<Vec<_>>());
    let claims: Vec<_> = (0..8).map(|_| Background::start(native(project.root()).args(["claim", "7"]))).collect();
    let mut statuses: Vec<_> = claims.into_iter().map(|claim| claim.finish().status.unwrap()).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [0, 1, 1, 1, 1, 1, 1, 1]);
    assert_eq!(project.json("ready")["total"], 19);
}
