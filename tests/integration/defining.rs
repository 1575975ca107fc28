//! Create, edit and delete.

use crate::prelude::*;

#[test]
fn a_new_task_has_every_field_with_its_default() {
    let project = Project::new();
    let created = project.operator().create(NewTask::new("  Trim me \n").id("a").description(" and me ")).unwrap();
    let now = project.after(0);
    let expected = json!({
        "id": "a", "subject": "Trim me", "description": "and me", "blockedBy": [], "parent": null, "priority": 2,
        "labels": [], "review": false, "maxAttempts": 3, "extra": null,
        "status": "pending", "owner": null, "leaseExpiresAt": null, "claim": null, "failures": 0, "notBefore": null,
        "reason": null, "answer": null,
        "checkpoint": null, "artifacts": [], "result": null, "evidence": [], "error": null, "origin": null,
        "createdBy": "operator", "completedBy": null, "verifiedBy": null, "createdAt": now, "updatedAt": now,
        "version": 1, "schemaVersion": 2,
        "state": "ready", "waitingOn": [], "blocks": [],
    });
    assert_eq!(json!(created), expected);
    assert_eq!(project.json("show a")["task"], expected);
}

#[test]
fn an_empty_subject_or_a_value_out_of_range_is_refused_by_name() {
    let project = Project::new();
    let store = project.operator();
    for (new, field) in [
        (NewTask::new(""), "subject"),
        (NewTask::new(" \t\n"), "subject"),
        (task("a").priority(5), "priority"),
        (task("a").max_attempts(0), "maxAttempts"),
        (task("a").labels([" "]), "labels"),
        (task("a").key("k"), "key"),
    ] {
        assert_eq!(refused(store.create(new), InvalidArgument).details.field.unwrap(), field);
    }
    assert!(!project.tasks().exists(), "a refusal makes no store");
}

#[test]
fn an_id_that_is_malformed_or_leaves_the_folder_is_refused() {
    let (project, store) = project_with([task("a")]);
    let before = project.files("..");
    let long = "a".repeat(65);
    for id in ["", "../x", "/etc/passwd", "a/b", "a\\b", "a..b", ".store", "-a", "a b", "é", "nul", "com1.x", &long] {
        refused(store.create(NewTask::new("x").id(id)), InvalidArgument);
        refused(store.show(id), InvalidArgument);
    }
    refused(store.create(NewTask::new("x").id("Upper")), InvalidArgument);
    store.flush();
    assert_eq!(project.files(".."), before);
    for id in ["0", "a.b_c-d", "console", "com10", &long[1..]] {
        assert_eq!(store.create(task(id)).unwrap().id, id);
    }
}

#[test]
fn look_ups_ignore_letter_case() {
    let (_project, store) = project_with([task("api")]);
    assert_eq!(store.create(task("b").blocked_by(["API"])).unwrap().blocked_by, ["api"]);
    assert_eq!(store.claim("Api").unwrap().task.id, "api");
}

#[test]
fn a_random_id_that_collides_is_drawn_again() {
    let project = Project::new();
    let counting = || {
        let mut next = 0;
        let randomness = move || {
            next += 1;
            next
        };
        project.builder("a").insecure_randomness(randomness).open().unwrap()
    };
    project.operator().create(task("task_00000001")).unwrap();
    let store = counting();
    assert_eq!(store.create("Second").unwrap().id, "task_00000002");
    assert_eq!(store.show("task_00000001").unwrap().subject, "task_00000001");

    let id = project.operator().create("Third").unwrap().stored.id;
    assert!(id.len() == 13 && id.strip_prefix("task_").unwrap().chars().all(|it| it.is_ascii_hexdigit()), "{id}");
}

#[test]
fn repeating_a_create_returns_the_task_even_after_it_has_moved_on() {
    let (_project, store) = project_with([task("x"), task("y")]);
    let new = || task("a").blocked_by(["x", "y"]).labels(["l"]).extra(json!({"n": 1.5}));
    store.create(new()).unwrap();
    let edited = store.edit(Edit::new("a").subject("Renamed").remove_blockers(["x"])).unwrap();
    assert_eq!(store.create(new()).unwrap(), edited);
    assert_eq!(store.create(new().blocked_by(["y", "x", "y"])).unwrap(), edited);

    for other in [new().priority(1), new().description("d"), new().review(true), new().extra(json!({"n": 2}))] {
        refused(store.create(other), Conflict);
    }
    assert_eq!(store.show("a").unwrap(), edited);
}

#[test]
fn nodes_can_be_created_first_and_linked_by_their_random_ids_later() {
    let project = Project::new();
    let store = project.worker("planner");
    let (schema, api) = (store.create("Schema").unwrap().stored.id, store.create("API").unwrap().stored.id);
    let edit = Edit::new(&api).add_blockers([&schema]);
    let taskstore::Reply::Edit(reply) = store.execute(&edit.into()).unwrap() else { panic!() };
    assert_eq!(reply.message.unwrap(), format!("{api} waits for {schema} to be completed."));
    assert_eq!(reply.task.state, State::Blocked);
    assert_eq!(store.show(&schema).unwrap().blocks.unwrap(), [api]);
}

#[test]
fn a_blocker_must_exist_and_repeats_are_dropped() {
    let (_project, store) = project_with([task("a"), task("b")]);
    assert_eq!(refused(store.create(task("c").blocked_by(["a", "ghost"])), NotFound).details.id.unwrap(), "ghost");
    refused(store.create(task("c").parent("ghost")), NotFound);
    refused(store.edit(Edit::new("a").add_blockers(["ghost"])), NotFound);
    refused(store.edit(Edit::new("a").remove_blockers(["ghost"])), NotFound);
    refused(store.show("c"), NotFound);

    assert_eq!(store.create(task("c").blocked_by(["b", "a", "b"])).unwrap().blocked_by, ["b", "a"]);
    let again = store.edit(Edit::new("c").add_blockers(["a"])).unwrap();
    assert_eq!((again.blocked_by.len(), again.version), (2, 1));
}

