//! Real processes on one store: racing, killed and frozen.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::prelude::*;

/// Starts every command behind a gate, opens the gates together, and returns what each left.
fn all_at_once(commands: impl Iterator<Item = Command>) -> Vec<Ran> {
    let gated = |command: Command| {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"read gate; exec "$@""#, "sh"]).arg(command.get_program()).args(command.get_args());
        shell.envs(command.get_envs().map(|(name, value)| (name, value.unwrap_or_default())));
        shell.current_dir(command.get_current_dir().unwrap());
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let mut children: Vec<Child> = commands.map(gated).collect();
    children.iter_mut().for_each(|child| child.stdin.take().unwrap().write_all(b"\n").unwrap());
    children.into_iter().map(|child| child.wait_with_output().unwrap().into()).collect()
}

/// Native for an even `number`, stock wasmtime for an odd one.
fn either_host(project: &Project, number: usize, arguments: &[&str]) -> Command {
    let mut command = [native, stock][number % 2](project.root());
    command.arg("--json").args(arguments);
    command
}

fn codes(runs: &[Ran]) -> Vec<String> {
    runs.iter().map(|ran| ran.json()["error"]["code"].as_str().unwrap_or("ok").to_owned()).collect()
}

fn count(runs: &[Ran], code: &str) -> usize {
    codes(runs).iter().filter(|it| *it == code).count()
}

/// Once everyone has stopped, each task file shows its task's last version, and nothing was mistaken for foreign.
fn assert_files_are_current(project: &Project) {
    for task in project.operator().list(List::new().all(true)).unwrap().tasks {
        assert_eq!(project.task_file(&task.id)["version"], task.version, "{}", task.id);
    }
    assert_eq!(project.files(".store/quarantine").into_keys().collect::<Vec<_>>(), [""; 0].map(std::path::Path::new));
}

#[test]
fn of_32_processes_under_one_name_exactly_one_wins_a_task() {
    let (project, store) = project_with((0..5).map(|round| task(&format!("t{round}"))));
    for round in 0..5 {
        let id = format!("t{round}");
        let runs = all_at_once((round..round + 32).map(|number| either_host(&project, number, &["claim", &id])));
        assert_eq!((count(&runs, "ok"), count(&runs, "already_claimed")), (1, 31), "{:?}", codes(&runs));
        let winner = runs.iter().find(|ran| ran.status == Some(0)).unwrap().json();
        project.json(&format!("complete {id} --token {}", winner["token"].as_str().unwrap()));
    }
    assert_eq!(store.log(Log::new()).unwrap().total, 15);
}

#[test]
fn of_32_processes_that_claim_the_next_task_each_task_has_one_winner() {
    let (project, _) = project_with((0..24).map(|number| task(&format!("t{number}"))));
    let runs = all_at_once((0..32).map(|number| either_host(&project, number, &["claim"])));
    assert_eq!((count(&runs, "ok"), count(&runs, "nothing_ready")), (24, 8), "{:?}", codes(&runs));
    let won: Vec<Value> = runs.iter().filter_map(|ran| ran.json().get("task").cloned()).collect();
    for field in ["id", "claim"] {
        assert_eq!(won.iter().map(|task| task[field].to_string()).collect::<BTreeSet<_>>().len(), 24);
    }
    assert_files_are_current(&project);
}

#[test]
fn of_64_processes_that_create_in_a_missing_folder_all_succeed() {
    for _ in 0..3 {
        let project = Project::new();
        let create = |number: usize| either_host(&project, 0, &["create", &format!("Task {number}")]);
        let runs = all_at_once((0..64).map(create));
        assert!(runs.iter().all(|ran| ran.status == Some(0) && ran.err.is_empty()), "{runs:?}");
        let tasks = project.operator().list(List::new().all(true)).unwrap().tasks;
        assert_eq!(tasks.iter().map(|task| &task.subject).collect::<BTreeSet<_>>().len(), 64);
        assert_eq!(tasks.len(), 64);
        assert_files_are_current(&project);
    }
}

#[test]
fn edits_that_race_are_all_kept_and_never_close_a_cycle_between_them() {
    let (project, store) = project_with((0..16).map(|number| task(&format!("t{number}"))).chain([task("shared")]));
    let ring = (0..16).map(|number| {
        either_host(
            &project,
            number,
            &["edit", &format!("t{number}"), "--add-blocker", &format!("t{}", (number + 1) % 16)],
        )
    });
    let labels =
        (0..16).map(|number| either_host(&project, number, &["edit", "shared", "--add-label", &number.to_string()]));
    let runs = all_at_once(ring.chain(labels));
    assert_eq!((count(&runs, "ok"), count(&runs, "cycle")), (31, 1), "{:?}", codes(&runs));
    assert_eq!(store.show("shared").unwrap().labels.len(), 16);
    assert_files_are_current(&project);
}

#[test]
fn a_claim_an_edit_and_a_completion_that_race_take_effect_one_at_a_time() {
    for _ in 0..20 {
        let (project, store) = project_with([task("a"), task("gate")]);
        let commands: [&[&str]; 3] =
            [&["claim", "a"], &["edit", "a", "--add-blocker", "gate"], &["complete", "a", "--force"]];
        let runs = all_at_once(commands.into_iter().map(|command| either_host(&project, 0, command)));
        let outcome = (codes(&runs).join(" "), state(&store, "a"));
        let serial = [
            ("ok wrong_status ok", State::Completed),
            ("blocked ok blocked", State::Blocked),
            ("wrong_status wrong_status ok", State::Completed),
        ];
        assert!(serial.contains(&(&outcome.0, outcome.1)), "{outcome:?}");
    }
}

#[test]
fn agents_in_separate_processes_drain_a_graph_in_order() {
    let mut random = fastrand::Rng::with_seed(7);
    let (project, store) = project_with((0..120_usize).map(|number| {
        task(&format!("t{number}")).blocked_by((0..2.min(number / 8)).map(|_| format!("t{}", random.usize(..number))))
    }));
    let work = |agent: usize| loop {
        let token = format!("token-{agent}");
        let claimed = run(&mut either_host(&project, agent, &["claim", "--token", &token])).json();
        match claimed["task"]["id"].as_str() {
            Some(id) => drop(run(&mut either_host(&project, agent, &["complete", id, "--token", &token])).expect(0)),
            None if claimed["error"]["counts"]["completed"] == 120 => break,
            None => assert_eq!(claimed["error"]["code"], "nothing_ready"),
        }
    };
    thread::scope(|scope| (0..6).for_each(|agent| drop(scope.spawn(move || work(agent)))));

    let (mut claimed, mut completed) = (BTreeSet::new(), BTreeSet::new());
    for event in store.log(Log::new().after(1)).unwrap().events {
        assert!(store.show(&event.id).unwrap().blocked_by.iter().all(|blocker| completed.contains(blocker)));
        assert!(if event.operation == "claim" { &mut claimed } else { &mut completed }.insert(event.id));
    }
    assert_eq!((claimed.len(), completed.len()), (120, 120));
}

/// A process that writes until it is dropped.
struct Writer {
    child: Child,
    acknowledgements: std::path::PathBuf,
}

impl Writer {
    fn start(project: &Project, name: &str) -> Self {
        let acknowledgements = project.root().join(format!("{name}.acknowledged"));
        let mut command = Command::new(binary().with_file_name("examples/writer"));
        command.arg(name).current_dir(project.root()).stdout(fs::File::create(&acknowledgements).unwrap());
        Self { child: command.spawn().unwrap(), acknowledgements }
    }

    fn await_progress(&mut self) {
        let length = || fs::metadata(&self.acknowledgements).unwrap().len();
        let before = length();
        eventually("the writer has committed", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the writer failed");
            length() > before
        });
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// Returns how many changes were acknowledged.
fn assert_acknowledged_changes_are_there_once(project: &Project) -> usize {
    let store = project.operator();
    let mut logged = BTreeSet::new();
    for event in store.log(Log::new()).unwrap().events {
        assert!(logged.insert(format!("{} {}", event.operation, event.id)), "twice: {event:?}");
    }
    assert_eq!(store.take_warnings(), NONE);
    let files = fs::read_dir(project.root()).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|it| it == "acknowledged"));
    let acknowledged: String = files.map(|path| fs::read_to_string(path).unwrap()).collect();
    acknowledged.lines().inspect(|change| assert!(logged.contains(*change), "lost: {change}")).count()
}

