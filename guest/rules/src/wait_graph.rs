//! Who waits for whom, whatever their status: for finding cycles and for sorting.
//!
//! Each task is two nodes, its start and its end. Then every implied wait is a path of four kinds of edge, and no
//! blocker has to be copied down to descendants. All walks are iterative, since chains have no length limit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::view::{Graph, Rank, Relation};
use crate::{Change, Error, ErrorCode, Record, Result, TaskId};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    Start(TaskId),
    End(TaskId),
}

impl Node {
    fn id(&self) -> &TaskId {
        let (Self::Start(id) | Self::End(id)) = self;
        id
    }

    fn waiters(&self, graph: &dyn Graph) -> Vec<Self> {
        match self {
            Self::Start(id) => {
                graph.related(Relation::Children, id).map(Self::Start).chain([Self::End(id.clone())]).collect()
            }
            Self::End(id) => {
                let parent = graph.outline(id).and_then(|task| task.parent().cloned());
                graph.related(Relation::Dependents, id).map(Self::Start).chain(parent.map(Self::End)).collect()
            }
        }
    }
}

/// Edges run from a node to those that wait for it.
#[derive(Default)]
struct WaitGraph {
    nodes: DiGraph<Node, ()>,
    indices: HashMap<Node, NodeIndex>,
}

impl WaitGraph {
    /// All that waits for `tasks`. Walking this way round is what makes a new task cheap: nothing waits for it yet.
    fn downstream_of<'a>(graph: &dyn Graph, tasks: impl Iterator<Item = &'a TaskId>) -> Self {
        let mut this = Self::default();
        for id in tasks {
            this.index(Node::Start(id.clone()));
        }
        let mut visited = 0;
        while visited < this.nodes.node_count() {
            let node = NodeIndex::new(visited);
            for waiter in this.nodes[node].waiters(graph) {
                let waiter = this.index(waiter);
                this.nodes.add_edge(node, waiter, ());
            }
            visited += 1;
        }
        this
    }

    fn index(&mut self, node: Node) -> NodeIndex {
        *self.indices.entry(node).or_insert_with_key(|node| self.nodes.add_node(node.clone()))
    }

    /// For each node, a number that it shares with just those nodes that lie on a cycle with it.
    fn components(&self) -> Vec<usize> {
        let mut component = vec![0; self.nodes.node_count()];
        for (number, nodes) in kosaraju_scc(&self.nodes).into_iter().enumerate() {
            nodes.into_iter().for_each(|node| component[node.index()] = number);
        }
        component
    }

    /// The cycle that the edge from `awaited` to `waiter` closes, with each task waiting for the next.
    fn cycle(&self, awaited: NodeIndex, waiter: NodeIndex) -> Vec<String> {
        let (_, back) = astar(&self.nodes, waiter, |node| node == awaited, |_| 1, |_| 0).unwrap_or_default();
        let nodes = [waiter].into_iter().chain(back.into_iter().rev());
        let mut path = nodes.map(|node| self.nodes[node].id().to_string()).dedup().collect_vec();
        if path.len() == 1 {
            path.push(path[0].clone());
        }
        path
    }
}

/// The edges that a change adds, as (awaited, waiter).
fn new_edges(change: &Change) -> Vec<(Node, Node)> {
    let Some(task) = change.after.as_ref().map(|record| &record.task) else { return Vec::new() };
    let (start, end) = (Node::Start(task.id.clone()), Node::End(task.id.clone()));
    let mut edges = change.new_blockers().into_iter().map(|blocker| (Node::End(blocker), start.clone())).collect_vec();
    if let Some(parent) = change.new_parent() {
        edges.extend([(Node::Start(parent.clone()), start), (end, Node::End(parent.clone()))]);
    }
    edges
}

