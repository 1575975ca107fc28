//! `taskstore run`, with real workers.

use std::collections::BTreeSet;
use std::process::Command;

use rustix::process::Signal;

use crate::prelude::*;

/// Starts a tree that ignores SIGTERM and leaves its session. All of it holds the lock on the file `alive`.
const STUBBORN: &str = "trap '' TERM; exec 9> alive; flock 9; setsid sh -c 'sleep 600 & sleep 600' & \
                        taskstore checkpoint $TASKSTORE_TASK Half; echo > started; sleep 600";

fn is_any_worker_alive(project: &Project) -> bool {
    run(Command::new("flock").args(["-n", "alive", "true"]).current_dir(project.root())).status != Some(0)
}

fn drain(project: &Project, options: &str, script: &str) -> Ran {
    run(&mut project.with_script(&format!("run --json {options}"), script))
}

#[test]
fn two_runners_drain_200_tasks_each_once_and_none_before_its_blockers() {
    let mut random = fastrand::Rng::with_seed(4);
    let (project, store) = project_with((0..200_usize).map(|number| {
        task(&format!("t{number}")).blocked_by((0..2.min(number / 10)).map(|_| format!("t{}", random.usize(..number))))
    }));
    let worker = "echo start $TASKSTORE_TASK >> trace; sleep 0.02; echo end $TASKSTORE_TASK >> trace";
    let runners = [(); 2].map(|()| Background::start(&mut project.with_script("run --json -j 4", worker)));
    let shares = runners.map(|runner| runner.finish().expect(0).json()["completed"].as_array().unwrap().len());
    assert!(shares[0] + shares[1] == 200 && !shares.contains(&0), "{shares:?}");

    let (mut started, mut ended, mut most_at_once) = (BTreeSet::new(), BTreeSet::new(), 0);
    let trace = project.await_file("trace");
    for (event, id) in trace.lines().map(|line| line.split_once(' ').unwrap()) {
        assert!(store.show(id).unwrap().blocked_by.iter().all(|blocker| ended.contains(blocker.as_str())), "{id}");
        assert!(if event == "start" { &mut started } else { &mut ended }.insert(id), "{id} ran twice");
        most_at_once = most_at_once.max(started.len() - ended.len());
    }
    assert!(ended.len() == 200 && (2..=8).contains(&most_at_once), "{most_at_once}");
}

#[test]
fn a_worker_reads_its_hand_over_and_no_task_text_is_ever_run() {
    let nasty = "$(touch pwned); `touch pwned` \"'\n\u{1b}[2J";
    let (project, store) =
        project_with([task("gate"), NewTask::new(nasty).id("a").description(nasty).blocked_by(["gate"])]);
    store.complete(Complete::new("gate").result("Port 80").force(true)).unwrap();
    store.claim("a").unwrap();
    store.checkpoint(Checkpoint::new("a", "Half").artifacts(["f"])).unwrap();
    store.fail(Fail::new("a", "Out of disk")).and_then(|_| store.retry("a")).unwrap();
    store.pause(Pause::new("a", "Which?")).and_then(|_| store.unpause(Unpause::new("a").answer("This"))).unwrap();

    let ran = drain(&project, "", "cat > input; (env; cat /proc/[0-9]*/cmdline; echo) > seen").expect(0);
    let input: Value = serde_json::from_str(&project.await_file("input")).unwrap();
    let given = [
        "/task/description",
        "/task/checkpoint",
        "/task/artifacts/0",
        "/lastError",
        "/task/answer",
        "/blockers/0/result",
    ];
    assert_eq!(given.map(|it| input.pointer(it).unwrap()), [nasty, "Half", "f", "Out of disk", "This", "Port 80"]);
    let seen = project.await_file("seen");
    assert!(seen.contains("TASKSTORE_TASK=a\n") && !seen.contains("pwned") && !project.root().join("pwned").exists());
    assert!(input.get("token").is_none() && !ran.err.contains('\u{1b}'));
}

