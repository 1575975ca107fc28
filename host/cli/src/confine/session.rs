//! The identity that a parent holds for one command.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use taskstore::reply::Claimed;
use taskstore::request::{Claim, Resume};
use taskstore::tools::Backend;
use taskstore::{Caller, Error, ErrorCode, Operation, Origin, Reply, Request, Result, State, Store, TaskId};

use super::lock;
use crate::discovery;

pub struct Session {
    store: Arc<Store>,
    caller: Caller,
    lease: u32,
    /// The number of each claim that the session has made and not settled. Locked for the whole of each request, so
    /// that a task which it has just settled itself is never taken for lost.
    claims: Mutex<HashMap<TaskId, Option<u64>>>,
    /// Tasks that it gave back to wait for other tasks or for a time, and not just to be rid of them.
    deferred: Mutex<HashSet<TaskId>>,
    completed: Mutex<HashSet<TaskId>>,
    is_open: Mutex<bool>,
}

impl Session {
    /// A session under the store's name and role, whose claims outlast a killed parent by at most `lease` seconds.
    pub fn new(store: &Arc<Store>, token: String, lease: u32) -> Arc<Self> {
        let caller = Caller { token: Some(token), origin: Some(discovery::origin()), ..store.caller().clone() };
        Arc::new(Self {
            store: store.clone(),
            caller,
            lease,
            claims: Mutex::default(),
            deferred: Mutex::default(),
            completed: Mutex::default(),
            is_open: Mutex::new(true),
        })
    }

    /// Runs a request from the command.
    pub fn serve(&self, request: Request, origin: Option<Origin>) -> Result<Reply> {
        let is_open = lock(&self.is_open);
        if !*is_open {
            return Err(Error::new(ErrorCode::Forbidden, "The command that this socket was for has ended.", "Stop."));
        }
        self.run(request, origin)
    }

    /// From now on, only the parent acts in this session.
    pub fn close(&self) {
        *lock(&self.is_open) = false;
    }

    fn run(&self, mut request: Request, origin: Option<Origin>) -> Result<Reply> {
        if let Request::Claim(claim) = &mut request {
            claim.wait = None;
        }
        if let Request::Claim(Claim { lease, .. }) | Request::Resume(Resume { lease }) = &mut request {
            *lease = Some(lease.map_or(self.lease, |asked| asked.min(self.lease)));
        }
        let caller = Caller { origin: origin.or(self.caller.origin.clone()), ..self.caller.clone() };
        let mut claims = lock(&self.claims);
        let reply = self.store.execute_as(&caller, &request)?;
        if let Reply::Release(it) | Reply::Retry(it) | Reply::Pause(it) = &reply
            && it.task.state != State::Ready
        {
            lock(&self.deferred).insert(it.task.id.clone());
        }
        match &reply {
            Reply::Claim(it) => claims.insert(it.task.id.clone(), it.task.claim),
            Reply::Release(it) | Reply::Fail(it) | Reply::Pause(it) => claims.remove(&it.task.id),
            Reply::Complete(it) => {
                lock(&self.completed).insert(it.task.id.clone());
                claims.remove(&it.task.id)
            }
            Reply::Cancel(it) => claims.remove(&it.task.id),
            _ => None,
        };
        Ok(reply)
    }

    /// Whether the session has claimed the task and not settled it since.
    pub fn is_unsettled(&self, id: &TaskId) -> bool {
        lock(&self.claims).contains_key(id)
    }

    /// Whether the session let go of the task in a way after which it is right to start it again.
    pub fn has_handed_on(&self, id: &TaskId) -> bool {
        lock(&self.deferred).contains(id) || lock(&self.completed).contains(id)
    }

    /// Whether a held task has subtasks that are unfinished, or that others have completed since it was `claimed`.
    /// Its holder has then not seen all of their work, and the task is to come back after them.
    pub fn defer_if_split(&self, claimed: &Claimed) -> Result<bool> {
        let id = &claimed.task.id;
        // A holder's repeat of its claim changes nothing, and has the hand-over as it is now.
        let alone = Caller { shared: false, ..self.caller.clone() };
        let Claimed { task, handover } = Claim::unwrap_reply(self.store.execute_as(&alone, &Claim::from(id).into())?);
        let mut seen = lock(&self.completed).clone();
        seen.extend(claimed.handover.children.iter().map(|child| child.id.clone()));
        let is_split = !task.waiting_on.is_empty() || handover.children.iter().any(|child| !seen.contains(&child.id));
        lock(&self.deferred).extend(is_split.then(|| id.clone()));
        Ok(is_split)
    }

    /// Whether someone else has ended the session's claim. One that has merely lapsed, as when the machine slept, is
    /// taken up again.
    pub fn has_lost(&self, id: &TaskId) -> Result<bool> {
        let mut claims = lock(&self.claims);
        let Some(claim) = claims.get_mut(id) else { return Ok(false) };
        let is_ours = self.store.show(id).and_then(|task| match task.state {
            State::Reclaimable if task.claim == *claim => {
                let again = Claim::from(id).lease(self.lease).if_version(task.version);
                *claim = Claim::unwrap_reply(self.store.execute_as(&self.caller, &again.into())?).task.claim;
                Ok(true)
            }
            state => Ok(state == State::Running && task.claim == *claim),
        });
        match is_ours {
            Err(error) if error.code.is_store_fault() => Err(error),
            is_ours => Ok(is_ours != Ok(true)),
        }
    }
}

/// The parent's own requests.
impl Backend for &Session {
    fn caller(&self) -> &Caller {
        &self.caller
    }

    fn execute(&mut self, request: &Request) -> Result<Reply> {
        self.run(request.clone(), None)
    }
}
