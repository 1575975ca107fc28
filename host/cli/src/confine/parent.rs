//! The inner end of the socket.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;

use taskstore::{Error, ErrorCode, Origin, Reply, Request, Result};
use taskstore_commands::Options;

use super::protocol::{self, Answer, Greeting, Question};
use super::rendezvous;

/// The `exec` or `run` that started this process.
pub struct Parent {
    stream: BufReader<UnixStream>,
    pub greeting: Greeting,
    pub warnings: Vec<String>,
    has_written: bool,
}

impl Parent {
    /// `None` outside `exec` and `run`, and where `options` name a store other than the parent's.
    pub fn find(options: &Options) -> Result<Option<Self>> {
        let Some(socket) = rendezvous::find() else { return Ok(None) };
        let mut stream = BufReader::new(UnixStream::connect(socket).map_err(|cause| unreachable(&cause, false))?);
        let greeting: Greeting =
            protocol::receive(&mut stream, u64::MAX).map_err(|cause| unreachable(&cause, false))?;
        if options.dir().is_some_and(|dir| dir.canonicalize().ok().as_ref() != Some(&greeting.store)) {
            return Ok(None);
        }
        if options.names_identity() {
            let caller = &greeting.caller;
            let message =
                format!("Inside exec and run the identity is fixed: you are {}, a {}.", caller.agent, caller.role);
            let hint = "Leave out --agent, --token and --role, and their TASKSTORE_ variables.";
            return Err(Error::new(ErrorCode::Forbidden, message, hint));
        }
        Ok(Some(Self { stream, greeting, warnings: Vec::new(), has_written: false }))
    }

    pub fn execute(&mut self, request: &Request, origin: &Option<Origin>) -> Result<Reply> {
        self.has_written |= request.writes();
        let lost = |cause: io::Error| unreachable(&cause, request.writes());
        let reply = self.ask(&Question::Execute { request, origin: origin.clone() }).map_err(lost)??;
        request.parse_reply(&reply).map_err(|cause| lost(cause.into()))
    }

    pub fn flush(&mut self) {
        if self.has_written {
            self.ask(&Question::Flush).ok();
        }
    }

    fn ask(&mut self, question: &Question<&Request>) -> io::Result<Result<String>> {
        protocol::send(self.stream.get_ref(), question)?;
        let mut answer: Answer = protocol::receive(&mut self.stream, u64::MAX)?;
        self.warnings.append(&mut answer.warnings);
        Ok(answer.reply)
    }
}

fn unreachable(cause: &io::Error, writes: bool) -> Error {
    Error::unavailable(format_args!("Cannot reach the exec or run that started this process: {cause}"), writes)
}
