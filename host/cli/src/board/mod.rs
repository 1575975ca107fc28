//! `taskstore board`: a live page of the store. It can only read, and only for whoever has its URL.

use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use taskstore::tools::Backend;
use taskstore::{Error, ErrorCode, Reply, Request, Result};
use taskstore_commands::{Console, Exit, Host, Options, User, draw};
use tiny_http::{Header, Response, Server};

use crate::confine::lock;
use crate::native::Native;

const FILES: [(&str, &str, &str); 5] = [
    ("", "text/html", include_str!("page/index.html")),
    ("board.css", "text/css", include_str!("page/board.css")),
    ("board.js", "text/javascript", include_str!("page/board.js")),
    ("parts.js", "text/javascript", include_str!("page/parts.js")),
    ("timeline.js", "text/javascript", include_str!("page/timeline.js")),
];
const HEADERS: [(&str, &str); 4] = [
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'",
    ),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
];
/// Leases end without a commit, so a page looks again this often.
const LONGEST_POLL: Duration = Duration::from_secs(5);
const LONGEST_QUESTION: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Board {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

struct Site {
    port: u16,
    secret: String,
    store: Mutex<Native>,
    /// How often the store may have changed.
    changes: (Mutex<u64>, Condvar),
}

impl Board {
    /// Runs until it is killed.
    pub fn serve(self, options: &Options, console: &mut Console<'_>) -> Result<Exit> {
        let (mut store, mut watcher) = (Native::open(options, User::Person)?, Native::open(options, User::Person)?);
        store.ask(taskstore::request::Ready::new().limit(0))?;
        let refusal = |cause: &dyn std::fmt::Display| {
            Error::invalid("port", format!("Cannot listen on port {}: {cause}.", self.port), "Name another, or none.")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).map_err(|cause| refusal(&cause))?;
        let port = listener.local_addr().map_err(|cause| refusal(&cause))?.port();
        let server = Server::from_listener(listener, None).map_err(|cause| refusal(&cause))?;
        let site = &Site { port, secret: taskstore::new_token()?, store: store.into(), changes: Default::default() };
        let url = format!("http://127.0.0.1:{port}/{}/", site.secret);
        console.done(
            &json!({ "url": url }),
            &[url.clone(), "Whoever has this URL can read every task. Ctrl-C ends it.".to_owned()],
        );
        thread::scope(|scope| {
            scope.spawn(move || {
                loop {
                    watcher.await_change();
                    *lock(&site.changes.0) += 1;
                    site.changes.1.notify_all();
                }
            });
            server.incoming_requests().for_each(|request| drop(scope.spawn(move || site.respond(request))));
        });
        Ok(Exit::Done)
    }
}

impl Site {
    fn respond(&self, mut request: tiny_http::Request) {
        let (status, kind, body) = match self.page_of(&request).as_deref() {
            None => (403, "text/plain", "Open the URL that taskstore board has printed.".to_owned()),
            Some(page @ ("ask" | "wait")) => {
                let mut question = String::new();
                request.as_reader().take(LONGEST_QUESTION).read_to_string(&mut question).ok();
                let answer =
                    if page == "ask" { self.answer(&question) } else { Ok(self.await_change(question.parse().ok())) };
                (200, "application/json", answer.unwrap_or_else(|error| json!({ "error": error })).to_string())
            }
            Some(page) => match FILES.iter().find(|(name, ..)| *name == page) {
                Some((_, kind, text)) => (200, *kind, (*text).to_owned()),
                None => (404, "text/plain", "There is no such page.".to_owned()),
            },
        };
        let (mut response, kind) =
            (Response::from_string(body).with_status_code(status), format!("{kind}; charset=utf-8"));
        for (name, value) in HEADERS.into_iter().chain([("Content-Type", kind.as_str())]) {
            response.add_header(Header::from_bytes(name, value).expect("these are ASCII"));
        }
        request.respond(response).ok();
    }

    /// What follows the secret. The host's name is checked because any site can make its own name lead here.
    fn page_of(&self, request: &tiny_http::Request) -> Option<String> {
        let host = request.headers().iter().find(|header| header.field.equiv("Host"))?.value.as_str();
        let is_ours = ["127.0.0.1", "localhost"].iter().any(|name| host == format!("{name}:{}", self.port));
        let (secret, page) = request.url().strip_prefix('/')?.split_once('/')?;
        // It takes the same time wherever they differ.
        let difference = secret.bytes().zip(self.secret.bytes()).fold(0, |difference, (a, b)| difference | (a ^ b));
        (is_ours && secret.len() == self.secret.len() && difference == 0).then(|| page.to_owned())
    }

    fn answer(&self, question: &str) -> Result<Value> {
        let request: Request = serde_json::from_str(question).map_err(|cause| {
            Error::invalid("request", format!("The request is not valid: {cause}."), "Reload the page.")
        })?;
        if !matches!(
            request,
            Request::List(_) | Request::Why(_) | Request::Log(_) | Request::Status(_) | Request::Graph(_)
        ) {
            return Err(Error::new(ErrorCode::Forbidden, "The board only shows tasks.", "Use the command line."));
        }
        let mut store = lock(&self.store);
        let (reply, warnings) = (store.execute(&request), store.take_warnings());
        drop(store);
        let mut answer = match reply? {
            Reply::Graph(drawing) => json!({ "svg": draw::svg(&drawing)?, "caption": draw::caption(&drawing) }),
            reply => json!(reply),
        };
        answer["warnings"] = warnings.into();
        Ok(answer)
    }

    fn await_change(&self, seen: Option<u64>) -> Value {
        let waited =
            self.changes.1.wait_timeout_while(lock(&self.changes.0), LONGEST_POLL, |count| Some(*count) == seen);
        json!(waited.map_or(0, |(count, _)| *count))
    }
}
