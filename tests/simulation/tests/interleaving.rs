//! Every schedule of a small race. One writer is frozen before each of its file operations in turn. Meanwhile a
//! second is killed before each of its own, and a third runs to its end.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use serde_json::{Value, json};
use taskstore_rules::request::{Claim, Delete, Doctor, Edit, List, Log, NewTask, Plan};
use taskstore_rules::{Caller, Reply, Request, Result};
use taskstore_simulation::{Disk, Process, Step, Surroundings};

const WRITERS: [&str; 3] = ["frozen", "killed", "third"];

/// What happens before a process's step with a given number.
enum Fate {
    Undisturbed,
    Frozen(usize, Box<dyn Fn()>),
    /// It runs on, but nothing that it does has any effect.
    Killed(usize),
}

/// A disk, and the commit that each task's file has last shown.
type Watched = Rc<(Rc<Disk>, RefCell<BTreeMap<String, Option<u64>>>)>;

struct Life {
    watched: Watched,
    fate: Fate,
    steps: Cell<usize>,
}

fn life(watched: &Watched, fate: Fate) -> Rc<Life> {
    Rc::new(Life { watched: watched.clone(), fate, steps: Cell::new(0) })
}

impl Surroundings for Life {
    fn before(&self, _: Step, _: &str) -> io::Result<()> {
        let step = self.steps.replace(self.steps.get() + 1);
        match &self.fate {
            Fate::Killed(at) if step >= *at => return Err(io::ErrorKind::Interrupted.into()),
            Fate::Frozen(at, others) if step == *at => others(),
            _ => {}
        }
        Ok(())
    }

    fn after(&self, step: Step, path: &str) {
        let (disk, newest) = &*self.watched;
        if step == Step::Rename {
            assert!(!path.contains("quarantine"), "{path} was taken for foreign");
            let sequence = parse(disk, path)["sequence"].as_u64();
            assert!(
                newest.borrow_mut().insert(path.to_owned(), sequence).flatten() <= sequence,
                "{path} went backwards"
            );
        }
    }

    /// Short, so that others can see half a commit.
    fn write(&self, _: &str, _: u64, bytes: &[u8], write: &dyn Fn(&[u8])) -> usize {
        let count = bytes.len().min(400.max(bytes.len() / 2));
        write(&bytes[..count]);
        count
    }
}

fn parse(disk: &Disk, path: &str) -> Value {
    serde_json::from_slice(&disk.read(path).unwrap()).unwrap()
}

/// The agent's name is in the log, and so tells whose commit is whose.
fn execute(life: &Rc<Life>, agent: &str, request: impl Into<Request>) -> Result<Reply> {
    let mut store = Process::start(&life.watched.0, life.clone());
    let reply = store.execute(&Caller { agent: agent.to_owned(), ..Caller::default() }, &request.into());
    store.flush();
    reply
}

fn undisturbed(disk: &Watched, request: impl Into<Request>) -> Value {
    json!(execute(&life(disk, Fate::Undisturbed), "tester", request).unwrap())
}

fn task(id: &str) -> NewTask {
    NewTask::new(id).id(id)
}

/// Runs the three writers' `requests` under every schedule, and then passes the tasks to `check`.
fn under_every_schedule(before: &[NewTask], requests: [Request; 3], check: impl Fn(&[Value], &[&str])) {
    for frozen_at in 0.. {
        for killed_at in 0.. {
            let disk = Watched::new((Disk::new(0, 512), RefCell::default()));
            undisturbed(&disk, Plan::new(before.to_vec()));
            let outcomes = Rc::new(RefCell::new(BTreeMap::new()));
            let killed = life(&disk, Fate::Killed(killed_at));
            let (watched_killed, has_frozen) = (killed.clone(), Rc::new(Cell::new(false)));
            let others = {
                let (third, has_frozen) = (life(&disk, Fate::Undisturbed), has_frozen.clone());
                let (outcomes, requests) = (outcomes.clone(), requests.clone());
                move || {
                    has_frozen.set(true);
                    for (writer, process) in [(1, &killed), (2, &third)] {
                        let outcome = execute(process, WRITERS[writer], requests[writer].clone());
                        outcomes.borrow_mut().insert(WRITERS[writer], outcome);
                    }
                }
            };
            let frozen = life(&disk, Fate::Frozen(frozen_at, Box::new(others)));
            let outcome = execute(&frozen, WRITERS[0], requests[0].clone());
            if !has_frozen.get() {
                return assert!(frozen_at > 20, "a write takes many steps");
            }
            outcomes.borrow_mut().insert(WRITERS[0], outcome);

            let schedule = format!("frozen at step {frozen_at}, killed at step {killed_at}");
            let all_survived = watched_killed.steps.get() <= killed_at;
            if all_survived {
                tasks_with_current_files(&disk, &schedule);
            }
            committed_writers(
                &Watched::new((disk.0.with_only_synced_bytes(), RefCell::default())),
                &outcomes.borrow(),
                &schedule,
            );
            let committed = committed_writers(&disk, &outcomes.borrow(), &schedule);
            check(&tasks_with_current_files(&disk, &schedule), &committed);
            if all_survived {
                break;
            }
        }
    }
}

