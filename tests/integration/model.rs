//! Random operations on six ids, against a model that works everything out afresh and in the plainest way.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use taskstore::Request;

use crate::prelude::*;

const IDS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const LEASE: u64 = 300;
const MAX_ATTEMPTS: u32 = 2;

type Id = &'static str;

#[derive(Clone, Debug)]
enum Step {
    Create { blocker: Option<Id>, parent: Option<Id>, priority: u8, review: bool },
    Link(Id),
    Unlink(Id),
    Move(Option<Id>),
    Prioritise(u8),
    Claim,
    ClaimNext,
    Checkpoint,
    Release,
    Complete { force: bool },
    Approve,
    Reject,
    Fail,
    Retry(u32),
    Pause,
    Unpause,
    Cancel,
    Reopen,
    Delete,
    Wait(u64),
}

#[derive(Clone, Debug)]
struct Modelled {
    id: Id,
    blockers: Vec<Id>,
    parent: Option<Id>,
    priority: u8,
    review: bool,
    status: Status,
    failures: u32,
    not_before: u64,
    holder: usize,
    lease_end: u64,
    checkpointed: bool,
}

/// Tasks are in creation order.
#[derive(Clone, Default)]
struct Model {
    tasks: Vec<Modelled>,
    now: u64,
}

impl Model {
    fn get(&self, id: Id) -> Option<&Modelled> {
        self.tasks.iter().find(|task| task.id == id)
    }

    fn ancestors(&self, task: &Modelled) -> Vec<&Modelled> {
        let parent = |task: &Modelled| self.get(task.parent?);
        std::iter::successors(parent(task), |task| parent(task)).take(IDS.len()).collect()
    }

    fn gates(&self, task: &Modelled) -> Vec<Id> {
        self.ancestors(task).iter().flat_map(|it| &it.blockers).chain(&task.blockers).copied().collect()
    }

    fn children(&self, task: &Modelled) -> impl Iterator<Item = &Modelled> {
        self.tasks.iter().filter(move |child| child.parent == Some(task.id))
    }

    fn waiting_on(&self, task: &Modelled) -> BTreeSet<Id> {
        let gates = self.gates(task).into_iter().filter(|id| self.get(id).unwrap().status != Status::Completed);
        let halted =
            self.ancestors(task).into_iter().filter(|it| matches!(it.status, Status::Paused | Status::Cancelled));
        let children = self.children(task).filter(|child| !child.status.is_finished());
        gates.chain(halted.chain(children).map(|it| it.id)).filter(|_| !task.status.is_finished()).collect()
    }

    fn has_cycle(&self) -> bool {
        let mut left = self.tasks.clone();
        let is_free = |task: &Modelled, left: &[Modelled]| {
            let mut awaited = self.gates(task).into_iter().chain(self.children(task).map(|child| child.id));
            awaited.all(|id| left.iter().all(|other| other.id != id))
        };
        while let Some(index) = left.iter().position(|task| is_free(task, &left)) {
            left.remove(index);
        }
        !left.is_empty()
    }

    fn state(&self, task: &Modelled) -> State {
        match task.status {
            Status::Pending if !self.waiting_on(task).is_empty() => State::Blocked,
            Status::Pending if self.now < task.not_before => State::Scheduled,
            Status::Pending => State::Ready,
            Status::InProgress if self.now < task.lease_end => State::Running,
            Status::InProgress => State::Reclaimable,
            status => status.to_string().parse().unwrap(),
        }
    }

    fn ordered(&self, keep: impl Fn(&Modelled) -> bool) -> Vec<Id> {
        let by_priority = (0..=4).flat_map(|priority| self.tasks.iter().filter(move |task| task.priority == priority));
        by_priority.filter(|task| keep(task)).map(|task| task.id).collect()
    }

    fn claimable(&self) -> Vec<Id> {
        self.ordered(|task| match self.state(task) {
            State::Reclaimable => self.waiting_on(task).is_empty() && task.failures < MAX_ATTEMPTS,
            state => state == State::Ready,
        })
    }

