//! Runs a line of shell in a step's container, as `kubectl exec` does.

use std::fs::File;

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc::Sender;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::CONTAINER;
use super::api::Api;
use crate::runners::{Chunk, Trouble};

/// The first that can end the input. Kubernetes has it from 1.30.
const PROTOCOL: &str = "v5.channel.k8s.io";
/// A message's first byte is its channel.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const CLOSE: u8 = 255;

pub struct Exit {
    pub code: i32,
    /// The start of its standard error.
    pub said: String,
}

impl Api {
    pub async fn exec(
        &self,
        pod: &str,
        script: &str,
        input: Option<File>,
        output: Option<&Sender<Chunk>>,
    ) -> Result<Exit, Trouble> {
        let request = (self.upgrades.get(self.url(&format!("pods/{pod}/exec"))))
            .query(&[("container", CONTAINER), ("stdout", "true"), ("stderr", "true")])
            .query(&[("stdin", input.is_some())])
            .query(&["sh", "-c", script].map(|word| ("command", word)))
            .header("Connection", "Upgrade")
            .header("Upgrade", "websocket")
            .header("Sec-WebSocket-Version", "13")
            // The key only keeps caches from answering, and none can within TLS.
            .header("Sec-WebSocket-Key", "c2V4dG9uIGV4ZWMga2V5IQ==")
            .header("Sec-WebSocket-Protocol", PROTOCOL);
        let upgraded = self.send(request).await??.upgrade().await.map_err(|it| self.cut(it))?;
        let socket = WebSocketStream::from_raw_socket(upgraded, Role::Client, None).await;
        let (mut sink, mut messages) = socket.split();
        let send = async {
            if let Some(mut input) = input.map(tokio::fs::File::from_std) {
                loop {
                    let mut message = Vec::with_capacity(32 << 10);
                    message.push(STDIN);
                    let is_end = input.read_buf(&mut message).await? == 0;
                    let message = if is_end { vec![CLOSE, STDIN] } else { message };
                    // The script may have ended without reading it all.
                    if sink.send(Message::binary(message)).await.is_err() || is_end {
                        break;
                    }
                }
            }
            std::future::pending().await
        };
        let receive = async {
            let mut said = Vec::new();
            while let Some(message) = messages.next().await {
                let Message::Binary(bytes) = message.map_err(|it| self.cut(it))? else { continue };
                match (&bytes[..], output) {
                    ([STDOUT, ..], Some(output)) => drop(output.send((0, bytes.slice(1..))).await),
                    ([STDERR, text @ ..], _) if said.len() < 1000 => said.extend(text),
                    ([STATUS, status @ ..], _) if !status.is_empty() => {
                        let said = String::from_utf8_lossy(&said).trim().into();
                        return Ok(Exit { code: exit_code(status)?, said });
                    }
                    _ => {}
                }
            }
            Err(Trouble::passing("the connection to its pod was cut"))
        };
        tokio::select! { failed = send => failed, exit = receive => exit }
    }
}

fn exit_code(status: &[u8]) -> Result<i32, Trouble> {
    let status: Value = serde_json::from_slice(status).unwrap_or_default();
    let cause = &status["details"]["causes"][0];
    match cause["message"].as_str().and_then(|code| code.parse().ok()) {
        _ if status["status"] == "Success" => Ok(0),
        Some(code) if cause["reason"] == "ExitCode" => Ok(code),
        _ => Err(Trouble::passing(status["message"].as_str().unwrap_or("exec failed"))),
    }
}
