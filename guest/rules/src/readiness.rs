//! What a task waits for, and so whether it may start. Every command gets its answer here.

use std::iter;
use std::rc::Rc;

use foldhash::HashSet;
use itertools::Itertools;

use crate::reply::Wait;
use crate::view::{Graph, Relation, Shelf};
use crate::{Record, State, Status, StoredTask, Task, TaskId, Timestamp, limits};

/// Nearest first. The bound also ends a loop of parents in adopted files.
pub(crate) fn ancestors<'a>(graph: &'a dyn Graph, task: &StoredTask) -> impl Iterator<Item = Rc<Record>> + use<'a> {
    let parent_of = move |task: &StoredTask| graph.get(task.parent.as_ref()?);
    iter::successors(parent_of(task), move |ancestor| parent_of(&ancestor.task)).take(limits::PARENT_DEPTH)
}

/// What `task` waits for and why. A task can appear more than once.
pub(crate) fn waits<'a>(graph: &'a dyn Graph, task: &'a StoredTask) -> impl Iterator<Item = (TaskId, Wait)> + 'a {
    let unmet = move |id: &&TaskId| graph.get(id).is_none_or(|blocker| blocker.task.status != Status::Completed);
    let own = task.blocked_by.iter().filter(unmet).map(|id| (id.clone(), Wait::Blocker));
    let inherited = ancestors(graph, task).flat_map(move |ancestor| {
        let ancestor = &ancestor.task;
        let halted = halts_children(ancestor.status).then(|| (ancestor.id.clone(), Wait::Ancestor));
        let blockers = ancestor.blocked_by.iter().filter(unmet).map(|id| (id.clone(), Wait::InheritedBlocker));
        halted.into_iter().chain(blockers).collect_vec()
    });
    let children = graph.related(Relation::UnfinishedChildren, &task.id).map(|id| (id, Wait::Child));
    own.chain(inherited).chain(children).take_while(|_| !task.status.is_finished())
}

fn halts_children(status: Status) -> bool {
    matches!(status, Status::Paused | Status::Cancelled)
}

pub(crate) fn waiting_on(graph: &dyn Graph, task: &StoredTask) -> Vec<TaskId> {
    waits(graph, task).map(|(id, _)| id).unique().collect()
}

fn is_waiting(graph: &dyn Graph, task: &StoredTask) -> bool {
    waits(graph, task).next().is_some()
}

/// The shelf that `task` belongs on.
pub fn shelf(graph: &dyn Graph, task: &StoredTask) -> Shelf {
    match task.status {
        Status::Pending if is_waiting(graph, task) => Shelf::Blocked,
        Status::Pending if task.not_before.is_some() => Shelf::Delayed,
        Status::Pending => Shelf::Ready,
        Status::InProgress => Shelf::InProgress,
        Status::InReview => Shelf::InReview,
        Status::Paused => Shelf::Paused,
        Status::Failed => Shelf::Failed,
        Status::Completed => Shelf::Completed,
        Status::Cancelled => Shelf::Cancelled,
    }
}

/// The states that tasks on `shelf` can have: the one before its time comes, then the one after.
pub(crate) fn states_on(shelf: Shelf) -> &'static [State] {
    match shelf {
        Shelf::Ready => &[State::Ready],
        Shelf::Delayed => &[State::Scheduled, State::Ready],
        Shelf::Blocked => &[State::Blocked],
        Shelf::InProgress => &[State::Running, State::Reclaimable],
        Shelf::InReview => &[State::InReview],
        Shelf::Paused => &[State::Paused],
        Shelf::Failed => &[State::Failed],
        Shelf::Completed => &[State::Completed],
        Shelf::Cancelled => &[State::Cancelled],
    }
}

pub(crate) fn state_on(shelf: Shelf, task: &StoredTask, now: Timestamp) -> State {
    match shelf {
        Shelf::Delayed if task.not_before <= Some(now) => State::Ready,
        Shelf::InProgress if !task.is_held(now) => State::Reclaimable,
        _ => states_on(shelf)[0],
    }
}

pub(crate) fn state(graph: &dyn Graph, task: &StoredTask, now: Timestamp) -> State {
    state_on(shelf(graph, task), task, now)
}

/// Whether a task in `state` is handed out.
pub(crate) fn is_claimable(graph: &dyn Graph, task: &StoredTask, state: State) -> bool {
    match state {
        State::Ready => true,
        State::Reclaimable => !task.is_exhausted() && !is_waiting(graph, task),
        _ => false,
    }
}

/// `task` as a list shows it.
pub(crate) fn derive(graph: &dyn Graph, task: &StoredTask, now: Timestamp) -> Task {
    Task { stored: task.clone(), state: state(graph, task, now), waiting_on: waiting_on(graph, task), blocks: None }
}

/// Collects the tasks whose waits may differ after some changes: the changed tasks and their neighbourhood.
pub struct Neighbourhood<'a> {
    graph: &'a dyn Graph,
    tasks: Vec<TaskId>,
    with_descendants: HashSet<TaskId>,
}

impl<'a> Neighbourhood<'a> {
    /// Starts with no tasks. `graph` already holds the changes.
    pub fn new(graph: &'a dyn Graph) -> Self {
        Self { graph, tasks: Vec::new(), with_descendants: HashSet::default() }
    }

    /// Takes in the change of one task.
    pub fn add(&mut self, id: &TaskId, before: Option<&StoredTask>, after: Option<&StoredTask>) {
        fn differs<'t, T: PartialEq>(pair: [Option<&'t StoredTask>; 2], part: impl Fn(&'t StoredTask) -> T) -> bool {
            pair[0].map(&part) != pair[1].map(&part)
        }
        let pair = [before, after];
        self.tasks.push(id.clone());
        if differs(pair, |task| (&task.blocked_by, &task.parent, halts_children(task.status))) {
            self.add_subtree(id.clone());
        }
        if differs(pair, |task| task.status == Status::Completed) {
            self.graph.related(Relation::Dependents, id).for_each(|dependent| self.add_subtree(dependent));
        }
        if differs(pair, |task| (&task.parent, task.status.is_finished())) {
            self.tasks.extend(pair.into_iter().flatten().filter_map(|task| task.parent.clone()));
        }
    }

    pub(crate) fn add_subtree(&mut self, root: TaskId) {
        let mut stack = vec![root];
        while let Some(id) = stack.pop() {
            if self.with_descendants.insert(id.clone()) {
                stack.extend(self.graph.related(Relation::Children, &id));
                self.tasks.push(id);
            }
        }
    }

    /// Each task once. Some may no longer exist.
    pub fn into_ids(self) -> Vec<TaskId> {
        let mut seen = HashSet::default();
        self.tasks.into_iter().filter(|id| seen.insert(id.clone())).collect()
    }
}