/// Makes one more write, and checks that each writer's commit is in the log as often as that writer was told.
fn committed_writers(disk: &Watched, outcomes: &BTreeMap<&str, Result<Reply>>, schedule: &str) -> Vec<&'static str> {
    undisturbed(disk, task("last"));
    let log = undisturbed(disk, Log::new());
    let is_committed = |writer: &&str| {
        let commits = log["events"].as_array().unwrap().iter().filter(|event| event["agent"] == *writer).count();
        let allowed = match &outcomes[writer] {
            Ok(_) => 1..=1,
            Err(error) if error.details.may_have_been_made == Some(true) => 0..=1,
            Err(_) => 0..=0,
        };
        assert!(allowed.contains(&commits), "{schedule}: {writer} has {commits} commits after {:?}", outcomes[writer]);
        let is_fault = outcomes[writer].as_ref().is_err_and(|error| error.code.is_store_fault());
        assert!(*writer == "killed" || !is_fault, "{schedule}: {writer} was held up: {:?}", outcomes[writer]);
        commits == 1
    };
    WRITERS.into_iter().filter(is_committed).collect()
}

fn tasks_with_current_files(disk: &Watched, schedule: &str) -> Vec<Value> {
    let tasks = undisturbed(disk, List::new())["tasks"].as_array().unwrap().clone();
    assert_eq!(disk.0.files().keys().filter(|path| !path.contains('/')).count(), tasks.len(), "{schedule}");
    for task in &tasks {
        let file = parse(&disk.0, &format!("{}.json", task["id"].as_str().unwrap()));
        assert_eq!((&file["version"], &file["subject"]), (&task["version"], &task["subject"]), "{schedule}");
    }
    tasks
}

#[test]
fn writers_that_start_a_store_together_all_keep_their_tasks() {
    under_every_schedule(&[], WRITERS.map(|id| task(id).into()), |tasks, committed| {
        assert_eq!(tasks.len(), committed.len() + 1);
    });
}

#[test]
fn one_claim_wins() {
    under_every_schedule(&[task("a")], WRITERS.map(|_| Claim::new().id("a").into()), |tasks, committed| {
        assert_eq!([&tasks[0]["owner"]], committed);
    });
}

#[test]
fn edits_of_one_task_are_all_kept_and_its_file_never_goes_backwards() {
    let edits = WRITERS.map(|label| Edit::new("a").add_labels([label]).into());
    under_every_schedule(&[task("a")], edits, |tasks, committed| {
        assert_eq!(tasks[0]["labels"].as_array().unwrap().len(), committed.len());
    });
}

#[test]
fn edges_that_are_decided_apart_never_close_a_cycle_or_dangle() {
    let link = |id, blocker| Edit::new(id).add_blockers([blocker]).into();
    let chain = [task("a"), task("b"), task("c").blocked_by(["b"]), task("d").blocked_by(["c"])];
    under_every_schedule(&chain, [link("a", "d"), Delete::new("d").into(), link("b", "a")], |_, committed| {
        assert!(committed == ["frozen"] || !committed.contains(&"frozen"), "{committed:?}");
    });
}

#[test]
fn a_file_follows_its_task_through_deletion_and_creation_anew() {
    let anew = || NewTask::new("anew").id("a").into();
    for (first, deletes) in [(Delete::new("a").into(), true), (Edit::new("a").subject("edited").into(), false)] {
        under_every_schedule(&[task("a")], [first, Delete::new("a").into(), anew()], |tasks, committed| {
            let did = |writer| usize::from(committed.contains(&writer));
            assert_eq!(tasks.len(), 2 + did("third") - did("killed") - if deletes { did("frozen") } else { 0 });
        });
    }
}

#[test]
fn a_commit_in_a_side_file_is_whole_or_absent() {
    let large = |id| task(id).description("x".repeat(66_000)).into();
    under_every_schedule(&[], [task("frozen").into(), large("killed"), task("third").into()], |tasks, committed| {
        assert_eq!(tasks.iter().any(|task| task["description"].is_string()), committed.contains(&"killed"));
    });
}

#[test]
fn a_new_journal_that_is_begun_before_the_first_commit_is_synced_raises_no_alarm() {
    for writer_killed_at in 0.. {
        let mut writer_steps = 0;
        for doctor_killed_at in 0.. {
            let disk = Watched::new((Disk::new(0, 512), RefCell::default()));
            // A leftover, which takes a new journal to get rid of.
            disk.0.put(".store/large/1-0.json", b"{}");
            let [writer, doctor] = [writer_killed_at, doctor_killed_at].map(|at| life(&disk, Fate::Killed(at)));
            execute(&writer, "writer", task("a")).ok();
            execute(&doctor, "doctor", Doctor::new().repair(true)).ok();
            undisturbed(&Watched::new((disk.0.with_only_synced_bytes(), RefCell::default())), task("b"));
            writer_steps = writer.steps.get();
            if doctor.steps.get() <= doctor_killed_at {
                break;
            }
        }
        if writer_steps <= writer_killed_at {
            break;
        }
    }
}
