//! Claim, resume, checkpoint and renew, on a clock that the host supplies.

use taskstore::{Caller, Origin};

use crate::prelude::*;

#[test]
fn claims_go_by_priority_then_creation_and_each_takes_a_new_task() {
    let (project, _) = project_with([task("z"), task("late").priority(4), task("a"), task("urgent").priority(0)]);
    let worker = project.worker("w");
    for (number, id) in (1..).zip(["urgent", "z", "a", "late"]) {
        let task = worker.claim(Claim::new()).unwrap().task;
        assert_eq!((task.id.as_str(), task.claim, task.status), (id, Some(number), Status::InProgress));
        assert_eq!((task.owner.as_deref(), task.lease_expires_at), (Some("w"), project.after(300)));
    }
    let counts = refused(worker.claim(Claim::new()), NothingReady).details.counts.unwrap();
    assert_eq!((counts[&State::Running], counts[&State::Ready]), (4, 0));
}

#[test]
fn a_claim_can_ask_for_a_label() {
    let (_project, store) = project_with([task("a").labels(["ui"]), task("b").labels(["api"])]);
    assert_eq!(store.claim(Claim::new().label("api")).unwrap().task.id, "b");
    refused(store.claim(Claim::new().label("api")), NothingReady);
}

#[test]
fn a_lease_is_clamped_to_between_30_and_3600_seconds() {
    let (project, store) = project_with([task("a"), task("b"), task("c")]);
    for (asked, given) in [(0, 30), (45, 45), (u32::MAX, 3_600)] {
        assert_eq!(store.claim(Claim::new().lease(asked)).unwrap().task.lease_expires_at, project.after(given));
    }
}

#[test]
fn a_task_cannot_be_claimed_before_its_blockers_are_completed() {
    let (_project, store) = project_with([task("a"), task("b"), task("c").blocked_by(["a", "b"])]);
    assert_eq!(refused(store.claim("c"), Blocked).details.waiting_on.unwrap(), ["a", "b"]);
    finish(&store, "a");
    store.claim("b").unwrap();
    assert_eq!(refused(store.claim("c"), Blocked).details.waiting_on.unwrap(), ["b"]);
    store.complete("b").unwrap();
    store.claim("c").unwrap();
}

#[test]
fn a_failed_cancelled_paused_or_unreviewed_blocker_still_blocks() {
    let blockers = ["failed", "cancelled", "paused", "in-review"];
    let (_project, store) = project_with(blockers.map(|id| task(id).review(true)));
    store.create(task("end").blocked_by(blockers)).unwrap();
    store.claim("failed").unwrap();
    store.fail(Fail::new("failed", "e")).unwrap();
    store.cancel("cancelled").unwrap();
    store.pause(Pause::new("paused", "r")).unwrap();
    finish(&store, "in-review");
    assert_eq!(store.show("end").unwrap().waiting_on, blockers);
    for id in blockers {
        refused(store.claim(id), WrongStatus);
    }
}

#[test]
fn the_holder_may_repeat_its_claim_but_its_name_alone_proves_nothing() {
    let (project, _) = project_with([task("a")]);
    let (holder, namesake) = (project.worker("w"), project.worker("w"));
    let first = holder.claim("a").unwrap().task;
    project.advance(10);
    assert_eq!(holder.claim("a").unwrap().task, first);

    let details = refused(namesake.claim("a"), AlreadyClaimed).details;
    assert_eq!((details.owner.as_deref(), details.lease_expires_at), (Some("w"), first.lease_expires_at));
    let same_token = project.builder("other").token(holder.caller().token.clone().unwrap()).open().unwrap();
    refused(same_token.claim("a"), AlreadyClaimed);
}

#[test]
fn a_caller_without_a_token_gets_a_new_one_with_each_claim() {
    let (project, _) = project_with([task("a"), task("b")]);
    let store = project.builder("").caller(Caller { agent: "w".into(), ..Caller::default() }).open().unwrap();
    let tokens = ["a", "b"].map(|id| store.claim(id).unwrap().handover.token.unwrap());
    assert_ne!(tokens[0], tokens[1]);
    refused(store.claim("a"), AlreadyClaimed);
    refused(store.complete("a"), NotOwner);
    project.builder("w").token(&tokens[0]).open().unwrap().complete("a").unwrap();
}

