//! The inner end of the socket.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use taskstore::waiting::Waiter;
use taskstore::{Error, ErrorCode, Origin, Reply, Request, Result, Watch};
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
        let parent = Self::connect(socket).map_err(|cause| unreachable(&cause, false))?;
        let greeting = &parent.greeting;
        if options.dir().is_some_and(|dir| greeting.folder.is_none() || dir.canonicalize().ok() != greeting.folder)
            || crate::discovery::database_name(options)?.is_some_and(|name| name != greeting.name)
        {
            return Ok(None);
        }
        if options.names_identity() {
            let caller = &greeting.caller;
            let message =
                format!("Inside exec and run the identity is fixed: you are {}, a {}.", caller.agent, caller.role);
            let hint = "Leave out --agent, --token and --role, and their TASKSTORE_ variables.";
            return Err(Error::new(ErrorCode::Forbidden, message, hint));
        }
        Ok(Some(parent))
    }

    fn connect(socket: PathBuf) -> io::Result<Self> {
        let mut stream = BufReader::new(UnixStream::connect(socket)?);
        let greeting = protocol::receive(&mut stream, u64::MAX)?;
        Ok(Self { stream, greeting, warnings: Vec::new(), has_written: false })
    }

    /// A folder can be watched from behind the wall. Of a database, only the parent hears.
    pub fn waiter(&self) -> Box<dyn Waiter + Send> {
        match &self.greeting.folder {
            Some(folder) => Box::new(Watch::new(folder)),
            None => Box::new(ThroughParent { parent: None, start: Instant::now() }),
        }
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

struct ThroughParent {
    parent: Option<Parent>,
    start: Instant,
}

impl Waiter for ThroughParent {
    fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// If the parent is gone, the next request says so.
    fn await_change(&mut self, at_most: Duration) {
        self.parent = self.parent.take().or_else(|| Parent::connect(rendezvous::find()?).ok());
        self.parent.as_mut().map(|parent| parent.ask(&Question::AwaitChange(at_most)));
    }
}

fn unreachable(cause: &io::Error, writes: bool) -> Error {
    Error::unavailable(format_args!("Cannot reach the exec or run that started this process: {cause}"), writes)
}
