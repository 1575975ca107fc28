//! The component's transactions, on a connection that is made anew whenever it is lost.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use taskstore_rules::Error;
use wasmtime::component::{HasSelf, Linker};

use self::taskstore::store::log::{self as wit, Commit, Event, Fault, Found, Head, Link, Purpose, Row};
use super::session::{Parameters, Session};
use super::{Address, Failure, sql};
use crate::sandbox::{Clock, Sandbox};

wasmtime::component::bindgen!({
    path: "wit",
    inline: "package taskstore:postgres; world logged { import taskstore:store/log@0.1.0; }",
    world: "taskstore:postgres/logged",
});

/// How long a server that was reached before may stay away.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn give_log(
    address: &Arc<Address>,
    clock: Option<Clock>,
    store: &mut wasmtime::Store<Sandbox>,
    linker: &mut Linker<Sandbox>,
) -> wasmtime::Result<()> {
    let (session, has_connected, has_schema, transaction) = Default::default();
    store.data_mut().log =
        Some(Log { address: address.clone(), clock, session, has_connected, has_schema, transaction });
    wit::add_to_linker::<_, HasSelf<Log>>(linker, |sandbox| sandbox.log.as_mut().expect("it was given just now"))
}

pub struct Log {
    address: Arc<Address>,
    clock: Option<Clock>,
    session: Option<Session>,
    has_connected: bool,
    has_schema: bool,
    transaction: Option<Transaction>,
}

#[derive(Clone, Copy)]
struct Transaction {
    store: i32,
    sequence: i64,
    writes: bool,
}

impl Log {
    /// Ends the connection with any failure, and so any transaction.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Failure>) -> Result<T, Failure> {
        work(self).inspect_err(|_| (self.session, self.transaction, self.has_schema) = (None, None, false))
    }

    fn fault(&self, failure: Failure) -> Fault {
        match failure {
            Failure::Lost(cause) => Fault::Lost(format!("The connection to {} was lost: {cause}", self.address.name)),
            Failure::Refused(error) => {
                Fault::Failed(serde_json::to_string(&error).expect("an error always serializes"))
            }
        }
    }

    fn session(&self) -> Result<&Session, Failure> {
        self.session.as_ref().ok_or_else(|| Failure::Lost("it is closed".to_owned()))
    }

    /// `parameters` follow the store's number.
    fn query(&mut self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<tokio_postgres::Row>, Fault> {
        let store = self.transaction.map(|it| it.store);
        let rows = self.attempt(|log| log.session()?.query(sql, &[&[&store as _], parameters].concat()));
        rows.map_err(|failure| self.fault(failure))
    }

    /// Does `work` until it has not lost its connection, or the server has been away for too long.
    fn persist<T>(&mut self, work: impl Fn(&mut Self) -> Result<T, Failure>) -> Result<T, Error> {
        let (mut lost_at, mut pause) = (None, Duration::ZERO);
        loop {
            match self.attempt(&work) {
                Ok(outcome) => return Ok(outcome),
                Err(Failure::Refused(error)) => return Err(error),
                Err(Failure::Lost(_))
                    if self.has_connected && lost_at.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {}
                Err(Failure::Lost(cause)) => {
                    return Err(Error::unavailable(format_args!("Cannot reach {}: {cause}", self.address.name), false));
                }
            }
            thread::sleep(pause);
            pause = (2 * pause).clamp(Duration::from_millis(10), Duration::from_millis(500));
        }
    }

    /// Makes the schema only for a write. Whoever comes second waits, and then finds it there.
    fn connect(&mut self, writes: bool) -> Result<(), Failure> {
        if self.session.is_none() {
            let session = Session::open(&self.address)?;
            self.has_connected = true;
            session.run(sql::SET_UP)?;
            self.session = Some(session);
        }
        if self.has_schema {
            return Ok(());
        }
        let session = self.session()?;
        let look =
            || session.query(sql::HAS_SCHEMA, &[]).map(|rows| (rows[0].get::<_, bool>(0), rows[0].get::<_, bool>(1)));
        if !look()?.1 {
            if !writes {
                return Ok(());
            }
            session.run(sql::LOCK_SCHEMA)?;
            match look()? {
                (false, _) => session.run(&format!("CREATE SCHEMA taskstore; {} COMMIT", sql::SCHEMA))?,
                (true, false) => session.run(&format!("{} COMMIT", sql::SCHEMA))?,
                (true, true) => session.run("COMMIT")?,
            }
        }
        let version = session.query(sql::VERSION, &[])?.first().map_or(0, |row| row.get::<_, i32>(0).unsigned_abs());
        if version > sql::SCHEMA_VERSION {
            return Err(Error::too_new("The database's schema", version.into(), sql::SCHEMA_VERSION).into());
        }
        self.has_schema = true;
        Ok(())
    }

    fn start(&mut self, purpose: Purpose) -> Result<Head, Failure> {
        let (writes, begin, head) = match purpose {
            Purpose::Read => (false, sql::BEGIN_READ, sql::HEAD),
            Purpose::Write => (true, sql::BEGIN_WRITE, sql::TAKE_TURN),
            Purpose::WriteMany => (true, sql::BEGIN_WRITE_MANY, sql::TAKE_TURN),
        };
        self.connect(writes)?;
        let (session, name) = (self.session()?, &self.address.store);
        let mut rows = if self.has_schema { session.query_between(begin, head, &[name], "")? } else { Vec::new() };
        if rows.is_empty() && writes {
            session.query(sql::ADD_STORE, &[name])?;
            rows = session.query(head, &[name])?;
        }
        let head = rows.first().map(|row| (row.get(0), row.get(1), row.get(2), row.get(3)));
        let (store, sequence, summary, now) = head.unwrap_or((0, 0, None, SystemTime::UNIX_EPOCH));
        self.transaction = self.has_schema.then_some(Transaction { store, sequence, writes });
        let now =
            self.clock.as_ref().map_or(now, |now| now()).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Ok(Head { sequence: sequence as u64, summary, now: now.as_millis() as u64 })
    }

    fn send(&self, Transaction { store, sequence, .. }: Transaction, commit: &Commit) -> Result<(), Failure> {
        macro_rules! column {
            ($items:ident, |$it:ident| $value:expr) => {
                &commit.$items.iter().map(|$it| $value).collect::<Vec<_>>()
            };
        }
        let (session, sequence) = (self.session()?, sequence + 1);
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
                &commit.summary,
                &slot(sequence),
                &(commit.nonce as i64),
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
            "COMMIT",
        );
        appended.map(drop)
    }

    /// Whether the commit after `sequence` has `nonce`, if that is still known. Taking a turn waits out the lost one.
    fn has_committed(&mut self, sequence: i64, nonce: u64) -> Result<Option<bool>, Failure> {
        self.start(Purpose::Write)?;
        let store = self.transaction.take().map(|it| it.store);
        let rows = self.session()?.query_between("", sql::NONCE, &[&store, &slot(sequence + 1)], "ROLLBACK")?;
        let (latest, its_nonce): (i64, i64) = rows.first().map_or((0, 0), |row| (row.get(0), row.get(1)));
        Ok((latest <= sequence + 1).then_some((latest, its_nonce) == (sequence + 1, nonce as i64)))
    }
}