    /// The model after a step, or `None` if the step changes nothing. It may have a cycle.
    fn after(&self, agent: usize, id: Id, step: &Step) -> Option<Self> {
        let mut next = self.clone();
        let id = match *step {
            Step::Wait(seconds) => return Some(Self { now: self.now + seconds, ..next }),
            Step::Create { blocker, parent, priority, review } => {
                let (blockers, status) = (blocker.into_iter().collect(), Status::Pending);
                let (failures, not_before, holder, lease_end, checkpointed) = (0, 0, 0, 0, false);
                next.tasks.push(Modelled {
                    id,
                    blockers,
                    parent,
                    priority,
                    review,
                    status,
                    failures,
                    not_before,
                    holder,
                    lease_end,
                    checkpointed,
                });
                return self.get(id).is_none().then_some(next).filter(Self::is_whole);
            }
            Step::ClaimNext => *self.claimable().first()?,
            _ => id,
        };
        let index = self.tasks.iter().position(|task| task.id == id)?;
        let task = &mut next.tasks[index];
        let (status, state, is_free) = (task.status, self.state(task), self.waiting_on(task).is_empty());
        let (unfinished, holds) = (!status.is_finished(), state == State::Running && task.holder == agent);
        let has_lapsed = state == State::Reclaimable && task.holder == agent && is_free;
        let can_link = unfinished && !matches!(state, State::Running | State::InReview);
        match *step {
            Step::Link(blocker) if can_link && !task.blockers.contains(&blocker) => task.blockers.push(blocker),
            Step::Unlink(blocker) if can_link && self.get(blocker).is_some() => {
                task.blockers.retain(|id| *id != blocker)
            }
            Step::Move(parent) if can_link => task.parent = parent,
            Step::Prioritise(priority) if unfinished => task.priority = priority,
            Step::Claim | Step::ClaimNext if self.claimable().contains(&id) || has_lapsed => {
                let is_takeover = state == State::Reclaimable && task.holder != agent;
                task.failures += u32::from(is_takeover && !task.checkpointed);
                task.checkpointed &= state == State::Reclaimable && !is_takeover;
                (task.status, task.holder, task.lease_end) = (Status::InProgress, agent, self.now + LEASE);
            }
            Step::Checkpoint if holds => (task.checkpointed, task.lease_end) = (true, self.now + LEASE),
            Step::Release if holds => task.status = Status::Pending,
            Step::Complete { force } if is_free && if force { unfinished } else { holds } => {
                task.status = if task.review { Status::InReview } else { Status::Completed };
            }
            Step::Approve if status == Status::InReview && is_free => task.status = Status::Completed,
            Step::Reject if status == Status::InReview => {
                task.failures += 1;
                task.status = if task.failures >= MAX_ATTEMPTS { Status::Failed } else { Status::Pending };
            }
            Step::Fail if holds => (task.status, task.failures) = (Status::Failed, task.failures + 1),
            Step::Retry(delay) if status == Status::Failed && task.failures < MAX_ATTEMPTS => {
                (task.status, task.not_before) = (Status::Pending, self.now + u64::from(delay));
            }
            Step::Pause if matches!(status, Status::Pending | Status::InProgress) => task.status = Status::Paused,
            Step::Unpause if status == Status::Paused => task.status = Status::Pending,
            Step::Cancel if unfinished => task.status = Status::Cancelled,
            Step::Reopen if !unfinished => (task.status, task.failures) = (Status::Pending, 0),
            Step::Delete if state != State::Running => {
                next.tasks.remove(index);
                return Some(next).filter(Self::is_whole);
            }
            _ => return None,
        }
        if !matches!(task.status, Status::Pending | Status::Paused) {
            task.not_before = 0;
        }
        Some(next).filter(Self::is_whole)
    }

    fn is_whole(&self) -> bool {
        self.tasks.iter().flat_map(|task| task.blockers.iter().chain(&task.parent)).all(|id| self.get(id).is_some())
    }

    fn assert_matches(&self, store: &Store) {
        let listed = store.list(List::new().all(true)).unwrap().tasks;
        assert_eq!(listed.iter().map(|task| task.id.as_str()).collect::<Vec<_>>(), self.ordered(|_| true));
        for task in &self.tasks {
            let real = listed.iter().find(|real| real.id == task.id).unwrap();
            let waiting_on = real.waiting_on.iter().map(|id| id.as_str()).collect::<BTreeSet<_>>();
            assert_eq!(
                (real.state, waiting_on, real.failures),
                (self.state(task), self.waiting_on(task), task.failures)
            );
            assert_eq!(real.blocked_by, task.blockers);
            assert_eq!(real.parent.as_deref(), task.parent);
        }
        assert_eq!(ids(store.ready(Ready::new())), self.claimable());
        for (state, count) in store.status().unwrap().counts {
            assert_eq!(count as usize, self.ordered(|task| self.state(task) == state).len(), "{state}");
        }
    }
}

