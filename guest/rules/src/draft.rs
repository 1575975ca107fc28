//! The graph as it would be if a transaction's changes were committed.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::view::{Graph, Outline, Relation, Scan};
use crate::{Record, TaskId, View};

/// What a transaction does to one task.
#[derive(Clone, Debug)]
pub struct Change {
    /// The task.
    pub id: TaskId,
    /// `None` if the transaction creates it.
    pub before: Option<Rc<Record>>,
    /// `None` if the transaction deletes it.
    pub after: Option<Rc<Record>>,
}

impl Change {
    pub(crate) fn new_blockers(&self) -> Vec<TaskId> {
        let old: HashSet<&TaskId> = self.before.iter().flat_map(|record| &record.task.blocked_by).collect();
        self.after.iter().flat_map(|record| &record.task.blocked_by).filter(|id| !old.contains(id)).cloned().collect()
    }

    pub(crate) fn new_parent(&self) -> Option<&TaskId> {
        let parent = self.after.as_ref()?.task.parent.as_ref()?;
        self.before.as_ref().is_none_or(|record| record.task.parent.as_ref() != Some(parent)).then_some(parent)
    }
}

pub struct Draft<'a> {
    pub committed: &'a dyn View,
    pub changes: Vec<Change>,
    positions: HashMap<TaskId, usize>,
    /// The changed members of each list, by their places in creation order.
    relations: HashMap<(Relation, TaskId), BTreeMap<u64, TaskId>>,
}

impl<'a> Draft<'a> {
    pub fn new(committed: &'a dyn View) -> Self {
        Self { committed, changes: Vec::new(), positions: HashMap::default(), relations: HashMap::default() }
    }

    /// Adds the one change that the transaction makes to a task.
    pub fn push(&mut self, change: Change) {
        let earlier = self.positions.insert(change.id.clone(), self.changes.len());
        assert!(earlier.is_none(), "a transaction changes each task once");
        if let Some(Record { task, order, .. }) = change.after.as_deref() {
            for (relation, id) in Relation::all_of(task) {
                self.relations.entry((relation, id.clone())).or_default().insert(*order, task.id.clone());
            }
        }
        self.changes.push(change);
    }

    /// A place in creation order after all committed tasks. The real one is given when the commit is applied.
    pub fn next_order(&self) -> u64 {
        (1 << 63) + self.changes.len() as u64
    }
}

impl Graph for Draft<'_> {
    fn get(&self, id: &TaskId) -> Option<Rc<Record>> {
        match self.positions.get(id) {
            Some(&position) => self.changes[position].after.clone(),
            None => self.committed.get(id),
        }
    }

    fn outline(&self, id: &TaskId) -> Option<Outline> {
        if self.positions.contains_key(id) { self.get(id).map(Outline::from) } else { self.committed.outline(id) }
    }

    fn related(&self, relation: Relation, id: &TaskId) -> Scan<'_, TaskId> {
        let unchanged = self.committed.related(relation, id).filter(|id| !self.positions.contains_key(id));
        let changed = self.relations.get(&(relation, id.clone())).map(BTreeMap::values).unwrap_or_default();
        Box::new(unchanged.chain(changed.cloned()))
    }
}
