//! The component's transactions, on a connection that is made anew whenever it is lost.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use taskstore_rules::Error;
use wasmtime::component::{HasSelf, Linker};

use self::taskstore::store::log::{self as wit, Commit, Event, Fault, Found, Head, Link, Purpose};
use super::session::{Parameters, Session};
use super::turn::Pace;
use super::{Address, Failure, rows, sql};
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
    let (session, has_connected, has_schema, transaction, kept_turn, pace) = Default::default();
    store.data_mut().log =
        Some(Log { address: address.clone(), clock, session, has_connected, has_schema, transaction, kept_turn, pace });
    wit::add_to_linker::<_, HasSelf<Log>>(linker, |sandbox| sandbox.log.as_mut().expect("it was given just now"))
}

pub struct Log {
    address: Arc<Address>,
    clock: Option<Clock>,
    session: Option<Session>,
    has_connected: bool,
    has_schema: bool,
    transaction: Option<Transaction>,
    /// The transaction that is open for the next change.
    kept_turn: Option<Transaction>,
    pace: Pace,
}

struct Transaction {
    store: i32,
    purpose: Purpose,
    sequence: i64,
    nonce: i64,
    summary: Option<String>,
    /// The server's time when the turn came, and ours when we heard of it.
    start: (SystemTime, Instant),
}

impl Log {
    /// When to look whether the client is idling, if it keeps a turn.
    pub fn next_look(&self) -> Option<Instant> {
        self.kept_turn.as_ref().map(|turn| Pace::next_look(turn.start.1))
    }

    pub fn is_idling_in_turn(&self) -> bool {
        self.kept_turn.is_some() && self.pace.has_paused()
    }

    pub fn leave_turn(&mut self) {
        if self.kept_turn.take().is_some() {
            self.attempt(|log| log.session()?.run(sql::ROLLBACK)).ok();
        }
    }

    /// Ends the connection with any failure, and so any transaction.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Failure>) -> Result<T, Failure> {
        work(self).inspect_err(|_| (self.session, self.transaction, self.has_schema) = (None, None, false))
    }

    /// The server's `time`, unless a clock was supplied.
    fn millis(&self, time: SystemTime) -> u64 {
        let time = self.clock.as_ref().map_or(time, |now| now());
        time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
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
        let store = self.transaction.as_ref().map(|it| it.store);
        let rows = self.attempt(|log| log.session()?.query(sql, &[&[&store as _], parameters].concat()));
        rows.map_err(|failure| self.fault(failure))
    }

    /// Ends any transaction with `sql`.
    fn finish(&mut self, sql: &str) -> Result<(), Fault> {
        let ended = self.transaction.take().map_or(Ok(()), |_| self.attempt(|log| log.session()?.run(sql)));
        ended.map_err(|failure| self.fault(failure))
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

    /// With no schema, a read needs no transaction.
    fn start(&mut self, purpose: Purpose) -> Result<Option<Transaction>, Failure> {
        let name = &self.address.store;
        let begin = match purpose {
            Purpose::Read => sql::BEGIN_READ.to_owned(),
            Purpose::Write => sql::take_turn(sql::BEGIN_WRITE, name),
            Purpose::WriteMany => sql::take_turn(sql::BEGIN_WRITE_MANY, name),
        };
        self.connect(purpose != Purpose::Read)?;
        if !self.has_schema {
            return Ok(None);
        }
        let (session, name) = (self.session()?, &self.address.store);
        let mut rows = session.query_between(&begin, sql::HEAD, &[name], "")?;
        if rows.is_empty() && purpose != Purpose::Read {
            session.query(sql::ADD_STORE, &[name])?;
            rows = session.query(sql::HEAD, &[name])?;
        }
        let head = rows.first().map(|row| (row.get(0), row.get(1), row.get(2), row.get(3), row.get(4)));
        let (store, sequence, nonce, summary, now) = head.unwrap_or((0, 0, 0, None, SystemTime::UNIX_EPOCH));
        Ok(Some(Transaction { store, purpose, sequence, nonce, summary, start: (now, Instant::now()) }))
    }

    /// Whether commit `sequence` has `nonce`, if that is still known. Taking a turn waits out the lost one.
    fn has_committed(&mut self, sequence: i64, nonce: i64) -> Result<Option<bool>, Failure> {
        let (store, last) = self.start(Purpose::Write)?.map_or((0, 0), |turn| (turn.store, turn.sequence));
        let rows = self.session()?.query_between("", sql::NONCE, &[&store, &sequence], sql::ROLLBACK)?;
        Ok(if last < sequence { Some(false) } else { rows.first().map(|row| row.get::<_, i64>(0) == nonce) })
    }
}