#[test]
fn the_exit_status_settles_the_task_with_the_tail_of_the_output_and_the_log_has_all() {
    let (project, store) = project_with([
        task("long").description("x".repeat(1 << 20)),
        task("bad"),
        task("crash"),
        task("after").blocked_by(["bad"]),
    ]);
    let worker = r#"case $TASKSTORE_TASK in
        long) echo first; yes 長 | head -n 500000; printf '\377last\n' > /dev/stderr;;
        bad) echo Broken >&2; exit 3;;
        crash) kill -KILL $$;;
    esac"#;
    let summary = drain(&project, "", worker).expect(1).json();
    let lists = ["completed", "failed", "stranded"].map(|list| summary[list].clone());
    assert_eq!(lists, [json!(["long"]), json!(["bad", "crash"]), json!(["after"])]);
    let result = store.show("long").unwrap().stored.result.unwrap();
    assert!(result.len() < 9_000 && result.starts_with('…') && result.ends_with("長\n\u{fffd}last"));
    assert_eq!(store.show("bad").unwrap().error.as_deref(), Some("exit status: 3\nBroken"));
    assert!(store.show("crash").unwrap().error.as_ref().unwrap().contains("SIGKILL"));
    let log = fs::read(format!("{}/long.1.log", summary["logs"].as_str().unwrap())).unwrap();
    assert!(log.starts_with(b"first\n") && log.len() == 6 + 500_000 * 4 + 6);

    let again = run(&mut project.with_script("run", "touch ran")).expect(1);
    assert_eq!(again.out, "0 completed, 2 failed, 1 stranded.\nFailed: bad, crash\nStranded: after\n");
    assert!(!project.root().join("ran").exists(), "nothing is retried unasked");
}

#[test]
fn a_worker_that_has_settled_its_task_is_left_alone() {
    let (project, store) = project_with(["done", "failed", "paused", "released"].map(task));
    let worker = r#"id=$TASKSTORE_TASK; status=0
        case $id in
            done) taskstore complete $id --result Mine; status=1;;
            failed) taskstore fail $id --error Mine;;
            paused) taskstore pause $id --reason Mine;;
            released) taskstore release $id;;
        esac
        sleep 0.3; echo $id >> finished; exit $status"#;
    let summary = drain(&project, "-j 4", worker).expect(1).json();
    assert_eq!(project.await_file("finished").lines().count(), 4, "each ran once, and to its end");
    let [done, failed] = ["done", "failed"].map(|id| store.show(id).unwrap().stored);
    assert_eq!((done.result.as_deref(), failed.error.as_deref()), (Some("Mine"), Some("Mine")));
    assert_eq!((&summary["paused"], &summary["notRun"]), (&json!(["paused"]), &json!(["released"])));
}

#[test]
fn a_task_that_its_worker_splits_comes_back_after_its_parts() {
    let (project, _) = project_with([task("whole"), task("other").labels(["x"]).priority(4)]);
    let worker = r#"echo $TASKSTORE_TASK >> order
        if [ $TASKSTORE_TASK = whole ] && ! taskstore show part; then
            taskstore create Part --id part --parent whole && taskstore claim other
        fi"#;
    drain(&project, "", worker).expect(0);
    assert_eq!(project.await_file("order"), "whole\npart\nwhole\nother\n");
}

#[test]
fn verification_must_pass_before_dependents_unlock_and_becomes_the_evidence() {
    for completion in ["true", "taskstore complete $TASKSTORE_TASK --evidence Mine"] {
        let (project, store) = project_with([task("good"), task("bad"), task("after").blocked_by(["bad"])]);
        let verify = "--verify 'echo Checked $TASKSTORE_TASK; [ $TASKSTORE_TASK = good ]'";
        assert_eq!(drain(&project, verify, completion).expect(1).json()["stranded"], json!(["after"]));
        let evidence = store.show("good").unwrap().stored.evidence;
        let report = "verify: echo Checked $TASKSTORE_TASK; [ $TASKSTORE_TASK = good ]\nexit status: 0\nChecked good";
        assert_eq!(
            (evidence.last().unwrap().as_str(), evidence.len()),
            (report, 1 + usize::from(completion != "true"))
        );
        assert!(store.show("bad").unwrap().error.as_ref().unwrap().contains("Checked bad"));
        let statuses =
            store.log(Log::new().id("bad")).unwrap().events.into_iter().map(|mut it| it.changes.remove("status"));
        assert_eq!(statuses.flatten().collect::<Vec<_>>(), ["in_progress", "failed"], "it was never completed");
    }
}

#[test]
fn a_worker_can_mend_what_verification_found_but_not_get_round_it() {
    let (project, store) = project_with([task("a").labels(["l"]), task("side")]);
    let worker = r#"
        taskstore claim side && taskstore call task_complete '{"id": "side"}' && exit 1
        taskstore complete a && exit 2
        touch mended && taskstore complete a && taskstore complete a && echo > repeated"#;
    let verify =
        "echo >> checks; taskstore create x || echo forged > .tasks/a.json || taskstore show a && [ -e mended ]";
    drain(&project, &format!("--label l --verify '{verify}'"), worker).expect(0);
    project.await_file("repeated");
    assert_eq!(project.await_file("checks").len(), 3);
    assert_eq!(
        (state(&store, "a"), state(&store, "side"), store.status().unwrap().total),
        (State::Completed, State::Ready, 2)
    );
    assert!(project.files(".store/quarantine").is_empty());
}