#[test]
fn a_thousand_kills_among_eight_writers_lose_nothing_that_was_acknowledged() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..20 {
        let project = Project::new();
        let mut writers: Vec<Writer> = (0..8).map(|number| Writer::start(&project, &format!("w{number}"))).collect();
        for number in 8..58 {
            // It removes nothing so young, but puts a new journal under the writers' feet.
            if round % 2 == 1 && number % 20 == 0 {
                project.json("prune --older-than 1");
            }
            let mut victim = writers.remove(random.usize(..writers.len()));
            victim.await_progress();
            thread::sleep(Duration::from_micros(random.u64(..5_000)));
            drop(victim);
            writers.push(Writer::start(&project, &format!("w{number}")));
        }
        drop(writers);

        project.json("create 'The next write catches up'");
        assert!(assert_acknowledged_changes_are_there_once(&project) >= 50);
        assert_files_are_current(&project);
        assert!(project.files(".store/slots").is_empty());
        project.cli("doctor").expect(0);
    }
}

#[test]
fn a_full_disk_loses_nothing_and_work_goes_on_once_there_is_room() {
    const SCRIPT: &str = r#"
        head -c 4000000 /dev/zero >.tasks/.ballast
        for name in a b c d e f g h; do "$1" $name >$name.acknowledged 2>$name.error & done
        wait; cat *.error >errors
        "$0" --json list --all >listed
        rm .tasks/.ballast
        "$0" create 'There is room again' && cp -R .tasks copy"#;
    for room in [20_000, 60_000, 150_000, 400_000, 700_000, 1_000_000, 2_000_000] {
        let project = Project::new();
        let mut small = Command::new("bwrap");
        small.args(["--dev-bind", "/", "/", "--size", &(4_000_000 + room).to_string(), "--tmpfs"]).arg(project.tasks());
        small.args(["sh", "-ec", SCRIPT]).arg(binary()).arg(binary().with_file_name("examples/writer"));
        run(small.current_dir(project.root()).env("RUST_BACKTRACE", "0")).expect(0);
        fs::rename(project.root().join("copy"), project.tasks()).unwrap();

        let errors = fs::read_to_string(project.root().join("errors")).unwrap();
        assert_eq!(errors.matches("code: Unavailable").count(), 8, "{errors}");
        assert!(assert_acknowledged_changes_are_there_once(&project) > 0 || room < 100_000);
        assert_files_are_current(&project);
        project.cli("doctor").expect(0);
    }
}

