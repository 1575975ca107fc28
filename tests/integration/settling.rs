//! Release, complete and fail.

use crate::prelude::*;

#[test]
fn a_release_keeps_the_checkpoint_and_can_add_blockers() {
    let (_project, store) = project_with([task("a"), task("b"), task("c").blocked_by(["a"])]);
    store.claim("a").unwrap();
    store.checkpoint(Checkpoint::new("a", "s").artifacts(["f"])).unwrap();
    refused(store.release(Release::new("a").blocked_by(["c"])), Cycle);
    refused(store.release(Release::new("a").blocked_by(["ghost"])), NotFound);
    assert_eq!(state(&store, "a"), State::Running);

    let task = store.release(Release::new("a").blocked_by(["b"])).unwrap();
    assert_eq!((task.state, &task.owner, task.lease_expires_at, task.failures), (State::Blocked, &None, None, 0));
    assert_eq!((task.checkpoint.as_deref(), task.artifacts.len()), (Some("s"), 1));
}

#[test]
fn an_operator_can_free_a_held_task_at_once() {
    let (project, store) = project_with([task("a")]);
    let worker = project.worker("w");
    worker.claim("a").unwrap();
    refused(store.release("a"), NotOwner);
    assert_eq!(store.release(Release::new("a").force(true)).unwrap().state, State::Ready);
    refused(worker.complete("a"), WrongStatus);
    refused(worker.release("a"), WrongStatus);
    refused(store.release(Release::new("a").force(true)), WrongStatus);
}

#[test]
fn only_the_holder_can_complete() {
    let (project, store) = project_with([task("a")]);
    let holder = project.worker("w");
    refused(holder.complete("a"), WrongStatus);
    holder.claim("a").unwrap();
    for other in [&project.worker("w"), &project.worker("other"), &store] {
        assert_eq!(refused(other.complete("a"), NotOwner).details.owner.unwrap(), "w");
    }
    let task = holder.complete(Complete::new("a").result("r").evidence(["tests pass", "log.txt"])).unwrap().task;
    assert_eq!((task.status, &task.owner, task.lease_expires_at), (Status::Completed, &None, None));
    assert_eq!((task.result.as_deref(), task.completed_by.as_deref()), (Some("r"), Some("w")));
    assert_eq!(task.evidence, ["tests pass", "log.txt"]);
}

#[test]
fn completing_reports_only_the_tasks_that_it_made_ready() {
    let (_project, store) = project_with([
        task("a"),
        task("b"),
        task("already-ready"),
        task("needs-a").blocked_by(["a"]),
        task("urgent").blocked_by(["a"]).priority(0),
        task("needs-both").blocked_by(["a", "b"]),
        task("further").blocked_by(["needs-a"]),
        task("paused").blocked_by(["a"]),
    ]);
    store.pause(Pause::new("paused", "r")).unwrap();
    assert_eq!(finish(&store, "a"), ["urgent", "needs-a"]);
    assert_eq!(finish(&store, "b"), ["needs-both"]);
}

#[test]
fn force_completes_any_unfinished_task_but_none_that_waits() {
    let (project, store) = project_with([task("a"), task("b").blocked_by(["a"]), task("c").review(true)]);
    let forced = |id| store.complete(Complete::new(id).force(true));
    assert_eq!(refused(forced("b"), Blocked).details.waiting_on.unwrap(), ["a"]);
    project.worker("w").claim("a").unwrap();
    assert_eq!(forced("a").unwrap().unblocked, ["b"]);
    store.pause(Pause::new("b", "r")).unwrap();
    assert_eq!(forced("b").unwrap().task.completed_by.as_deref(), Some("operator"));
    refused(forced("b"), WrongStatus);
    assert_eq!(forced("c").unwrap().task.status, Status::InReview);
}

#[test]
fn a_holder_cannot_complete_once_its_blocker_is_reopened() {
    let (_project, store) = project_with([task("a"), task("b").blocked_by(["a"])]);
    finish(&store, "a");
    store.claim("b").unwrap();
    store.reopen("a").unwrap();
    refused(store.complete("b"), Blocked);
    assert_eq!(state(&store, "b"), State::Running);
}

#[test]
fn a_failure_is_counted_and_nothing_retries_by_itself() {
    let (project, store) = project_with([task("a")]);
    store.claim("a").unwrap();
    refused(store.fail(Fail::new("a", "")), InvalidArgument);
    let task = store.fail(Fail::new("a", "Disk full")).unwrap();
    assert_eq!((task.status, task.error.as_deref(), task.failures), (Status::Failed, Some("Disk full"), 1));
    assert_eq!((&task.owner, task.lease_expires_at), (&None, None));
    project.advance(100_000);
    refused(store.claim(Claim::new()), NothingReady);
}

#[test]
fn the_last_holder_may_repeat_itself_but_not_say_something_else() {
    let (project, store) = project_with([task("released"), task("done"), task("failed"), task("x")]);
    store.create(task("next").blocked_by(["done"])).unwrap();
    let (holder, other) = (project.worker("w"), project.worker("w"));
    let requests: [(&str, taskstore::Request, taskstore::Request); 3] = [
        ("released", Release::new("released").if_version(2).into(), Release::new("released").blocked_by(["x"]).into()),
        ("done", Complete::new("done").result("r").if_version(2).into(), Complete::new("done").result("s").into()),
        ("failed", Fail::new("failed", "e").if_version(2).into(), Fail::new("failed", "f").into()),
    ];
    for (id, request, different) in requests {
        holder.claim(id).unwrap();
        let first = json!(holder.execute(&request).unwrap());
        project.advance(1_000);
        let repeat = json!(holder.execute(&request).unwrap());
        assert_eq!(repeat["task"], first["task"]);
        assert!(repeat["unblocked"].as_array().is_none_or(Vec::is_empty), "a repeat makes nothing ready");
        refused(holder.execute(&different), Conflict);
        refused(other.execute(&different), WrongStatus);
        assert_eq!(json!(store.show(id).unwrap()), first["task"]);
    }
}

#[test]
fn a_repeat_is_not_mistaken_for_success_once_the_work_was_sent_back() {
    let (project, store) = project_with([task("a").review(true)]);
    let worker = project.worker("w");
    finish(&worker, "a");
    store.reject(Reject::new("a", "No tests")).unwrap();
    refused(worker.complete("a"), WrongStatus);
    finish(&worker, "a");
    store.approve("a").unwrap();
    assert_eq!(worker.complete("a").unwrap().task.status, Status::Completed);
}
