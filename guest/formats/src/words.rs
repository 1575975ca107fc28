//! What other tools' words mean.

use taskstore_rules::Status;

pub enum Meaning {
    Is(Status),
    /// By its blockers if it has unmet ones, and otherwise by something that the source does not record.
    Blocked,
    Deleted,
    Unknown,
}

fn normal(word: &str) -> String {
    word.trim().trim_end_matches('.').to_lowercase().replace(['-', '_', ' '], "")
}

pub fn status(word: &str) -> Meaning {
    Meaning::Is(match normal(word).as_str() {
        "" | "pending" | "open" | "todo" | "new" | "ready" | "backlog" | "notstarted" | "queued" => Status::Pending,
        "inprogress" | "hooked" | "claimed" | "running" | "doing" | "active" | "started" | "wip" => Status::InProgress,
        "inreview" | "review" => Status::InReview,
        "paused" | "deferred" | "onhold" | "pinned" => Status::Paused,
        "completed" | "complete" | "done" | "closed" | "finished" | "resolved" => Status::Completed,
        "failed" | "error" => Status::Failed,
        "cancelled" | "canceled" | "wontfix" | "abandoned" | "skipped" => Status::Cancelled,
        "blocked" | "waiting" => return Meaning::Blocked,
        "tombstone" | "deleted" => return Meaning::Deleted,
        _ => return Meaning::Unknown,
    })
}

pub fn priority(word: &str) -> Option<u8> {
    match normal(word).as_str() {
        _ if word.starts_with('-') => None,
        "0" | "0.0" | "p0" | "critical" | "urgent" | "highest" => Some(0),
        "1" | "1.0" | "p1" | "high" => Some(1),
        "2" | "2.0" | "p2" | "medium" | "normal" => Some(2),
        "3" | "3.0" | "p3" | "low" => Some(3),
        "4" | "4.0" | "p4" | "lowest" => Some(4),
        _ => None,
    }
}

/// Whether a beads issue of this type is one of its own records.
pub fn is_bookkeeping(issue_type: &str) -> bool {
    let types = ["mergerequest", "gate", "molecule", "message", "agent", "role", "rig", "event"];
    types.contains(&normal(issue_type).as_str())
}

pub enum Edge {
    Blocker,
    Parent,
    Other,
}

pub fn edge(kind: &str) -> Edge {
    match normal(kind).as_str() {
        "" | "blocks" | "blockedby" | "dependson" | "conditionalblocks" | "waitsfor" => Edge::Blocker,
        "parentchild" | "parent" => Edge::Parent,
        _ => Edge::Other,
    }
}
