//! The check before a completion, whether the runner or the worker asks for that.

use std::sync::Mutex;

use taskstore::request::Complete;
use taskstore::{Error, ErrorCode, Request, Result};

use super::job::Job;
use super::process::Process;
use crate::confine::{Socket, lock};

#[derive(Default)]
pub struct Verifier {
    /// The last completion that passed, as it was asked for and as it was sent on, so that a repeat stays a repeat.
    passed: Mutex<Option<(Complete, Complete)>>,
}

impl Verifier {
    /// `request` with the check's evidence added, or else the report of its failure.
    pub fn check(&self, job: &Job, request: Complete) -> Result<Result<Complete, String>> {
        let runner = &job.runner;
        let Some(check) = &runner.settings.verify else { return Ok(Ok(request)) };
        let mut passed = lock(&self.passed);
        let task = runner.store.show(&request.id)?;
        if let Some((asked, sent)) = &*passed
            && *asked == request
            && task.completed_by.is_some()
        {
            return Ok(Ok(sent.clone()));
        }
        if !request.force && !job.session.is_unsettled(&task.id) {
            let message = format!("You do not hold {}, so it was not verified.", task.id);
            return Err(Error::new(ErrorCode::NotOwner, message, "Complete only what you have claimed."));
        }
        // The check runs what the worker wrote, so it is confined too, and may only read.
        let store = runner.store.clone();
        let socket = Socket::serve(&runner.store, move |request: Request, _| match request.writes() {
            true => Err(Error::new(ErrorCode::Forbidden, "A verification may only read.", "Report by exit status.")),
            false => store.execute(&request),
        })?;
        let command = ["sh".into(), "-c".into(), check.into()];
        let log = job.log.with_extension("verify.log");
        let process = Process { command: &command, task: &task.id, input: Vec::new(), socket: &socket, log: &log };
        let output = process.run(runner, &job.stopper)?;

        let report = format!("verify: {check}\n{}\n{}", output.ending(), output.tail).trim_end().to_owned();
        if !output.is_success() || job.stopper.is_stopped() {
            return Ok(Err(report));
        }
        let mut verified = request.clone();
        verified.evidence.push(report);
        *passed = Some((request, verified.clone()));
        Ok(Ok(verified))
    }
}
