//! Writes a response that may last for an hour, after its connection has been taken from hyper.
//!
//! hyper keeps its buffers for as long as a connection lasts, and one of them grows to the size of
//! the request. Each of a model's streams would so keep as much memory as its prompt took.

use std::io;

use axum::response::Response;
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Marks such a response. Its request must be of HTTP/1.1, and have been read to its end.
#[derive(Clone)]
pub(super) struct Lasting;

/// Returns when the response has ended, or the client has hung up.
pub(super) async fn send(
    socket: impl AsyncRead + AsyncWrite,
    response: Response,
) -> io::Result<()> {
    let (mut from_client, mut to_client) = tokio::io::split(socket);
    let hung_up = async {
        while from_client.read(&mut [0; 64]).await? > 0 {}
        Ok(())
    };
    let written = async {
        to_client.write_all(&head(&response)).await?;
        let mut chunks = response.into_body().into_data_stream();
        while let Some(chunk) = chunks.next().await.transpose().map_err(io::Error::other)? {
            // Only the last chunk is empty. By it a client tells a whole reply from one cut short.
            if !chunk.is_empty() {
                to_client.write_all(&framed(&chunk)).await?;
            }
        }
        to_client.write_all(&framed(b"")).await
    };
    tokio::select! {
        result = written => result,
        result = hung_up => result,
    }
}

fn head(response: &Response) -> Vec<u8> {
    let mut head = format!("HTTP/1.1 {}\r\n", response.status()).into_bytes();
    for (name, value) in response.headers() {
        head.extend([name.as_ref(), b": ".as_slice(), value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"transfer-encoding: chunked\r\nconnection: close\r\n\r\n");
    head
}

fn framed(chunk: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()
}