/// Refuses changes that close a cycle. One that adopted files brought along does not stop other edits.
pub fn check_acyclic(graph: &dyn Graph, changes: &[Change]) -> Result<()> {
    let edges = changes.iter().flat_map(new_edges).collect_vec();
    let waits = WaitGraph::downstream_of(graph, edges.iter().map(|(_, waiter)| waiter.id()));
    let component = waits.components();
    let closing = edges
        .iter()
        .filter_map(|(awaited, waiter)| Some((*waits.indices.get(awaited)?, *waits.indices.get(waiter)?)))
        .find(|(awaited, waiter)| component[awaited.index()] == component[waiter.index()]);
    closing.map_or(Ok(()), |(awaited, waiter)| Err(cycle_error(waits.cycle(awaited, waiter))))
}

/// One cycle from each knot that `tasks` are in, or that waits for them.
pub fn cycles<'a>(graph: &dyn Graph, tasks: impl Iterator<Item = &'a TaskId>) -> Vec<Vec<String>> {
    let mut waits = WaitGraph::downstream_of(graph, tasks);
    let component = waits.components();
    // Each search then stays within its knot.
    let inside =
        |edge: &&petgraph::graph::Edge<()>| component[edge.source().index()] == component[edge.target().index()];
    let edges = waits.nodes.raw_edges().iter().filter(inside).map(|edge| (edge.source(), edge.target())).collect_vec();
    waits.nodes.clear_edges();
    edges.iter().for_each(|&(awaited, waiter)| _ = waits.nodes.add_edge(awaited, waiter, ()));
    edges.iter().unique_by(|(awaited, _)| component[awaited.index()]).map(|&(a, b)| waits.cycle(a, b)).collect()
}

/// A path for a message, without the middle of a long one.
pub fn arrows(path: &[String]) -> String {
    const ENDS: usize = 10;
    match path.len().checked_sub(2 * ENDS) {
        Some(left_out @ 2..) => {
            format!("{} -> ({left_out} more) -> {}", path[..ENDS].join(" -> "), path[ENDS + left_out..].join(" -> "))
        }
        _ => path.join(" -> "),
    }
}

pub fn cycle_error(path: Vec<String>) -> Error {
    let shown = arrows(&path);
    Error::new(
        ErrorCode::Cycle,
        format!("That would make a cycle, where each task waits for the next: {shown}."),
        "Drop one of these edges. A parent waits for its children, and a child for its ancestors' blockers.",
    )
    .with(|details| details.path = Some(path))
}

/// `records`, each after all that it waits for and otherwise by rank. Tasks behind an adopted cycle come last.
pub fn topological(graph: &dyn Graph, records: Vec<Rc<Record>>) -> Vec<Rc<Record>> {
    let waits = WaitGraph::downstream_of(graph, records.iter().map(|record| &record.task.id));
    let mut unplaced: HashMap<NodeIndex, Rc<Record>> =
        records.into_iter().map(|record| (waits.indices[&Node::End(record.task.id.clone())], record)).collect();
    let mut unmet = vec![0_usize; waits.nodes.node_count()];
    waits.nodes.raw_edges().iter().for_each(|edge| unmet[edge.target().index()] += 1);

    // Nodes that are not listed have no rank and sort first, so they never hold up a listed one.
    let entry = |node, unplaced: &HashMap<_, Rc<Record>>| Reverse((unplaced.get(&node).map(|it| Rank::of(it)), node));
    let mut free: BinaryHeap<_> =
        waits.nodes.node_indices().filter(|node| unmet[node.index()] == 0).map(|node| entry(node, &unplaced)).collect();
    let mut sorted = Vec::new();
    while let Some(Reverse((_, node))) = free.pop() {
        sorted.extend(unplaced.remove(&node));
        for waiter in waits.nodes.neighbors(node) {
            unmet[waiter.index()] -= 1;
            if unmet[waiter.index()] == 0 {
                free.push(entry(waiter, &unplaced));
            }
        }
    }
    sorted.extend(unplaced.into_values().sorted_by_key(|record| Rank::of(record)));
    sorted
}
