//! Keeps an instance on the store's folder, and does the chores that fall due between calls.

use std::mem;
use std::time::{Duration, Instant};

use cap_std::fs::Dir;
use taskstore_rules::reply::Summary;
use taskstore_rules::{Caller, Error, ErrorCode, Reply, Request, Result, request};

use crate::folder::{self, Location};
use crate::instance::Instance;
use crate::place::Place;
use crate::sandbox::Grants;

/// Half of the 100 ms within which task files follow a change. The rest is for writing them.
const FLUSH_DELAY: Duration = Duration::from_millis(50);
/// How long a busy handle leaves others' task files to them.
const FULL_FLUSH_INTERVAL: Duration = Duration::from_secs(1);
/// How often to ask the rules whether a lease needs renewing. Well inside the shortest lease.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

/// What a connection does by itself.
pub struct Chores {
    pub renews_leases: bool,
    pub refreshes_files: bool,
}

/// The writes since the last full flush.
#[derive(Clone, Copy)]
struct Unflushed {
    first: Instant,
    latest: Instant,
    /// When their task files are refreshed next.
    due: Instant,
}

pub struct Connection {
    pub place: Place,
    grants: Grants,
    chores: Chores,
    /// Callers that have written since they were last seen to hold nothing.
    holders: Vec<Caller>,
    folder: Option<Dir>,
    instance: Option<Instance>,
    warnings: Vec<String>,
    unflushed: Option<Unflushed>,
    renewal_due: Option<Instant>,
    pub is_closed: bool,
}

impl Connection {
    pub fn open(place: Place, grants: Grants, chores: Chores) -> Result<Self> {
        Ok(Self {
            folder: place.location().map_or(Ok(None), Location::open)?,
            place,
            grants,
            chores,
            holders: Vec::new(),
            instance: None,
            warnings: Vec::new(),
            unflushed: None,
            renewal_due: None,
            is_closed: false,
        })
    }

    pub fn execute(&mut self, caller: &Caller, request: &Request) -> Result<Reply> {
        let reply = match self.send(caller, request) {
            // The component has found something to store. Until now, a refusal has left no folder behind.
            Err(error)
                if error.code == ErrorCode::ReadOnly && self.folder.is_none() && self.place.folder().is_some() =>
            {
                self.make_folder().and_then(|()| self.send(caller, request))
            }
            // The component knows only the name of a folder that it was given.
            Ok(Reply::Status(summary)) => Ok(Reply::Status(Summary { store: Some(self.place.name()), ..summary })),
            reply => reply,
        };
        if request.writes() && reply.as_ref().map_or_else(|error| error.code == ErrorCode::Unavailable, |_| true) {
            let now = Instant::now();
            self.unflushed.get_or_insert(Unflushed { first: now, latest: now, due: now + FLUSH_DELAY }).latest = now;
            let holds_nothing = matches!(&reply, Ok(Reply::KeepAlive(held)) if held.leases.is_empty());
            if !holds_nothing {
                self.keep_alive(caller);
            }
        }
        reply
    }

    fn keep_alive(&mut self, caller: &Caller) {
        let is_known =
            self.holders.iter().any(|holder| (&holder.agent, &holder.token) == (&caller.agent, &caller.token));
        if self.chores.renews_leases && !is_known {
            self.holders.push(caller.clone());
            self.renewal_due.get_or_insert(Instant::now() + RENEWAL_INTERVAL);
        }
    }

    fn send(&mut self, caller: &Caller, request: &Request) -> Result<Reply> {
        if let Some(location) = self.place.location().filter(|_| self.folder.as_ref().is_none_or(folder::is_removed)) {
            let reopened = location.open()?;
            if reopened.is_some() || self.folder.is_some() {
                (self.folder, self.instance) = (reopened, None);
            }
        }
        let caller = serde_json::to_string(caller).expect("a caller always serializes");
        let json = serde_json::to_string(request).expect("a request always serializes");
        let garbled = |cause| Error::unavailable(format_args!("The reply is garbled: {cause}"), request.writes());
        match self.call(request.writes(), |instance| instance.execute(&caller, &json))? {
            Ok(reply) => request.parse_reply(&reply).map_err(garbled),
            Err(error) => Err(serde_json::from_str(&error).unwrap_or_else(garbled)),
        }
    }

    /// After a trap the instance is dropped, and the next call gets a fresh one.
    fn call<T>(&mut self, writes: bool, call: impl FnOnce(&mut Instance) -> wasmtime::Result<T>) -> Result<T> {
        let mut instance = self.instance.take().map_or_else(|| self.instantiate(), Ok).map_err(|cause| {
            Error::unavailable(format_args!("The component cannot start: {}", cause.root_cause()), false)
        })?;
        let answer = call(&mut instance)
            .map_err(|trap| Error::unavailable(format_args!("The component stopped: {}", trap.root_cause()), writes))?;
        self.instance = Some(instance);
        Ok(answer)
    }

    fn instantiate(&self) -> wasmtime::Result<Instance> {
        #[cfg(feature = "postgres")]
        if let Place::Database(address) = &self.place {
            return Instance::on_database(address, &self.grants);
        }
        let folder = self.folder.as_ref().map(Dir::try_clone).transpose()?;
        Instance::new(folder.map(|dir| (dir, self.place.name())), &self.grants)
    }

    pub fn make_folder(&self) -> Result<()> {
        self.place.location().map_or(Ok(()), Location::make)
    }

    pub fn flush(&mut self) {
        if self.unflushed.take().is_some()
            && let Err(error) = self.call(false, Instance::flush)
        {
            self.warn(format!("Task files lag until the next write. {error}"));
        }
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        if self.instance.is_some() {
            let warnings = self.call(false, Instance::take_warnings).unwrap_or_default();
            self.warnings.extend(warnings);
        }
        mem::take(&mut self.warnings)
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn next_chore(&self) -> Option<Instant> {
        let turn_due = self.instance.as_ref().and_then(Instance::turn_due);
        let flush_due = self.unflushed.map(|it| it.due).filter(|_| self.chores.refreshes_files);
        [flush_due, self.renewal_due, turn_due].into_iter().flatten().min()
    }

    pub fn do_due_chores(&mut self) {
        self.instance.iter_mut().for_each(Instance::leave_turn);
        let now = Instant::now();
        if self.renewal_due.take_if(|due| *due <= now).is_some() {
            for caller in mem::take(&mut self.holders) {
                if let Err(error) = self.execute(&caller, &request::KeepAlive::new().into()) {
                    self.keep_alive(&caller);
                    self.warn(format!("Leases were not renewed. {error}"));
                }
            }
        }
        if let Some(writes) = self.unflushed.filter(|it| self.chores.refreshes_files && it.due <= now) {
            let is_busy = now < writes.latest + FLUSH_DELAY / 2 && now < writes.first + FULL_FLUSH_INTERVAL;
            if is_busy && self.call(false, Instance::flush_own).is_ok() {
                self.unflushed = Some(Unflushed { due: Instant::now() + FLUSH_DELAY, ..writes });
            } else {
                self.flush();
            }
        }
    }
}
