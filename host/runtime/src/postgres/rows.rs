//! A commit as the parameters of statements, and their rows as what was found.

use super::log::taskstore::store::log::{Commit, Found, Link, Row};
use super::session::Session;
use super::{Failure, sql};

/// Stores commit `sequence` of the store with this `name` and number, and then runs `end`.
pub fn append(
    session: &Session,
    name: &str,
    store: i32,
    sequence: i64,
    commit: &Commit,
    end: &str,
) -> Result<(), Failure> {
    macro_rules! column {
        ($items:ident, |$it:ident| $value:expr) => {
            &commit.$items.iter().map(|$it| $value).collect::<Vec<_>>()
        };
    }
    if sequence > sql::KEPT_COMMITS && sequence % sql::TRIM_INTERVAL == 0 {
        session.query(sql::TRIM, &[&store, &(sequence - sql::KEPT_COMMITS)])?;
    }
    if commit.links.len() + commit.removed_links.len() + commit.removed_rows.len() + commit.deleted.len() > 0 {
        session.query(
            sql::RELINK,
            &[
                &store,
                column!(links, |it| &it.target),
                column!(links, |it| i32::from(it.relation)),
                column!(links, |it| it.place as i64),
                column!(links, |it| &it.member),
                column!(removed_links, |it| &it.target),
                column!(removed_links, |it| i32::from(it.relation)),
                column!(removed_links, |it| it.place as i64),
                &commit.removed_rows,
                &commit.deleted,
            ],
        )?;
    }
    let appended = session.query_between(
        "",
        sql::APPEND,
        &[
            &store,
            &sequence,
            &(commit.nonce as i64),
            &commit.summary,
            &name,
            column!(events, |it| it.part as i32),
            column!(events, |it| it.at as i64),
            column!(events, |it| &it.agent),
            column!(events, |it| &it.operation),
            column!(events, |it| &it.task),
            column!(events, |it| it.deletes),
            column!(events, |it| &it.entry),
            column!(rows, |it| &it.id),
            column!(rows, |it| &it.task),
            column!(rows, |it| &it.custody),
            column!(rows, |it| &it.shelf),
            column!(rows, |it| i32::from(it.priority)),
            column!(rows, |it| it.place as i64),
        ],
        end,
    );
    appended.map(drop)
}

pub fn found(rows: Vec<tokio_postgres::Row>) -> Found {
    let mut found = Found { rows: Vec::new(), links: Vec::new() };
    for row in rows {
        let id: String = row.get(0);
        if let (Some(relations), Some(places), Some(members)) =
            (row.get::<_, Option<Vec<i32>>>(6), row.get::<_, Option<Vec<i64>>>(7), row.get::<_, Option<Vec<String>>>(8))
        {
            found.links.extend(relations.into_iter().zip(places).zip(members).map(|((relation, place), member)| {
                Link { target: id.clone(), relation: relation as u8, place: place as u64, member }
            }));
        }
        found.rows.extend(row.get::<_, Option<String>>(1).map(|task| {
            let (priority, place) = (row.get::<_, i32>(4) as u8, row.get::<_, i64>(5) as u64);
            Row { id, task, custody: row.get(2), shelf: row.get(3), priority, place }
        }));
    }
    found
}
