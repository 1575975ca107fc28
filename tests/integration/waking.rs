//! Waiters sleep until the store changes or a lease ends.

use std::time::Duration;

use crate::prelude::*;

/// How often any thread of a process has gone to sleep.
fn wake_ups(process: &Background) -> u64 {
    let threads = fs::read_dir(format!("/proc/{}/task", process.id())).unwrap();
    let switches = |thread: fs::DirEntry| {
        let status = fs::read_to_string(thread.path().join("status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"))?.trim().parse::<u64>().ok()
    };
    threads.flatten().filter_map(switches).sum()
}

#[test]
fn waiters_do_not_stir_while_nothing_changes_and_wake_when_it_does() {
    let (project, store) =
        project_with([task("a"), task("b").blocked_by(["a"]), task("c").blocked_by(["a"]).labels(["l"])]);
    store.claim("a").unwrap();
    let start = |line: &str| Background::start(native(project.root()).args(line.split(' ')));
    let [claim, runner, follower] = ["claim b --wait 600", "run --label l -- true", "log --follow"].map(start);
    for waiter in [&claim, &runner, &follower] {
        // One that polled, or that the others' reading woke, would never be still for this long.
        eventually("it sleeps", || {
            let before = wake_ups(waiter);
            std::thread::sleep(Duration::from_secs(1));
            store.status().is_ok() && wake_ups(waiter) == before
        });
    }
    store.complete("a").unwrap();
    claim.finish().expect(0);
    runner.finish().expect(0);
    assert_eq!(state(&store, "c"), State::Completed);
}

#[test]
fn a_refused_claim_says_when_the_next_lease_or_delay_ends() {
    let (project, store) = project_with([task("a"), task("b")]);
    let other = project.worker("w");
    store.claim(Claim::from("a").lease(100)).unwrap();
    store.claim("b").and_then(|_| store.fail(Fail::new("b", "e"))).unwrap();
    store.retry(Retry::new("b").delay(40)).unwrap();
    project.advance(10);
    let retry_after = |claim: Claim| other.claim(claim).unwrap_err().details.retry_after_ms;
    assert_eq!([Claim::new(), "a".into(), "b".into()].map(retry_after), [Some(30_000), Some(90_000), Some(30_000)]);
}

#[test]
fn a_waiting_claim_wakes_at_a_leases_end_in_a_store_that_appears_and_behind_the_wall() {
    let project = Project::new();
    let early = Background::start(native(project.root()).args(["claim", "--wait", "600"]));
    std::thread::sleep(Duration::from_millis(200));
    project.json("create a --id a");
    early.finish().expect(0);

    // Claimed 28 seconds ago, so nothing is written when the lease ends.
    let earlier = || std::time::SystemTime::now() - Duration::from_secs(28);
    let dead = project.builder("dead").clock(earlier).open().unwrap();
    dead.create(task("b")).and_then(|_| dead.claim(Claim::from("b").lease(30))).unwrap();
    let claimed = run(&mut project.with_script("exec", "taskstore --json claim --wait 600")).expect(0).json();
    assert_eq!(claimed["previousOwner"], "dead");
}