fn slot(sequence: i64) -> i32 {
    (sequence % sql::NONCES) as i32
}

/// No number that the component has stored is larger.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn found(rows: Vec<tokio_postgres::Row>) -> Found {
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

impl wit::Host for Log {
    fn begin(&mut self, purpose: Purpose) -> Result<Head, Fault> {
        self.end();
        self.persist(|log| log.start(purpose)).map_err(|error| self.fault(error.into()))
    }

    fn tasks(&mut self, ids: Vec<String>, links: u32) -> Result<Found, Fault> {
        self.query(sql::TASKS, &[&i64::from(links), &ids]).map(found)
    }

    fn shelf(&mut self, shelf: String, priority: u8, start: u64, limit: u32, links: u32) -> Result<Found, Fault> {
        self.query(sql::SHELF, &[&i64::from(links), &shelf, &i32::from(priority), &signed(start), &i64::from(limit)])
            .map(found)
    }

    fn links(&mut self, target: String, relation: u8, start: u64, limit: u32) -> Result<Vec<Link>, Fault> {
        let rows = self.query(sql::LINKS, &[&target, &i32::from(relation), &signed(start), &i64::from(limit)])?;
        let link = |row: &tokio_postgres::Row| Link {
            target: target.clone(),
            relation,
            place: row.get::<_, i64>(0) as u64,
            member: row.get(1),
        };
        Ok(rows.iter().map(link).collect())
    }

    fn was_deleted(&mut self, digest: Vec<u8>) -> Result<bool, Fault> {
        Ok(!self.query(sql::WAS_DELETED, &[&digest])?.is_empty())
    }

    fn events(&mut self, task: Option<String>, sequence: u64, part: u32, limit: u32) -> Result<Vec<Event>, Fault> {
        let sql = if task.is_some() { sql::EVENTS_OF_TASK } else { sql::ALL_EVENTS };
        let rows = self.query(sql, &[&signed(sequence), &(part as i32), &i64::from(limit), &task])?;
        let event = |row: &tokio_postgres::Row| Event {
            sequence: row.get::<_, i64>(0) as u64,
            part: row.get::<_, i32>(1) as u32,
            at: row.get::<_, i64>(2) as u64,
            agent: row.get(3),
            operation: row.get(4),
            task: row.get(5),
            deletes: row.get(6),
            entry: row.get(7),
        };
        Ok(rows.iter().map(event).collect())
    }

    fn append(&mut self, commit: Commit) -> Result<(), Fault> {
        let transaction = self.transaction.take().ok_or_else(|| Fault::Lost("No transaction is open".to_owned()))?;
        let failure = match self.attempt(|log| log.send(transaction, &commit)) {
            Ok(()) => return Ok(()),
            Err(Failure::Lost(cause)) => {
                match self.persist(|log| log.has_committed(transaction.sequence, commit.nonce)) {
                    Ok(Some(true)) => return Ok(()),
                    Ok(Some(false)) => Failure::Lost(cause),
                    _ => Error::unavailable(
                        format_args!("The connection to {} was lost: {cause}", self.address.name),
                        true,
                    )
                    .into(),
                }
            }
            Err(refused) => refused,
        };
        Err(self.fault(failure))
    }

    fn erase(&mut self, cutoff: u64, tasks: Vec<String>) -> Result<u64, Fault> {
        let sql = if self.transaction.is_some_and(|it| it.writes) { sql::ERASE_OLD } else { sql::COUNT_OLD };
        let count: i64 = self.query(sql, &[&signed(cutoff), &tasks])?[0].get(0);
        self.transaction = None;
        self.attempt(|log| log.session()?.run("COMMIT")).map(|()| count as u64).map_err(|failure| self.fault(failure))
    }

    fn end(&mut self) {
        if self.transaction.take().is_some() {
            self.attempt(|log| log.session()?.run("ROLLBACK")).ok();
        }
    }
}
