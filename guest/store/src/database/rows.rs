//! Tasks as a host's rows, and back.

use std::rc::Rc;

use taskstore_rules::view::{Relation, Shelf};
use taskstore_rules::{Error, ErrorCode, Record, StoredTask, TaskId};

use super::host::{self, Fault};
use crate::commit::Entry;
use crate::table::{Delta, List, Row, Stored};

pub fn garbled(what: &str) -> Fault {
    let error = Error::new(
        ErrorCode::Corrupt,
        format!("{what} in the database is not as taskstore wrote it."),
        "Restore a backup.",
    );
    Fault::Failed(json(&error))
}

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("a task always serializes")
}

pub fn parse(row: Option<host::Row>, links: Option<Vec<host::Link>>) -> Option<Stored> {
    let link = |it: host::Link| Some((Relation::from_repr(it.relation)?, it.place, TaskId::new(&it.member).ok()?));
    let is_complete = links.as_ref().is_some_and(|links| links.len() <= Stored::MOST_LINKS);
    let mut links = links.into_iter().flatten().map(link).collect::<Option<Vec<_>>>()?;
    links.sort_unstable();
    let row = match row {
        None => None,
        Some(row) => {
            let shelf = serde_json::from_value(row.shelf.into()).ok()?;
            let mut parsed = Row::of(serde_json::from_str(&row.custody).ok()?, shelf)?;
            Rc::get_mut(&mut parsed.record)?.task = serde_json::from_str(&row.task).ok()?;
            Some(parsed)
        }
    };
    Some(Stored { row, links: is_complete.then_some(links) })
}

pub fn shelf_name(shelf: Shelf) -> String {
    json(&shelf).trim_matches('"').to_owned()
}

/// The part of a commit that brings the tables up to date. A shelf is no list of its own there, but three columns.
pub fn changes(delta: &Delta) -> host::Commit {
    let mut commit =
        host::Commit { deleted: delta.deleted.iter().map(|id| id.0.to_vec()).collect(), ..Default::default() };
    for (id, row) in &delta.rows {
        let Some(Row { record, sequence, shelf: Some(shelf) }) = row else {
            commit.removed_rows.push(id.to_string());
            continue;
        };
        let bare = Record { task: StoredTask::blank(id.clone()), custody: record.custody.clone(), order: record.order };
        commit.rows.push(host::Row {
            id: id.to_string(),
            task: json(&record.task),
            custody: json(&Entry::whole(&bare, *sequence)),
            shelf: shelf_name(*shelf),
            priority: record.task.priority,
            place: record.order,
        });
    }
    for (list, changes) in &delta.links {
        let List::Related(target, relation) = list else { continue };
        for (place, member) in changes {
            let links = if member.is_some() { &mut commit.links } else { &mut commit.removed_links };
            let member = member.as_deref().unwrap_or_default().to_owned();
            links.push(host::Link { target: target.to_string(), relation: *relation as u8, place: *place, member });
        }
    }
    commit
}