#[test]
fn retries_back_off_and_stop_at_their_number_or_at_max_attempts() {
    let (project, store) =
        project_with([task("flaky"), task("limited").max_attempts(2), task("hopeless").max_attempts(9)]);
    let worker = "grep -q 'Try 1' && [ $TASKSTORE_TASK = flaky ] || { echo Try 1; exit 1; }";
    assert_eq!(drain(&project, "-j 3 --retries 2", worker).expect(1).json()["completed"], json!(["flaky"]));
    assert_eq!(["flaky", "limited", "hopeless"].map(|id| store.show(id).unwrap().failures), [1, 2, 3]);
    let events = store.log(Log::new().id("hopeless")).unwrap().events;
    let retries: Vec<_> = events.windows(2).filter(|pair| pair[0].operation == "retry").collect();
    for (pair, seconds) in retries.iter().zip([1, 2]) {
        assert_eq!(pair[0].changes["notBefore"], json!(pair[0].at.plus_seconds(seconds)));
        assert!(pair[1].at >= pair[0].at.plus_seconds(seconds));
    }
    assert_eq!(retries.len(), 2);
}

#[test]
fn a_cancel_a_lost_claim_a_time_out_or_ctrl_c_stops_the_whole_tree() {
    type Interruption = fn(&Project, &Background);
    let take_over: Interruption = |project, _| {
        project.advance(3_000);
        project.worker("other").claim("a").map(drop).unwrap();
    };
    let cases: [(&str, Interruption, State, i32); 5] = [
        ("", |project, _| drop(project.json("cancel a")), State::Cancelled, 0),
        ("", |project, _| drop(project.json("release a --force")), State::Ready, 1),
        ("", take_over, State::Running, 0),
        ("--timeout 3", |_, _| (), State::Failed, 1),
        ("", |_, runner| runner.signal(Signal::INT), State::Ready, 130),
    ];
    let interrupt = |wall: &str, (options, interruption, expected, status): (&str, Interruption, State, i32)| {
        let (project, store) = project_with([task("a")]);
        let runner = Background::start(&mut project.with_script(&format!("run {wall} {options}"), STUBBORN));
        project.await_file("started");
        assert!(is_any_worker_alive(&project));
        interruption(&project, &runner);
        runner.finish().expect(status);
        assert!(!is_any_worker_alive(&project), "{wall} {expected}");
        let task = store.show("a").unwrap();
        assert_eq!((task.state, task.checkpoint.as_deref()), (expected, Some("Half")));
        assert_eq!(task.error.as_ref().is_some_and(|error| error.starts_with("timed out")), expected == State::Failed);
    };
    std::thread::scope(|scope| {
        for wall in ["", "--unconfined"] {
            cases.into_iter().for_each(|case| drop(scope.spawn(move || interrupt(wall, case))));
        }
    });
}

#[test]
fn a_killed_runner_leaves_no_worker_and_the_next_goes_on_from_the_checkpoint() {
    let next_runners = ["run", "run --unconfined"].map(|line| {
        let (project, _) = project_with([task("a"), task("b").blocked_by(["a"])]);
        let runner = Background::start(&mut project.with_script(line, STUBBORN));
        project.await_file("started");
        drop(runner);
        eventually("the workers are gone", || !is_any_worker_alive(&project));
        (Background::start(&mut project.with_script(line, "grep -c Half; true")), project)
    });
    for (runner, project) in next_runners {
        let lines = runner.finish().expect(0).err;
        assert!(
            lines.starts_with("waiting    for a, which tester-worker holds\nresumed    a  a\ncompleted  a"),
            "{lines}"
        );
        let task = project.operator().show("a").unwrap();
        assert_eq!((task.result.as_deref(), task.failures), (Some("1"), 0));
    }
}

#[test]
fn a_label_limits_the_run_and_its_verdict() {
    let ours = |id| task(id).labels(["l"]);
    let (project, store) =
        project_with([ours("a"), ours("reviewed").review(true), ours("held"), task("broken"), task("z")]);
    store.claim("broken").and_then(|_| store.fail(Fail::new("broken", "e"))).unwrap();
    store.claim("held").unwrap();
    let summary = drain(&project, "--label l", "true").expect(0).json();
    assert_eq!(["completed", "inReview", "running"].map(|it| &summary[it][0]), ["a", "reviewed", "held"]);
    store.create(ours("b").blocked_by(["z"])).unwrap();
    assert_eq!(drain(&project, "--label l", "true").expect(1).json()["stranded"], json!(["b"]));
}

#[test]
fn a_watching_runner_takes_up_new_tasks() {
    let project = Project::new();
    let runner = Background::start(&mut project.with_script("run --watch", "echo > $TASKSTORE_TASK.ran"));
    for id in ["a", "b"] {
        project.json(&format!("create x --id {id}"));
        eventually("it is completed", || state(&project.operator(), id) == State::Completed);
    }
    runner.signal(Signal::TERM);
    assert!(runner.finish().expect(143).out.starts_with("2 completed"));
}

