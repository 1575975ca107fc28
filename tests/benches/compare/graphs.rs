//! Seeded graphs, in both systems.

use std::process::Command;

use taskstore::Store;
use taskstore::request::{Checkpoint, NewTask, Plan};
use taskstore_tests::{Project, run};

use crate::baseline::Baseline;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A twentieth has no blockers, and the rest have two earlier tasks each.
    Random,
    Chain,
    /// One task blocks nearly all, and each ten thousand of those block one more.
    Fan,
    /// Random, with nine tenths finished, after a claim and ten checkpoints each.
    History,
}

pub const SHAPES: [Shape; 4] = [Shape::Random, Shape::Chain, Shape::Fan, Shape::History];
const CHECKPOINTS: usize = 10;

impl Shape {
    /// The blockers of each task.
    pub fn graph(self, tasks: usize) -> Vec<Vec<usize>> {
        let (mut random, sinks) = (fastrand::Rng::with_seed(tasks as u64), tasks - tasks.div_ceil(10_000));
        let blockers = |task: usize| match self {
            Self::Random | Self::History if task < (tasks / 20).max(40) => vec![],
            Self::Random | Self::History => vec![random.usize(..task), random.usize(..task)],
            Self::Chain => task.checked_sub(1).into_iter().collect(),
            Self::Fan if task < sinks => vec![0; task.min(1)],
            Self::Fan => (1..sinks).skip((task - sinks) * 10_000).take(10_000).collect(),
        };
        (0..tasks).map(blockers).collect()
    }

    pub fn plan(self, tasks: usize) -> Plan {
        let entry = |(task, blockers): (usize, Vec<usize>)| {
            let blockers = blockers.into_iter().map(|it| format!("t{it}"));
            NewTask::new(format!("Task {task}")).id(format!("t{task}")).blocked_by(blockers)
        };
        Plan::new(self.graph(tasks).into_iter().enumerate().map(entry))
    }

    /// A project with this graph in both systems.
    pub fn seeded(self, tasks: usize) -> Project {
        let (project, finished) = (Project::new(), if self == Self::History { tasks / 10 * 9 } else { 0 });
        Baseline::seed(project.root(), &self.graph(tasks), finished, CHECKPOINTS);
        // A million syncs are quicker in memory.
        let memory = tempfile::tempdir_in("/dev/shm").ok().filter(|_| finished > 0);
        let store = Store::open(memory.as_ref().map_or(project.tasks(), |it| it.path().to_owned())).unwrap();
        store.plan(self.plan(tasks)).unwrap();
        for id in (0..finished).map(|task| format!("t{task}")) {
            store.claim(&id).unwrap();
            (0..CHECKPOINTS)
                .for_each(|step| drop(store.checkpoint(Checkpoint::new(&id, format!("Step {step}"))).unwrap()));
            store.complete(&id).unwrap();
        }
        drop(store);
        memory.inspect(|memory| {
            drop(run(Command::new("cp").arg("-R").arg(memory.path()).arg(project.tasks())).expect(0))
        });
        rustix::fs::sync();
        project
    }
}
