//! List, ready, why, status and log.

use crate::prelude::*;

#[test]
fn a_list_has_50_unfinished_tasks_and_a_cursor_that_survives_changes() {
    let (_project, store) = project_with((0..120).map(|number| task(&format!("t{number}"))));
    finish(&store, "t0");
    let first = store.list(List::new()).unwrap();
    assert_eq!((first.tasks.len(), first.total, first.tasks[49].id.as_str()), (50, 119, "t50"));
    assert_eq!(first.tasks[0].blocks, None);

    store.delete("t50").unwrap();
    finish(&store, "t1");
    let rest = store.list(List::new().cursor(first.cursor.unwrap()).limit(69)).unwrap();
    assert_eq!((rest.tasks.len(), rest.tasks[0].id.as_str(), rest.cursor), (69, "t51", None));
    assert_eq!(store.list(List::new().all(true)).unwrap().tasks.len(), 119);
    refused(store.list(List::new().cursor("nonsense")), InvalidArgument);
}

#[test]
fn a_list_filters_by_state_status_label_owner_and_text() {
    let (project, store) = project_with([
        task("a").labels(["ui"]).description("Größe der Suche"),
        task("b").blocked_by(["a"]).labels(["ui"]),
        task("held"),
        task("done"),
    ]);
    project.worker("w").claim("held").unwrap();
    finish(&store, "done");
    assert_eq!(ids(store.list(List::new().states(["blocked", "completed"]))), ["b", "done"]);
    assert_eq!(ids(store.list(List::new().states(["pending"]))), ["a", "b"]);
    assert_eq!(ids(store.list(List::new().states(["in_progress"]))), ["held"]);
    assert_eq!(ids(store.list(List::new().owner("w"))), ["held"]);
    assert_eq!(ids(store.list(List::new().search("GRÖße"))), ["a"]);
    assert_eq!(store.list(List::new().label("ui").limit(1)).unwrap().total, 2);
    assert!(refused(store.list(List::new().states(["open"])), InvalidArgument).hint.contains("ready"));
}

#[test]
fn topological_order_puts_each_task_after_all_that_it_waits_for() {
    let (_project, store) = project_with([
        task("end").priority(0).blocked_by(["parent"]).labels(["l"]),
        task("parent").priority(0).blocked_by(["gate"]),
        task("child").priority(0).parent("parent"),
        task("gate").priority(3).labels(["l"]),
        task("free").priority(1),
    ]);
    let sorted = || List::new().order(Order::Topological);
    assert_eq!(ids(store.list(sorted())), ["free", "gate", "child", "parent", "end"]);
    assert_eq!(ids(store.list(sorted().label("l"))), ["gate", "end"], "also through tasks that are not listed");
    let cursor = store.list(sorted().limit(3)).unwrap().cursor.unwrap();
    assert_eq!(ids(store.list(sorted().cursor(cursor))), ["parent", "end"]);
}

#[test]
fn why_traces_waits_to_their_roots_and_folds_repeats() {
    let (project, store) = project_with([
        task("root"),
        task("left").blocked_by(["root"]),
        task("right").blocked_by(["root"]),
        task("end").blocked_by(["left", "right"]),
    ]);
    store.pause(Pause::new("root", "r")).unwrap();
    let expected = "\
end  blocked  end
  waits for left  blocked  left
    waits for root  paused  root
  waits for right  blocked  right
    waits for root  (see above)

To move it on
  taskstore unpause root
";
    assert_eq!(project.cli("why end").expect(0).out, expected);
}

