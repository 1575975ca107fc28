//! Review, retry, pause, cancel and reopen.

use crate::prelude::*;

#[test]
fn work_in_review_unlocks_nothing_until_another_agent_approves_it() {
    let (project, _) = project_with([task("a").review(true), task("b").blocked_by(["a"])]);
    let (author, reviewer) = (project.reviewer("author"), project.reviewer("reviewer"));
    refused(reviewer.approve("a"), WrongStatus);
    assert_eq!(finish(&author, "a"), NONE);
    assert_eq!((state(&author, "a"), state(&author, "b")), (State::InReview, State::Blocked));
    refused(author.approve("a"), Forbidden);
    refused(project.reviewer("author").reject(Reject::new("a", "r")), Forbidden);

    let approved = reviewer.approve("a").unwrap();
    assert_eq!(approved.unblocked, ["b"]);
    let task = approved.task;
    assert_eq!((task.completed_by.as_deref(), task.verified_by.as_deref()), (Some("author"), Some("reviewer")));
}

#[test]
fn an_operator_approves_its_own_work_only_by_force() {
    let (_project, store) = project_with([task("a").review(true)]);
    finish(&store, "a");
    refused(store.approve("a"), Forbidden);
    assert_eq!(store.approve(Approve::new("a").force(true)).unwrap().task.status, Status::Completed);
}

#[test]
fn approval_is_refused_while_the_task_waits() {
    let (project, store) = project_with([task("a").review(true)]);
    finish(&project.worker("w"), "a");
    store.create(task("part").parent("a")).unwrap();
    assert_eq!(refused(store.approve(Approve::new("a").force(true)), Blocked).details.waiting_on.unwrap(), ["part"]);
}

#[test]
fn evidence_that_a_verifier_rejects_sends_the_task_back_and_at_last_fails_it() {
    let (project, store) = project_with([task("a").review(true).max_attempts(2), task("b").blocked_by(["a"])]);
    let (worker, verifier) = (project.worker("w"), project.reviewer("verifier"));
    let round = || {
        worker.claim("a").unwrap();
        worker.complete(Complete::new("a").evidence(["3 of 4 tests pass"])).unwrap();
        assert_eq!(verifier.show("a").unwrap().evidence, ["3 of 4 tests pass"]);
        verifier.reject(Reject::new("a", "One test fails")).unwrap()
    };
    let task = round();
    assert_eq!((task.state, task.failures, task.reason.as_deref()), (State::Ready, 1, Some("One test fails")));
    assert_eq!(task.completed_by, None);
    let task = round();
    assert_eq!((task.state, task.failures), (State::Failed, 2));
    assert_eq!(state(&store, "b"), State::Blocked);
}

#[test]
fn a_retry_clears_the_error_until_the_attempts_run_out() {
    let (_project, store) = project_with([task("a").max_attempts(2)]);
    let fail = || store.claim("a").and_then(|_| store.fail(Fail::new("a", "e"))).unwrap();
    refused(store.retry("a"), WrongStatus);
    fail();
    let task = store.retry("a").unwrap();
    assert_eq!((task.state, &task.error, task.failures), (State::Ready, &None, 1));
    fail();
    refused(store.retry("a"), AttemptsExhausted);
    assert_eq!(store.retry(Retry::new("a").force(true)).unwrap().state, State::Ready);
    assert_eq!(fail().failures, 3);
}

#[test]
fn a_delayed_retry_is_scheduled_until_its_time() {
    let (project, store) = project_with([task("a")]);
    store.claim("a").unwrap();
    store.fail(Fail::new("a", "Rate limit")).unwrap();
    let task = store.retry(Retry::new("a").delay(60)).unwrap();
    assert_eq!((task.state, task.not_before), (State::Scheduled, project.after(60)));
    project.advance(59);
    assert_eq!(refused(store.claim("a"), WrongStatus).details.not_before, task.not_before);
    assert_eq!(refused(store.claim(Claim::new()), NothingReady).details.counts.unwrap()[&State::Scheduled], 1);
    project.advance(1);
    assert_eq!(store.claim(Claim::new()).unwrap().task.not_before, None);
}

#[test]
fn a_pause_asks_a_question_costs_no_attempt_and_hands_on_the_answer() {
    let (project, store) = project_with([task("a")]);
    let worker = project.worker("w");
    worker.claim("a").unwrap();
    let task = worker.pause(Pause::new("a", "Which port?")).unwrap();
    assert_eq!((task.status, &task.owner, task.lease_expires_at, task.failures), (Status::Paused, &None, None, 0));
    refused(worker.claim(Claim::new()), NothingReady);
    refused(store.pause(Pause::new("a", "Again")), WrongStatus);

    store.unpause(Unpause::new("a").answer("8080")).unwrap();
    refused(store.unpause("a"), WrongStatus);
    let task = project.worker("next").claim("a").unwrap().task;
    assert_eq!((task.reason.as_deref(), task.answer.as_deref()), (Some("Which port?"), Some("8080")));

    assert_eq!(store.pause(Pause::new("a", "Hold on")).unwrap().answer, None, "it answered another question");
    assert_eq!(store.unpause("a").unwrap().reason, None);
}

#[test]
fn cancelling_names_the_tasks_that_it_strands_and_ends_any_claim() {
    let (project, store) = project_with([task("a"), task("b").blocked_by(["a"]), task("c").blocked_by(["a"])]);
    store.cancel("c").unwrap();
    let worker = project.worker("w");
    worker.claim("a").unwrap();
    let cancelled = store.cancel(Cancel::new("a").reason("Not needed")).unwrap();
    assert_eq!(cancelled.stranded, ["b"]);
    assert_eq!((cancelled.task.reason.as_deref(), &cancelled.task.owner), (Some("Not needed"), &None));
    assert_eq!(refused(worker.renew("a"), WrongStatus).details.status, Some(Status::Cancelled));
    refused(store.cancel("a"), WrongStatus);
    assert_eq!(store.edit(Edit::new("b").remove_blockers(["a"])).unwrap().state, State::Ready);
}

#[test]
fn reopening_resets_failures_and_names_the_dependents_that_have_started() {
    let dependents = ["done", "running", "untouched"].map(|id| task(id).blocked_by(["a"]));
    let (_project, store) = project_with(dependents.into_iter().chain([task("a"), task("dropped")]));
    refused(store.reopen("a"), WrongStatus);
    store.claim("a").unwrap();
    store.fail(Fail::new("a", "e")).unwrap();
    store.retry("a").unwrap();
    finish(&store, "a");
    finish(&store, "done");
    store.claim("running").unwrap();

    let reopened = store.reopen("a").unwrap();
    assert_eq!(reopened.started, ["done", "running"]);
    assert_eq!((reopened.task.state, reopened.task.failures, &reopened.task.completed_by), (State::Ready, 0, &None));
    assert_eq!(state(&store, "untouched"), State::Blocked);
    store.cancel(Cancel::new("dropped").reason("r")).unwrap();
    assert_eq!(store.reopen("dropped").unwrap().task.reason, None);
}

#[test]
fn forcing_a_task_in_review_does_not_let_its_author_approve_it() {
    let (project, store) = project_with([task("a").review(true)]);
    let author = project.reviewer("author");
    finish(&author, "a");
    store.complete(Complete::new("a").force(true)).unwrap();
    refused(author.approve("a"), Forbidden);
}