#[test]
fn a_frozen_writer_delays_nobody_and_overwrites_nothing_when_it_wakes() {
    let project = Project::new();
    let mut random = fastrand::Rng::with_seed(2);
    let mut writer = Writer::start(&project, "frozen");
    let (store, mut made) = (project.operator(), Vec::new());
    for _ in 0..150 {
        writer.await_progress();
        thread::sleep(Duration::from_micros(random.u64(..1_000)));
        writer.signal(Signal::STOP);
        // The writer is thawed only after this returns, so any wait for it would never end.
        made.push(store.create("Meanwhile").unwrap().stored.id);
        store.flush();
        writer.signal(Signal::CONT);
    }
    writer.await_progress();
    drop(writer);

    project.json("create 'The next write catches up'");
    assert!(assert_acknowledged_changes_are_there_once(&project) >= 150);
    let fresh = project.operator();
    assert!(made.iter().all(|id| fresh.show(id).is_ok()));
    assert_files_are_current(&project);
}

#[test]
fn a_large_plan_gets_in_between_busy_writers() {
    let project = Project::new();
    let mut writers = ["one", "two"].map(|name| Writer::start(&project, name));
    writers.iter_mut().for_each(Writer::await_progress);
    let planner = project.operator();
    let planned = planner.plan(Plan::new((0..5_000).map(|number| task(&format!("t{number}"))))).unwrap();
    assert_eq!(planned.created.len(), 5_000);
    drop(writers);
    assert!(assert_acknowledged_changes_are_there_once(&project) > 0);
    assert_eq!(project.json("list --all --search t4999")["total"], 1);
}
