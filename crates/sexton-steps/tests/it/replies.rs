//! Replies as servers really send them: compressed, in old character sets, or not text at all.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::{Value, json};
use sexton_core::Report;
use sexton_workflow::Output;

use crate::harness::*;
use crate::http::get;

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    all(GzEncoder::new(bytes, Compression::fast()))
}

async fn fetch(rig: &Rig, status: u16, header: impl AsRef<[u8]>, body: &[u8]) -> Report {
    let start = format!("HTTP/1.1 {status} x\r\ncontent-length: {}\r\n", body.len());
    let reply = [start.as_bytes(), header.as_ref(), b"\r\n\r\n", body].concat();
    rig.execute(with_secret(get(&serve_raw(reply).await.0), "sälä-sana")).await
}

#[tokio::test]
async fn a_compressed_reply_is_decompressed() {
    let (rig, text) = (Rig::new(), r#"{"price":"5 €"}"#.as_bytes());
    for (coding, body) in [
        ("gzip", gzip(text)),
        ("X-GZIP", gzip(text)),
        ("gzip", [gzip(&text[..5]), gzip(&text[5..])].concat()),
        ("gzip, gzip", gzip(&gzip(text))),
        ("deflate", all(ZlibEncoder::new(text, Compression::fast()))),
        ("deflate", all(DeflateEncoder::new(text, Compression::fast()))),
        ("identity", text.into()),
        ("gzip", text.into()),
    ] {
        let reply = output(fetch(&rig, 200, format!("content-encoding: {coding}"), &body).await);
        assert_eq!(reply["body"], json!({ "price": "5 €" }), "{coding}");
    }
    assert_eq!(output(fetch(&rig, 200, "content-encoding: gzip", b"").await)["body"], "");
    let refused = fetch(&rig, 500, "content-encoding: gzip", &gzip(b"disk full")).await;
    assert_failed(&refused, "http_status", "Error: disk full");
    for (coding, whole) in
        [("gzip", gzip(text)), ("deflate", all(ZlibEncoder::new(text, Compression::fast())))]
    {
        let (header, half) = (format!("content-encoding: {coding}"), &whole[..whole.len() - 9]);
        assert_failed(&fetch(&rig, 200, header, half).await, "http_error", "data is damaged");
    }
}

#[tokio::test]
async fn a_reply_that_decompresses_past_the_limit_is_cut() {
    // A gigabyte, of which the limit falls within a character.
    let body = gzip("€".repeat(1 << 18).as_bytes());
    let body = gzip(&body.repeat(1400));
    let reply = unpacked(fetch(&Rig::new(), 200, "content-encoding: gzip,gzip", &body).await);
    let Output::Cut { head, bytes } = reply else { panic!("{reply:?}") };
    assert!(head.starts_with("€€€") && bytes > Output::MAX_BYTES as u64);
}

#[tokio::test]
async fn text_is_read_in_the_character_set_that_it_declares() {
    let rig = Rig::new();
    let xml = "<?xml version='1.0' encoding='ISO-8859-15'?>";
    for (kind, body, expected) in [
        ("text/plain; charset=ISO-8859-15", &b"5 \xa4"[..], json!("5 €")),
        ("text/csv;header=present;Charset=\"windows-1252\"", b"5 \x80", json!("5 €")),
        ("application/json; charset=latin1", b"[\"K\xe4se\"]", json!(["Käse"])),
        ("text/plain; charset=Shift_JIS", b"\x93\x8c\x8b\x9e", json!("東京")),
        ("application/json", b"\xff\xfe[\x001\x00]\x00", json!([1])),
        ("text/plain; charset=iso-8859-1", b"\xef\xbb\xbf\xc3\xa4", json!("ä")),
        ("text/plain; charset=utf8mb4", "ä".as_bytes(), json!("ä")),
        ("text/xml", &[xml.as_bytes(), b"\xa4"].concat(), json!(format!("{xml}€"))),
        ("text/html", b"<meta charset=latin1>\xe4", json!("<meta charset=latin1>ä")),
        ("text/plain; charset=latin1", b"is s\xe4l\xe4-sana", json!("is ***")),
    ] {
        let reply = output(fetch(&rig, 200, format!("content-type: {kind}"), body).await);
        assert_eq!(reply["body"], expected, "{kind}");
    }
    let refused = fetch(&rig, 404, "content-type: text/plain; charset=latin1", b"K\xe4se").await;
    assert_failed(&refused, "http_status", "Not Found: Käse");
}

#[tokio::test]
async fn a_body_that_is_not_text_is_left_out_with_the_reason() {
    let rig = Rig::new();
    for (header, body, why) in [
        ("content-type: image/png", &b"\x89PNG\r\n\x1a\n"[..], "not text in UTF-8"),
        ("content-type: application/zip;charset=ISO-8859-1", b"PK\x03\x04\0\0", "not text"),
        ("content-type: text/plain", b"K\xe4se", "not text in UTF-8"),
        ("content-encoding: br", b"\x0b\x00\x80a\x03", "compressed with br"),
    ] {
        let reply = output(fetch(&rig, 200, header, body).await);
        assert_eq!((&reply["status"], reply.get("body")), (&json!(200), None), "{header}");
        assert!(reply["body_error"].as_str().unwrap().contains(why), "{reply}");
    }
}

#[tokio::test]
async fn headers_that_curl_accepts_are_read() {
    let (rig, many) = (Rig::new(), "set-cookie: a=b\r\n".repeat(200) + "note: last");
    for (header, expected) in [
        (&b"note: one\r\n two"[..], "one two"),
        (b"note : spaced", "spaced"),
        (b"not a header\r\nnote: after", "after"),
        (b"note: K\xe4se", "Käse"),
        (many.as_bytes(), "last"),
    ] {
        let reply = output(fetch(&rig, 200, header, b"ok").await);
        assert_eq!(
            [&reply["headers"]["note"], &reply["body"]],
            [&Value::from(expected), &json!("ok")]
        );
    }
}