#[test]
fn a_command_that_cannot_start_ends_the_run_and_fails_no_task() {
    let (project, store) = project_with([task("a"), task("b")]);
    assert!(project.cli("run -- no-such-program").expect(1).err.contains("Cannot start no-such-program"));
    assert_eq!(ids(store.ready(Ready::new())), ["a", "b"]);
}

#[test]
fn progress_tells_a_completion_before_the_start_that_it_allows() {
    let (project, _) = project_with([task("a"), task("b").blocked_by(["a"])]);
    let worker = "case $TASKSTORE_TASK in
        a) taskstore complete a; until [ -e b.ran ]; do sleep 0.01; done;;
        b) touch b.ran;;
    esac";
    let progress = drain(&project, "-j 2", worker).expect(0).err;
    let events: Vec<&str> = progress.lines().map(|line| &line[..12]).collect();
    assert_eq!(events, ["started    a", "completed  a", "started    b", "completed  b"], "{progress}");
}

#[test]
fn a_terminal_shows_each_worker_live() {
    let (project, _) = project_with([NewTask::new("Slow work").id("a")]);
    let line = format!("stty cols 80; {} run --logs logs -- sleep 0.5", binary().display());
    let mut terminal = Command::new("script");
    let screen = run(terminal.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm").current_dir(project.root()));
    let screen = screen.expect(0).out;
    assert!(screen.matches("a  Slow work").count() > 1 && screen.contains("1 completed, 0 failed"), "{screen:?}");
}

#[test]
fn a_split_task_comes_back_also_if_its_parts_finish_before_its_worker_but_not_if_that_did_them() {
    let (project, _) = project_with([task("whole")]);
    let worker = r#"echo $TASKSTORE_TASK >> order
        [ $TASKSTORE_TASK = part ] || taskstore show part && exit
        taskstore create Part --id part --parent whole
        [ -e alone ] && taskstore claim part && taskstore complete part
        until taskstore show part | grep -q completed; do sleep 0.01; done"#;
    drain(&project, "-j 2", worker).expect(0);
    assert_eq!(project.await_file("order"), "whole\npart\nwhole\n");

    let (project, _) = project_with([task("whole")]);
    fs::write(project.root().join("alone"), "").unwrap();
    drain(&project, "", worker).expect(0);
    assert_eq!(project.await_file("order"), "whole\n");
}

#[test]
fn a_watching_runner_starts_a_task_again_once_a_person_has_acted_on_it() {
    let (project, store) = project_with([task("a").review(true)]);
    let worker = r#"echo >> runs
        case $(wc -l < runs) in
            1) taskstore complete a; until taskstore show a | grep -q ready; do sleep 0.01; done;;
            2) taskstore release a;;
        esac"#;
    let _runner = Background::start(&mut project.with_script("run --watch", worker));
    eventually("it is in review", || state(&store, "a") == State::InReview);
    store.reject(Reject::new("a", "Again")).unwrap();
    eventually("it is given back", || store.show("a").is_ok_and(|it| (it.claim, it.state) == (Some(2), State::Ready)));
    let mut edits = 0..;
    eventually("an edit has it run again", || {
        store.edit(Edit::new("a").description(edits.next().unwrap().to_string())).unwrap().state == State::InReview
    });
}

#[test]
fn a_run_waits_for_no_unrelated_task_and_spins_on_no_bad_setting() {
    let tasks = [task("gone"), task("x").labels(["x"]).blocked_by(["gone"]), task("h"), task("h2").blocked_by(["h"])];
    let (project, store) = project_with(tasks.into_iter().chain([task("free")]));
    store.cancel("gone").and_then(|_| store.claim("h")).unwrap();
    assert_eq!(drain(&project, "--label x", "true").expect(1).json()["stranded"], json!(["x"]));
    let overlong = run(project.with_script("run", "true").env("TASKSTORE_RUN", "x".repeat(5_000)));
    assert!(overlong.expect(1).err.contains("origin"));
    drain(&project, "--verify ''", "true").expect(2);
}

#[test]
fn under_nohup_a_hangup_stops_neither_the_runner_nor_its_worker() {
    let (project, store) = project_with([task("a")]);
    let worker = "kill -HUP $$; echo > started; until [ -e go ]; do sleep 0.01; done";
    let mut nohup = Command::new("nohup");
    nohup.arg(binary()).args(["run", "--logs", "logs", "--", "sh", "-c", worker]).current_dir(project.root());
    let runner = Background::start(&mut nohup);
    project.await_file("started");
    runner.signal(Signal::HUP);
    fs::write(project.root().join("go"), "").unwrap();
    runner.finish().expect(0);
    assert_eq!(state(&store, "a"), State::Completed);
}
