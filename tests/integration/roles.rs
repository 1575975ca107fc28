//! What workers and reviewers may not do.

use crate::prelude::*;

#[test]
fn only_an_operator_forces_unpauses_reopens_and_deletes() {
    let (project, store) = project_with([task("open"), task("paused"), task("done"), task("review").review(true)]);
    store.pause(Pause::new("paused", "r")).unwrap();
    finish(&store, "done");
    finish(&store, "review");
    let before = store.list(List::new().all(true)).unwrap();
    for other in [project.worker("operator"), project.reviewer("operator")] {
        refused(other.complete(Complete::new("open").force(true)), Forbidden);
        refused(other.release(Release::new("open").force(true)), Forbidden);
        refused(other.retry(Retry::new("open").force(true)), Forbidden);
        refused(other.approve(Approve::new("review").force(true)), Forbidden);
        refused(other.reject(Reject::new("review", "r").force(true)), Forbidden);
        refused(other.unpause("paused"), Forbidden);
        refused(other.reopen("done"), Forbidden);
        refused(other.delete("open"), Forbidden);
    }
    refused(project.worker("w").approve("review"), Forbidden);
    refused(project.worker("w").reject(Reject::new("review", "r")), Forbidden);
    assert_eq!(store.list(List::new().all(true)).unwrap(), before);
}

#[test]
fn a_worker_may_add_blockers_to_anothers_task_and_change_nothing_else() {
    let (project, _) = project_with([task("gate"), task("p"), task("a").blocked_by(["gate"]).parent("p")]);
    let worker = project.worker("w");
    worker.create(task("mine")).unwrap();
    assert_eq!(worker.edit(Edit::new("a").add_blockers(["mine"])).unwrap().blocked_by, ["gate", "mine"]);
    for edit in [
        Edit::new("a").remove_blockers(["gate"]),
        Edit::new("a").remove_blockers(["gate"]).add_blockers(["mine"]),
        Edit::new("a").parent(""),
        Edit::new("a").subject("New"),
        Edit::new("a").priority(0),
    ] {
        refused(worker.edit(edit), Forbidden);
    }
    refused(worker.plan(Plan::new([task("a")]).update(true)), Forbidden);
    refused(worker.pause(Pause::new("a", "r")), Forbidden);
    refused(worker.cancel("a"), Forbidden);
}

#[test]
fn a_worker_controls_its_own_task_until_it_is_claimed_or_changed_by_another() {
    let project = Project::new();
    let worker = project.worker("w");
    let ids = ["edited", "paused", "cancelled", "claimed", "changed"];
    worker.plan(Plan::new(ids.map(|id| task(id).blocked_by(["gate"])).into_iter().chain([task("gate")]))).unwrap();
    worker.edit(Edit::new("edited").subject("New")).unwrap();
    worker.edit(Edit::new("claimed").remove_blockers(["gate"])).unwrap();
    worker.pause(Pause::new("paused", "r")).unwrap();
    worker.cancel("cancelled").unwrap();

    worker.claim("claimed").unwrap();
    refused(worker.cancel("claimed"), Forbidden);
    worker.release("claimed").unwrap();
    project.worker("other").edit(Edit::new("changed").add_blockers(["edited"])).unwrap();
    for id in ["claimed", "changed"] {
        refused(worker.edit(Edit::new(id).subject("New")), Forbidden);
        refused(worker.pause(Pause::new(id, "r")), Forbidden);
        refused(worker.cancel(id), Forbidden);
    }
    refused(worker.edit(Edit::new("changed").remove_blockers(["edited"])), Forbidden);
}

#[test]
fn a_worker_never_switches_review_off_or_raises_the_attempt_limit() {
    let project = Project::new();
    let worker = project.worker("w");
    worker.create(task("a").review(true)).unwrap();
    refused(worker.edit(Edit::new("a").review(false)), Forbidden);
    refused(worker.edit(Edit::new("a").max_attempts(4)), Forbidden);
    refused(worker.plan(Plan::new([task("a")]).update(true)), Forbidden);
    assert_eq!(worker.edit(Edit::new("a").max_attempts(1)).unwrap().max_attempts, 1);
    assert!(!project.operator().edit(Edit::new("a").review(false).max_attempts(9)).unwrap().review);
}

#[test]
fn a_worker_retries_only_its_own_failures() {
    let (project, _) = project_with([task("a")]);
    let worker = project.worker("w");
    worker.claim("a").unwrap();
    worker.fail(Fail::new("a", "e")).unwrap();
    refused(project.worker("other").retry("a"), Forbidden);
    assert_eq!(worker.retry("a").unwrap().state, State::Ready);
}

#[test]
fn a_worker_loses_its_say_over_a_parent_whose_subtasks_others_have_taken_up() {
    let project = Project::new();
    let worker = project.worker("w");
    worker.plan(Plan::new([task("gate"), task("p").blocked_by(["gate"]), task("q"), task("c").parent("q")])).unwrap();
    project.operator().create(task("theirs").parent("p")).unwrap();
    refused(worker.edit(Edit::new("p").remove_blockers(["gate"])), Forbidden);
    project.worker("other").claim("c").unwrap();
    refused(worker.cancel("q"), Forbidden);
}

#[test]
fn an_edit_that_only_reorders_a_list_changes_nothing() {
    let (project, _) = project_with([task("a").labels(["x", "y"])]);
    let task = project.worker("w").edit(Edit::new("a").remove_labels(["x"]).add_labels(["x"])).unwrap();
    assert_eq!((task.version, task.labels.join(" ")), (1, "x y".to_owned()));
}
