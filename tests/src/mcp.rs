use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use serde_json::{Value, json};

/// A running `taskstore mcp`, spoken to line by line. Dropping it kills it.
pub struct McpServer {
    /// The process.
    pub child: Child,
    output: BufReader<ChildStdout>,
    requests: u64,
    /// The size of the last line that it sent.
    pub last_size: usize,
}

impl McpServer {
    /// Starts `command`, with no handshake yet.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child, requests: 0, last_size: 0 }
    }

    /// Starts `command`, and shakes hands.
    pub fn start(command: &mut Command) -> Self {
        let mut server = Self::spawn(command);
        server.initialize("2025-06-18");
        server
    }

    /// Shakes hands in a revision that does so, and returns the server's side.
    pub fn initialize(&mut self, revision: &str) -> Value {
        let client = json!({"name": "test", "version": "0"});
        let hello =
            self.request("initialize", json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client}));
        self.send(br#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#);
        hello
    }

    /// Sends one line.
    pub fn send(&mut self, line: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    /// Reads one message.
    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.last_size = self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// The result of a request that must have one.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}).to_string().as_bytes(),
        );
        let mut response = self.receive();
        assert!(response["id"] == self.requests && response.get("error").is_none(), "{response}");
        response["result"].take()
    }

    /// The JSON in a tool's text, which is checked to be text alone, flagged rightly, and under 16 KB.
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let result = self.request("tools/call", json!({"name": name, "arguments": arguments}));
        let reply: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(result["isError"] == true, reply.get("error").is_some(), "{result}");
        assert!(result.get("structuredContent").is_none() && self.last_size < 16_000, "{name}: {}", self.last_size);
        reply
    }

    /// Closes its input, and waits for it.
    pub fn close(mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for McpServer {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