#[test]
fn a_claim_brings_all_that_a_successor_needs() {
    let (project, _) = project_with([task("a"), task("b").blocked_by(["a"])]);
    let origin = Origin { run: Some("7".into()), workspace: Some("/w".into()), branch: Some("first".into()) };
    let first = project.builder("first").origin(origin.clone()).open().unwrap();
    first.claim("a").unwrap();
    first.complete(Complete::new("a").result("Use port 80")).unwrap();
    first.claim("b").unwrap();
    first.checkpoint(Checkpoint::new("b", "Half done").artifacts(["b.rs"])).unwrap();
    project.advance(300);

    let taskstore::reply::Claimed { task, handover } = project.worker("second").claim(Claim::new()).unwrap();
    assert_eq!((task.checkpoint.as_deref(), task.artifacts.as_slice()), (Some("Half done"), &["b.rs".into()][..]));
    let blocker = json!({"id": "a", "subject": "a", "result": "Use port 80", "artifacts": [], "origin": origin});
    assert_eq!(json!(handover.blockers), json!([blocker]));
    assert_eq!((handover.previous_owner.as_deref(), handover.previous_origin), (Some("first"), Some(origin)));
    assert_eq!(handover.token, None);
}

#[test]
fn a_lease_ends_to_the_second_and_its_holder_may_then_claim_again() {
    let (project, store) = project_with([task("a")]);
    let worker = project.worker("w");
    worker.claim(Claim::from("a").lease(60)).unwrap();
    project.advance(59);
    assert_eq!(state(&store, "a"), State::Running);
    refused(store.claim(Claim::new()), NothingReady);
    project.advance(1);
    assert_eq!(state(&store, "a"), State::Reclaimable);

    refused(worker.checkpoint(Checkpoint::new("a", "s")), LeaseExpired);
    refused(worker.renew("a"), LeaseExpired);
    refused(worker.release("a"), LeaseExpired);
    refused(worker.complete("a"), LeaseExpired);
    refused(worker.fail(Fail::new("a", "e")), LeaseExpired);
    refused(worker.pause(Pause::new("a", "r")), LeaseExpired);
    let again = worker.claim("a").unwrap().task;
    assert_eq!((again.claim, again.failures), (Some(2), 0));
    worker.complete("a").unwrap();
}

#[test]
fn a_holder_whose_task_was_taken_over_is_refused() {
    let (project, store) = project_with([task("a")]);
    let (old, new) = (project.worker("w"), project.worker("w"));
    old.claim("a").unwrap();
    old.checkpoint(Checkpoint::new("a", "old")).unwrap();
    project.advance(300);
    new.claim("a").unwrap();
    let current = new.checkpoint(Checkpoint::new("a", "new")).unwrap();

    refused(old.checkpoint(Checkpoint::new("a", "stale")), NotOwner);
    refused(old.renew("a"), NotOwner);
    refused(old.release("a"), NotOwner);
    refused(old.complete("a"), NotOwner);
    refused(old.fail(Fail::new("a", "e")), NotOwner);
    refused(old.pause(Pause::new("a", "r")), NotOwner);
    refused(old.claim("a"), AlreadyClaimed);
    assert_eq!(store.show("a").unwrap(), current);
    let events = store.log(Log::new().id("a")).unwrap().events;
    assert_eq!(events.iter().filter_map(|event| event.changes.get("checkpoint")).collect::<Vec<_>>(), ["old", "new"]);

    new.complete("a").unwrap();
    refused(old.complete("a"), WrongStatus);
}

#[test]
fn takeovers_without_a_checkpoint_use_up_attempts() {
    let (project, store) = project_with([task("a").max_attempts(2)]);
    let take_over = |saves_checkpoint: bool| {
        let worker = project.worker("w");
        let failures = worker.claim(Claim::new()).unwrap().task.failures;
        if saves_checkpoint {
            worker.checkpoint(Checkpoint::new("a", "progress")).unwrap();
        }
        project.advance(300);
        failures
    };
    assert_eq!([true, false, false, false].map(take_over), [0, 0, 1, 2]);

    assert_eq!(state(&store, "a"), State::Reclaimable);
    assert_eq!(ids(store.ready(Ready::new())), NONE);
    refused(store.claim(Claim::new()), NothingReady);
    refused(project.worker("w").resume(Resume::new()), NothingReady);
    refused(store.claim("a"), AttemptsExhausted);
    assert_eq!(ids(Ok(store.status().unwrap().needs_person)), ["a"]);
    store.edit(Edit::new("a").max_attempts(3)).unwrap();
    store.claim("a").unwrap();
}

#[test]
fn a_reclaimable_task_that_waits_is_not_handed_out() {
    let (project, store) = project_with([task("a"), task("b").priority(4)]);
    project.worker("w").claim("a").unwrap();
    project.advance(300);
    store.edit(Edit::new("a").add_blockers(["b"])).unwrap();
    refused(store.claim("a"), Blocked);
    assert_eq!(ids(store.ready(Ready::new())), ["b"]);
    finish(&store, "b");
    assert_eq!(store.claim(Claim::new()).unwrap().task.id, "a");
}