fn request(id: Id, step: &Step) -> Request {
    match *step {
        Step::Create { blocker, parent, priority, review } => {
            let new = task(id).blocked_by(blocker).parent(parent.unwrap_or_default());
            new.priority(priority).review(review).max_attempts(MAX_ATTEMPTS).into()
        }
        Step::Link(blocker) => Edit::new(id).add_blockers([blocker]).into(),
        Step::Unlink(blocker) => Edit::new(id).remove_blockers([blocker]).into(),
        Step::Move(parent) => Edit::new(id).parent(parent.unwrap_or_default()).into(),
        Step::Prioritise(priority) => Edit::new(id).priority(priority).into(),
        Step::Claim => Claim::new().id(id).into(),
        Step::ClaimNext => Claim::new().into(),
        Step::Checkpoint => Checkpoint::new(id, "s").into(),
        Step::Release => Release::new(id).into(),
        Step::Complete { force } => Complete::new(id).force(force).into(),
        Step::Approve => Approve::new(id).force(true).into(),
        Step::Reject => Reject::new(id, "r").force(true).into(),
        Step::Fail => Fail::new(id, "e").into(),
        Step::Retry(delay) => Retry::new(id).delay(delay).into(),
        Step::Pause => Pause::new(id, "r").into(),
        Step::Unpause => Unpause::new(id).into(),
        Step::Cancel => Cancel::new(id).into(),
        Step::Reopen => Reopen::new(id).into(),
        Step::Delete => Delete::new(id).into(),
        Step::Wait(_) => Overview::new().into(),
    }
}

fn steps() -> impl Strategy<Value = Vec<(usize, Id, Step)>> {
    use prop::sample::select;
    let id = || select(&IDS[..]);
    let sometimes = || prop::option::weighted(0.3, id());
    let create = (sometimes(), sometimes(), 1..4_u8, prop::bool::weighted(0.3));
    let rare = [Step::Release, Step::Pause, Step::Cancel, Step::Delete, Step::Complete { force: true }];
    let common = [
        Step::Claim,
        Step::ClaimNext,
        Step::Checkpoint,
        Step::Complete { force: false },
        Step::Approve,
        Step::Reject,
        Step::Fail,
        Step::Retry(0),
        Step::Retry(200),
        Step::Unpause,
        Step::Reopen,
        Step::Wait(150),
    ];
    let step = prop_oneof![
        4 => create.prop_map(|(blocker, parent, priority, review)| Step::Create { blocker, parent, priority, review }),
        2 => id().prop_map(Step::Link),
        2 => id().prop_map(Step::Unlink),
        2 => prop::option::of(id()).prop_map(Step::Move),
        1 => (0..5_u8).prop_map(Step::Prioritise),
        4 => select(rare.to_vec()),
        24 => select(common.to_vec()),
    ];
    prop::collection::vec((0..2_usize, id(), step), 100..200)
}

#[test]
fn the_rules_agree_with_a_naive_model_and_never_admit_a_cycle() {
    let seed = std::env::var("MODEL_SEED").map_or(1, |seed| seed.parse().unwrap());
    let config = Config { cases: 150, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
    let (states_seen, cycles_refused) = (RefCell::new(BTreeSet::new()), RefCell::new(0));
    let outcome = TestRunner::new(config).run(&steps(), |steps| {
        let project = Project::new();
        let agents = ["one", "two"].map(|name| project.builder(name).open().unwrap());
        let mut model = Model::default();
        for (agent, id, step) in steps {
            if let Step::Wait(seconds) = step {
                project.advance(seconds);
            }
            let reply = agents[agent].execute(&request(id, &step));
            match model.after(agent, id, &step) {
                Some(next) if next.has_cycle() => {
                    refused(reply, Cycle);
                    *cycles_refused.borrow_mut() += 1;
                }
                Some(next) => {
                    if let Some(unblocked) = json!(reply.unwrap()).get("unblocked") {
                        let is_ready = |model: &Model, id| model.state(model.get(id).unwrap()) == State::Ready;
                        let expected = next.ordered(|task| is_ready(&next, task.id) && !is_ready(&model, task.id));
                        assert_eq!(*unblocked, json!(expected));
                    }
                    model = next;
                }
                None => {}
            }
            model.assert_matches(&agents[agent]);
            states_seen.borrow_mut().extend(model.tasks.iter().map(|task| model.state(task)));
        }
        model.assert_matches(&project.operator());
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(states_seen.into_inner().len(), 10, "the steps reach every state");
    assert!(cycles_refused.into_inner() > 100);
}
