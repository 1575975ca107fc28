//! One attempt at one task: from its claim to how it is left.

use std::path::PathBuf;
use std::sync::Arc;

use taskstore::reply::Claimed;
use taskstore::request::{Claim, Complete, Fail, Retry};
use taskstore::tools::Backend;
use taskstore::{Error, ErrorCode, Origin, Reply, Request, Result, Status, TaskId};

use super::process::{Output, Process, Stopper};
use super::verify::Verifier;
use super::{Runner, handover};
use crate::confine::{Session, Socket};
use crate::identity::release_all;

const LONGEST_BACK_OFF_SECONDS: u32 = 300;

pub struct Job {
    pub runner: Arc<Runner>,
    pub id: TaskId,
    pub claimed: Claimed,
    pub session: Arc<Session>,
    pub stopper: Stopper,
    pub log: PathBuf,
    verifier: Verifier,
}

impl Job {
    /// `None` if the task can no longer be claimed. Each job has a token of its own, so no worker holds another's task.
    pub fn claim(runner: &Arc<Runner>, id: &TaskId) -> Result<Option<Arc<Self>>> {
        runner.make_logs()?;
        let session = Session::new(&runner.store, taskstore::new_token()?, runner.settings.lease);
        let Some(claimed) = unless_refused((&*session).ask(Claim::from(id)))? else { return Ok(None) };
        let log = runner.logs.join(format!("{id}.{}.log", claimed.task.claim.unwrap_or_default()));
        let (stopper, verifier) = Default::default();
        Ok(Some(Arc::new(Self { runner: runner.clone(), id: id.clone(), claimed, session, stopper, log, verifier })))
    }

    /// Runs the worker and settles what it left. `retried` is how often this run has tried the task again so far.
    /// Returns whether it will do so once more.
    pub fn work(self: &Arc<Self>, retried: u32) -> Result<bool> {
        let settled = self.run_worker().and_then(|output| self.settle(output));
        // Also ends a verification that the worker asked for and did not wait for.
        self.stopper.stop();
        release_all(&mut &*self.session)?;
        settled?;

        let task = unless_refused(self.runner.store.show(&self.id))?;
        if task.is_some_and(|task| task.status == Status::Failed) && retried < self.runner.settings.retries {
            let delay = 2_u32.saturating_pow(retried).min(LONGEST_BACK_OFF_SECONDS);
            return Ok(unless_refused((&*self.session).ask(Retry::new(&self.id).delay(delay)))?.is_some());
        }
        Ok(false)
    }

    fn run_worker(self: &Arc<Self>) -> Result<Output> {
        let job = self.clone();
        let socket = Socket::serve(&self.runner.store, move |request, origin| job.serve(request, origin))?;
        let input = handover::write(&self.runner.store, &self.claimed)?;
        let command = &self.runner.settings.confined.command;
        let output = Process { command, task: &self.id, input, socket: &socket, log: &self.log }
            .run(&self.runner, &self.stopper);
        self.session.close();
        output
    }

    /// A worker's own completion is verified too, of whichever task. If that fails it keeps the task, and can mend it.
    fn serve(&self, request: Request, origin: Option<Origin>) -> Result<Reply> {
        let Request::Complete(complete) = request else { return self.session.serve(request, origin) };
        match self.verifier.check(self, complete)? {
            Ok(verified) => self.session.serve(verified.into(), origin),
            Err(report) => Err(Error::new(
                ErrorCode::Forbidden,
                format!("The task cannot be completed until its verification passes. {report}"),
                "You still hold it. Mend what the check found and complete it again, or fail it.",
            )),
        }
    }

    /// A refusal here means that the task is no longer ours, or that it has gained subtasks and is to be released.
    fn settle(&self, output: Output) -> Result<()> {
        let is_ours = || Ok::<_, Error>(!self.stopper.is_stopped() && !self.session.has_lost(&self.id)?);
        if !self.session.is_unsettled(&self.id) || !is_ours()? {
            return Ok(());
        }
        let verdict = if !output.is_success() {
            Err(format!("{}\n{}", output.ending(), output.tail).trim_end().to_owned())
        } else if unless_refused(self.session.defer_if_split(&self.claimed))? == Some(false) {
            self.verifier.check(self, Complete::new(&self.id).result(output.tail))?
        } else {
            return Ok(());
        };
        let request: Request = verdict.map_or_else(|error| Fail::new(&self.id, error).into(), Into::into);
        if is_ours()? {
            unless_refused((&*self.session).execute(&request))?;
        }
        Ok(())
    }
}

/// Others work on the same store, so being beaten to a task is part of the game. Any other error is one.
pub fn unless_refused<T>(outcome: Result<T>) -> Result<Option<T>> {
    let is_ours = |code: ErrorCode| matches!(code, ErrorCode::InvalidArgument | ErrorCode::LimitExceeded);
    match outcome {
        Err(error) if error.code.is_store_fault() || is_ours(error.code) => Err(error),
        outcome => Ok(outcome.ok()),
    }
}