/// No number that the component has stored is larger.
fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl wit::Host for Log {
    fn begin(&mut self, purpose: Purpose) -> Result<Head, Fault> {
        self.end().ok();
        self.pace.note_start();
        self.transaction =
            self.kept_turn.take_if(|turn| purpose == Purpose::Write && self.pace.keeps_turn(turn.start.1));
        if self.transaction.is_none() {
            self.leave_turn();
            self.transaction = self.persist(|log| log.start(purpose)).map_err(|error| self.fault(error.into()))?;
        }
        let Some(Transaction { sequence, nonce, summary, start, .. }) = &self.transaction else {
            return Ok(Head { sequence: 0, nonce: 0, summary: None, now: self.millis(SystemTime::UNIX_EPOCH) });
        };
        let now = self.millis(start.0 + start.1.elapsed());
        Ok(Head { sequence: *sequence as u64, nonce: *nonce as u64, summary: summary.clone(), now })
    }

    fn tasks(&mut self, ids: Vec<String>, links: u32) -> Result<Found, Fault> {
        self.query(sql::TASKS, &[&i64::from(links), &ids]).map(rows::found)
    }

    fn shelf(&mut self, shelf: String, priority: u8, start: u64, limit: u32, links: u32) -> Result<Found, Fault> {
        self.query(sql::SHELF, &[&i64::from(links), &shelf, &i32::from(priority), &signed(start), &i64::from(limit)])
            .map(rows::found)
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
        let turn = self.transaction.take().ok_or_else(|| Fault::Lost("No transaction is open".to_owned()))?;
        let (sequence, nonce) = (turn.sequence + 1, commit.nonce as i64);
        let keeps_turn = turn.purpose == Purpose::Write && self.pace.keeps_turn(turn.start.1);
        let end = if keeps_turn { sql::COMMIT_AND_GO_ON } else { sql::COMMIT };
        let sent =
            self.attempt(|log| rows::append(log.session()?, &log.address.store, turn.store, sequence, &commit, end));
        let Err(failure) = sent else {
            self.kept_turn =
                keeps_turn.then_some(Transaction { sequence, nonce, summary: Some(commit.summary), ..turn });
            self.pace.note_commit();
            return Ok(());
        };
        // Also after a refusal, which may have met the statement after the commit.
        Err(match (self.persist(|log| log.has_committed(sequence, nonce)), failure) {
            (Ok(Some(true)), _) => return Ok(()),
            (Ok(None) | Err(_), Failure::Lost(cause)) => {
                let cause = format_args!("The connection to {} was lost: {cause}", self.address.name);
                self.fault(Error::unavailable(cause, true).into())
            }
            (_, failure) => self.fault(failure),
        })
    }

    fn erase(&mut self, cutoff: u64, tasks: Vec<String>) -> Result<u64, Fault> {
        let writes = self.transaction.as_ref().is_some_and(|it| it.purpose != Purpose::Read);
        let count: i64 =
            self.query(if writes { sql::ERASE_OLD } else { sql::COUNT_OLD }, &[&signed(cutoff), &tasks])?[0].get(0);
        self.finish(sql::COMMIT).map(|()| count as u64)
    }

    fn end(&mut self) -> Result<(), Fault> {
        self.finish(sql::ROLLBACK)
    }
}