#[test]
fn a_self_dependency_or_a_transitive_cycle_is_refused_with_its_whole_path() {
    let (_project, store) = project_with([task("a"), task("b").blocked_by(["a"]), task("c").blocked_by(["b"])]);
    let path = |outcome| refused::<taskstore::Task>(outcome, Cycle).details.path.unwrap();
    assert_eq!(path(store.create(task("d").blocked_by(["d"]))), ["d", "d"]);
    assert_eq!(path(store.edit(Edit::new("a").add_blockers(["a"]))), ["a", "a"]);
    assert_eq!(path(store.edit(Edit::new("a").subject("New").add_blockers(["c"]))), ["a", "c", "b", "a"]);
    assert_eq!(store.show("a").unwrap().version, 1);
}

#[test]
fn a_diamond_is_no_cycle() {
    let (_project, store) =
        project_with([task("top"), task("left").blocked_by(["top"]), task("right"), task("end").blocked_by(["left"])]);
    store.edit(Edit::new("right").add_blockers(["top"])).unwrap();
    assert_eq!(store.edit(Edit::new("end").add_blockers(["right"])).unwrap().waiting_on, ["left", "right"]);
}

#[test]
fn an_edit_changes_only_what_it_names() {
    let (project, store) = project_with([task("p"), task("a").description("d").labels(["x", "y"]).parent("p")]);
    project.advance(5);
    let edit = Edit::new("a").priority(0).add_labels(["z"]).remove_labels(["x"]).review(true).extra(json!([1]));
    let a = store.edit(edit).unwrap().stored;
    assert_eq!((a.priority, a.labels, a.review, a.extra), (0, vec!["y".into(), "z".into()], true, Some(json!([1]))));
    assert_eq!((a.subject.as_str(), a.description.as_deref(), a.version), ("a", Some("d"), 2));
    assert_eq!(Some(a.updated_at), project.after(0));

    let a = store.edit(Edit::new("a").description("").parent("").extra(Value::Null)).unwrap().stored;
    assert_eq!((a.description, a.parent), (None, None));
    assert_eq!(a.extra, Some(json!([1])), "null means absent");
    refused(store.edit(Edit::new("a")), InvalidArgument);
}

#[test]
fn edges_cannot_change_while_a_task_is_held_or_in_review_but_text_can() {
    let (project, store) = project_with([task("a").review(true), task("b")]);
    let worker = project.worker("w");
    let edges_are_fixed = || {
        refused(store.edit(Edit::new("a").add_blockers(["b"])), WrongStatus);
        refused(store.edit(Edit::new("a").parent("b")), WrongStatus);
    };
    worker.claim("a").unwrap();
    edges_are_fixed();
    assert_eq!(store.edit(Edit::new("a").subject("New")).unwrap().owner.as_deref(), Some("w"));
    worker.complete("a").unwrap();
    edges_are_fixed();
    store.approve("a").unwrap();
    refused(store.edit(Edit::new("a").subject("Too late")), WrongStatus);
}

#[test]
fn every_change_can_insist_on_a_version() {
    let (_project, store) = project_with([task("a").review(true).max_attempts(9)]);
    let changes = [
        json!({"edit": {"priority": 1}}),
        json!({"claim": {}}),
        json!({"checkpoint": {"summary": "s"}}),
        json!({"renew": {"lease": 99}}),
        json!({"release": {}}),
        json!({"pause": {"reason": "r"}}),
        json!({"unpause": {}}),
        json!({"claim": {}}),
        json!({"fail": {"error": "e"}}),
        json!({"retry": {}}),
        json!({"complete": {"force": true}}),
        json!({"reject": {"reason": "r", "force": true}}),
        json!({"complete": {"force": true}}),
        json!({"approve": {"force": true}}),
        json!({"reopen": {}}),
        json!({"cancel": {}}),
        json!({"delete": {}}),
    ];
    for (version, change) in (1..).zip(changes) {
        let at = |version: u64| {
            let mut change = change.clone();
            let fields = change.as_object_mut().unwrap().values_mut().next().unwrap();
            (fields["id"], fields["ifVersion"]) = (json!("a"), json!(version));
            store.execute(&serde_json::from_value(change).unwrap())
        };
        assert_eq!(refused(at(version + 1), VersionConflict).details.version, Some(version), "{change}");
        at(version).unwrap();
    }
}

#[test]
fn only_a_task_that_is_unheld_and_unreferenced_can_be_deleted() {
    let (project, store) = project_with([task("a"), task("b").blocked_by(["a"]), task("p"), task("c").parent("p")]);
    assert!(refused(store.delete("a"), Conflict).message.contains("blocker of b"));
    assert!(refused(store.delete("p"), Conflict).message.contains("parent of c"));
    store.claim("c").unwrap();
    refused(store.delete("c"), WrongStatus);

    assert_eq!(store.delete("b").unwrap().id, "b");
    store.delete("a").unwrap();
    refused(store.show("a"), NotFound);
    store.flush();
    assert!(!project.tasks().join("a.json").exists());
    assert_eq!(store.log(Log::new().id("a")).unwrap().events.last().unwrap().operation, "delete");
    assert_eq!(store.create(task("a").priority(0)).unwrap().version, 1, "the id is free again");
}
