//! The outer end of the socket.

use std::io::{self, BufReader, ErrorKind};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use taskstore::{Caller, Error, Origin, Reply, Request, Result, Store};
use tempfile::TempDir;

use super::protocol::{self, Answer, Greeting, LONGEST_QUESTION, Question};
use super::rendezvous::{self, SOCKET};

/// Accepts connections until it is dropped.
pub struct Socket {
    folder: TempDir,
    is_closed: Arc<AtomicBool>,
}

impl Socket {
    /// Answers each request with `handle`, on a thread for each connection.
    pub fn serve(
        store: &Arc<Store>,
        handle: impl Fn(Request, Option<Origin>) -> Result<Reply> + Send + Sync + 'static,
    ) -> Result<Self> {
        let failed = |cause| Error::unavailable(format_args!("Cannot open a socket for the command: {cause}"), false);
        let folder = rendezvous::make().map_err(failed)?;
        let listener = UnixListener::bind(folder.path().join(SOCKET)).map_err(failed)?;
        let caller = Caller { token: None, ..store.caller().clone() };
        let real_path = crate::discovery::folder_of(store).map(Path::canonicalize).transpose().map_err(failed)?;
        let greeting = Greeting { caller, folder: real_path, name: store.name() };
        let (served, is_closed) = (Arc::new((greeting, store.clone(), handle)), Arc::<AtomicBool>::default());
        let socket = Self { folder, is_closed: is_closed.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !is_closed.load(Ordering::SeqCst)).flatten() {
                let served = served.clone();
                thread::Builder::new().spawn(move || converse(&stream, &served.0, &served.1, &served.2).ok()).ok();
            }
        });
        Ok(socket)
    }

    /// The folder that holds the socket and nothing else.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        UnixStream::connect(self.folder().join(SOCKET)).ok();
    }
}

fn converse(
    stream: &UnixStream,
    greeting: &Greeting,
    store: &Store,
    handle: impl Fn(Request, Option<Origin>) -> Result<Reply>,
) -> io::Result<()> {
    protocol::send(stream, greeting)?;
    let (mut input, mut watch) = (BufReader::new(stream), store.watch());
    loop {
        let reply = match protocol::receive(&mut input, LONGEST_QUESTION) {
            Ok(Question::Execute { request, origin }) => {
                handle(request, origin).map(|reply| serde_json::to_string(&reply).expect("a reply always serializes"))
            }
            Ok(Question::Flush) => {
                store.flush();
                Ok(String::new())
            }
            Ok(Question::AwaitChange(at_most)) => {
                watch.wait(at_most);
                Ok(String::new())
            }
            Err(cause) if cause.kind() == ErrorKind::InvalidData => Err(Error::invalid(
                "request",
                format!("The request is not valid: {cause}."),
                "Use the taskstore command.",
            )),
            Err(cause) => return Err(cause),
        };
        protocol::send(stream, &Answer { reply, warnings: store.take_warnings() })?;
    }
}
