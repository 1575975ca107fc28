//! JSON-RPC lines on standard input and output. rmcp's own transport drops a line that it cannot read without a word,
//! which leaves the client waiting for ever.

use std::io::{self, BufRead, Read, Write};
use std::thread;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskstore::limits;
use tokio::sync::mpsc;

const LONGEST_LINE: usize = limits::PLAN_BYTES;

pub struct Stdio(mpsc::Receiver<ClientJsonRpcMessage>);

impl Stdio {
    pub fn open() -> Self {
        let (sender, receiver) = mpsc::channel(1);
        thread::spawn(move || read_lines(&sender).ok());
        Self(receiver)
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(write_line(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = self.0.recv().await;
        if message.is_none() {
            // rmcp allows five seconds from the end of the input, so the calls that have come in are made first.
            tokio::task::yield_now().await;
        }
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read_lines(sender: &mpsc::Sender<ClientJsonRpcMessage>) -> io::Result<()> {
    let mut input = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if line.len() > LONGEST_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            refuse(&Value::Null, ErrorCode::INVALID_REQUEST, &format!("A message may have {LONGEST_LINE} bytes."))?;
        } else if let Some(message) = parse(line.trim_ascii())? {
            sender.blocking_send(message).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
    }
}

/// Answers a line that is no message, and returns nothing for it.
fn parse(line: &[u8]) -> io::Result<Option<ClientJsonRpcMessage>> {
    #[derive(Default, Deserialize)]
    struct Addressed {
        #[serde(default)]
        id: Value,
    }
    if line.is_empty() {
        return Ok(None);
    }
    let (code, message) = match serde_json::from_slice::<Value>(line) {
        Err(cause) => (ErrorCode::PARSE_ERROR, format!("The message is not valid JSON: {cause}.")),
        Ok(mut message) => {
            // Some harnesses pass on the model's arguments as the string that they came in.
            if let Some(arguments) = message.pointer_mut("/params/arguments")
                && let Some(inner) = arguments.as_str().and_then(|text| serde_json::from_str(text).ok())
            {
                *arguments = inner;
            }
            let has_bad_arguments =
                message.pointer("/params/arguments").is_some_and(|it| !it.is_object() && !it.is_null());
            match serde_json::from_value(message) {
                _ if has_bad_arguments => {
                    (ErrorCode::INVALID_PARAMS, "The arguments are not a JSON object.".to_owned())
                }
                Ok(message) => return Ok(Some(message)),
                Err(_) => (ErrorCode::INVALID_REQUEST, "The message is not one JSON-RPC 2.0 request.".to_owned()),
            }
        }
    };
    // Skipping is laxer than parsing, so this finds the id also beside half a surrogate pair or too deep a nesting.
    let Addressed { id } = serde_json::from_slice(line).unwrap_or_default();
    refuse(if id.is_number() || id.is_string() { &id } else { &Value::Null }, code, &message).map(|()| None)
}

fn refuse(id: &Value, code: ErrorCode, message: &str) -> io::Result<()> {
    write_line(&json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }))
}

fn write_line(message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut output = io::stdout().lock();
    output.write_all(&line).and_then(|()| output.flush())
}