#[test]
fn a_checkpoint_replaces_the_summary_merges_artifacts_and_renews() {
    let (project, store) = project_with([task("a")]);
    store.claim(Claim::from("a").lease(100)).unwrap();
    store.checkpoint(Checkpoint::new("a", "one").artifacts(["x", "y"])).unwrap();
    project.advance(90);
    let task = store.checkpoint(Checkpoint::new("a", "two").artifacts(["z", "x", "z"])).unwrap();
    assert_eq!((task.checkpoint.as_deref(), task.lease_expires_at), (Some("two"), project.after(100)));
    assert_eq!(task.artifacts, ["x", "y", "z"]);
    refused(store.checkpoint(Checkpoint::new("a", " ")), InvalidArgument);
}

#[test]
fn a_renewal_is_by_default_as_long_as_the_claim() {
    let (project, store) = project_with([task("a")]);
    store.claim(Claim::from("a").lease(100)).unwrap();
    assert_eq!(store.renew(Renew::new("a").lease(9_999)).unwrap().lease_expires_at, project.after(3_600));
    project.advance(1_000);
    let task = store.renew("a").unwrap();
    assert_eq!((task.lease_expires_at, task.claim), (project.after(100), Some(1)));
}

#[test]
fn resume_prefers_what_is_held_then_the_agents_lapsed_task_then_the_next() {
    let (project, _) = project_with([task("first").priority(0), task("mine"), task("last").priority(4)]);
    let before = project.worker("w");
    let claimed = before.claim("mine").unwrap().task;
    assert_eq!(before.resume(Resume::new()).unwrap().task.unwrap(), claimed);

    let restarted = project.worker("w").resume(Resume::new().lease(3_600)).unwrap();
    assert_eq!(restarted.task.unwrap().id, "first");
    assert_eq!(json!(restarted.held_elsewhere), json!([{"id": "mine", "leaseExpiresAt": project.after(300)}]));

    project.operator().edit(Edit::new("last").priority(0)).unwrap();
    project.advance(300);
    assert_eq!(project.worker("w").resume(Resume::new()).unwrap().task.unwrap().id, "mine");
    assert_eq!(project.worker("other").resume(Resume::new()).unwrap().task.unwrap().id, "last");
    let error = refused(project.worker("w").resume(Resume::new()), NothingReady);
    assert!(error.message.contains("mine (until"), "{error}");
    assert_eq!(error.details.held_elsewhere.unwrap().len(), 2);
}

#[test]
fn a_shared_identity_is_never_told_that_it_holds_anothers_task() {
    let (project, _) = project_with([task("a"), task("b")]);
    let server = project.builder("server").shared(true).open().unwrap();
    assert_eq!(server.resume(Resume::new()).unwrap().task, None, "it claims nothing");
    server.claim("a").unwrap();
    let hint = refused(server.claim("a"), AlreadyClaimed).hint;
    assert!(hint.contains("carry on") && hint.contains("take another"), "{hint}");

    let resumed = server.resume(Resume::new()).unwrap();
    assert_eq!((resumed.task, resumed.held.len()), (None, 1));
    assert!(resumed.message.unwrap().contains("another conversation"));
    assert_eq!(server.claim(Claim::new()).unwrap().task.id, "b");
}

#[test]
fn a_waiting_claim_takes_a_task_once_it_is_unblocked_and_otherwise_gives_up() {
    let (_project, store) = project_with([task("a"), task("b").blocked_by(["a"])]);
    store.claim("a").unwrap();
    refused(store.claim(Claim::new().wait(1)), NothingReady);
    std::thread::scope(|scope| {
        // On the same handle, which a waiter must not block.
        let waiter = scope.spawn(|| store.claim(Claim::new().wait(120)));
        std::thread::sleep(std::time::Duration::from_millis(100));
        store.complete("a").unwrap();
        assert_eq!(waiter.join().unwrap().unwrap().task.id, "b");
    });
}

#[test]
fn the_holder_of_the_last_attempt_may_go_on_after_a_lapse() {
    let (project, _) = project_with([task("a").max_attempts(1)]);
    let last = project.worker("last");
    for worker in [&project.worker("first"), &last] {
        worker.claim("a").unwrap();
        project.advance(300);
    }
    refused(project.worker("last").claim("a"), AttemptsExhausted);
    assert_eq!(last.claim("a").unwrap().task.failures, 1);
}