#[test]
fn status_counts_the_states_and_names_the_store_and_what_needs_a_person() {
    let (project, store) = project_with([task("held"), task("paused"), task("free"), task("x").blocked_by(["held"])]);
    store.claim("held").unwrap();
    store.pause(Pause::new("paused", "r")).unwrap();
    let summary = store.status().unwrap();
    assert_eq!((summary.store, summary.total), (Some(project.tasks().display().to_string()), 4));
    assert_eq!([State::Running, State::Paused, State::Ready, State::Blocked].map(|it| summary.counts[&it]), [1; 4]);
    assert_eq!(ids(Ok(summary.in_progress)), ["held"]);
    assert_eq!(ids(Ok(summary.needs_person)), ["paused"]);
    assert_eq!(ids(Ok(summary.ready)), ["free"]);
}

#[test]
fn the_log_says_who_changed_what_and_when() {
    let (project, store) = project_with([task("a"), task("b")]);
    project.advance(7);
    project.builder("editor").open().unwrap().edit(Edit::new("a").priority(1)).unwrap();
    let history = store.log(Log::new().id("a")).unwrap();
    let now = project.after(0);
    let edit = json!({
        "sequence": 2, "at": now, "agent": "editor", "operation": "edit", "id": "a",
        "changes": {"priority": 1, "updatedAt": now, "version": 2},
    });
    assert_eq!((history.events.len(), json!(history.events[1])), (2, edit.clone()));
    assert_eq!(json!(store.log(Log::new().limit(1)).unwrap()), json!({"events": [edit], "total": 3, "sequence": 2}));
    assert_eq!(store.log(Log::new().after(2)).unwrap().total, 0);
    assert_eq!(store.log(Log::new().after(1)).unwrap().total, 1);
    refused(store.log(Log::new().id("ghost")), NotFound);
}

#[test]
fn a_brief_fits_2000_characters_whatever_the_store_holds() {
    let project = Project::new();
    assert_eq!(project.cli("brief").expect(0).out, "");
    let store = project.builder("tester").open().unwrap();
    let id = |number: usize| format!("{number:064}");
    store.plan(Plan::new((0..90).map(|number| NewTask::new("\u{1b}長".repeat(500)).id(id(number))))).unwrap();
    for number in 0..30 {
        store.claim(id(number)).unwrap();
        store.checkpoint(Checkpoint::new(id(number), format!("Step {number} {}", "x".repeat(3_000)))).unwrap();
        store.pause(Pause::new(id(30 + number), "Which port? ".repeat(100))).unwrap();
    }
    let brief = project.cli("brief").expect(0).out;
    assert!(brief.chars().count() <= 2_000 && !brief.contains('\u{1b}'), "{brief}");
    for part in [&id(0), "Step 0", &id(30), "Which port?", &id(60), "more"] {
        assert!(brief.contains(part), "{part} is not in {brief}");
    }
}

#[test]
fn list_show_why_ready_and_claim_agree_on_every_task() {
    let (project, store) = project_with([
        task("done"),
        task("lapsed"),
        task("held"),
        task("paused"),
        task("after-done").blocked_by(["done"]),
        task("after-held").blocked_by(["held"]),
        task("under-blocked").parent("after-held"),
        task("under-paused").parent("paused"),
        task("parent"),
        task("child").parent("parent"),
    ]);
    finish(&store, "done");
    store.pause(Pause::new("paused", "Why?")).unwrap();
    store.claim(Claim::from("held").lease(3_600_u32)).unwrap();
    store.claim("lapsed").unwrap();
    project.advance(300);

    let ready = ids(store.ready(Ready::new()));
    assert_eq!(ready, ["lapsed", "after-done", "child"]);
    for listed in store.list(List::new().all(true)).unwrap().tasks {
        let (shown, why) = (store.show(&listed.id).unwrap(), store.why(&listed.id).unwrap());
        assert_eq!([shown.state, why.task.state], [listed.state; 2]);
        let causes = why.causes.iter().filter(|cause| cause.depth == 1).map(|cause| cause.id.clone());
        assert_eq!([&shown.waiting_on, &causes.collect()], [&listed.waiting_on; 2]);
        assert_eq!(project.worker("other").claim(&listed.id).is_ok(), ready.contains(&listed.id), "{}", listed.id);
    }
}
