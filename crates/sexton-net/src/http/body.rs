//! Decompresses a reply's body, and decodes it as text.

use std::borrow::Cow;
use std::io::Read;
use std::sync::LazyLock;

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use regex_lite::Regex;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, TRANSFER_ENCODING};

use super::Reply;

/// The most content codings that are undone. Each may expand up to the size limit.
const MAX_LAYERS: usize = 3;
/// Codings that we cannot undo. A server uses them only if a step's own `Accept-Encoding` asks.
const UNSUPPORTED: [&str; 3] = ["br", "zstd", "compress"];

/// The codings of a body, the outermost first.
fn codings(headers: &HeaderMap) -> impl Iterator<Item = String> {
    let values = headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING));
    let names = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
    names.rev().map(|name| name.trim().to_ascii_lowercase()).filter(|name| name != "chunked")
}

/// Undoes gzip and deflate, keeps at most `limit` bytes, and says whether there were more. After an
/// error, `body` holds what came before the damage.
pub(super) fn decompress(
    headers: &HeaderMap,
    body: &mut Vec<u8>,
    limit: usize,
) -> Result<bool, String> {
    let mut has_more = false;
    for coding in codings(headers).take(MAX_LAYERS) {
        let decoder: Box<dyn Read> = match (coding.as_str(), &body[..]) {
            ("gzip" | "x-gzip", packed @ [0x1f, ..]) => Box::new(MultiGzDecoder::new(packed)),
            ("deflate", packed @ [method, ..]) if method & 0x0f == 8 => {
                Box::new(ZlibDecoder::new(packed))
            }
            // Some servers leave out the zlib wrapper (RFC 9110, 8.4.1.2).
            ("deflate", packed @ [_, ..]) => Box::new(DeflateDecoder::new(packed)),
            _ => continue,
        };
        let mut plain = Vec::new();
        let read = decoder.take(limit as u64 + 1).read_to_end(&mut plain);
        has_more |= plain.len() > limit;
        plain.truncate(limit);
        *body = plain;
        if let (Err(error), false) = (read, has_more) {
            return Err(format!("its {coding} data is damaged: {error}"));
        }
    }
    Ok(has_more)
}

impl Reply {
    /// Decodes the body in its declared character set, or else as UTF-8. The error says why the
    /// body is not text.
    pub fn text(&self) -> Result<Cow<'_, str>, String> {
        let unsupported = codings(&self.headers).find(|name| UNSUPPORTED.contains(&name.as_str()));
        if let Some(coding) = unsupported.filter(|_| !self.body.is_empty()) {
            return Err(format!(
                "it is compressed with {coding}; ask only for gzip or deflate in `Accept-Encoding`"
            ));
        }
        let (encoding, mark) =
            Encoding::for_bom(&self.body).unwrap_or_else(|| (self.charset().unwrap_or(UTF_8), 0));
        let bytes = &self.body[mark..];
        let text = match self.has_more {
            Ok(false) => encoding.decode_without_bom_handling_and_without_replacement(bytes),
            _ => decode_start(encoding, bytes).map(Cow::Owned),
        };
        match text {
            Some(text) if !text.contains('\0') => Ok(text),
            _ => Err(format!("it is not text in {}", encoding.name())),
        }
    }

    /// Finds the character set in `Content-Type`, or else at the start of an XML or HTML document.
    fn charset(&self) -> Option<&'static Encoding> {
        static IN_MARKUP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i)<(?:\?xml[^>]*encoding|meta[^>]*charset)\s*=\s*["']?([\w-]+)"#)
                .expect("a valid pattern")
        });
        let content_type = self.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let parameters = content_type.unwrap_or_default().split(';');
        let mut parameters = parameters.filter_map(|parameter| parameter.split_once('='));
        if let Some((_, label)) =
            parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))
        {
            return Encoding::for_label(label.trim_matches([' ', '"', '\'']).as_bytes());
        }
        if !self.body.trim_ascii_start().starts_with(b"<") {
            return None;
        }
        let start = String::from_utf8_lossy(&self.body[..self.body.len().min(1024)]);
        // A declaration that reads as ASCII is not in UTF-16, whatever it says.
        Encoding::for_label(IN_MARKUP.captures(&start)?[1].as_bytes())
            .map(Encoding::output_encoding)
    }
}

/// Decodes bytes that may end in the middle of a character.
fn decode_start(encoding: &'static Encoding, bytes: &[u8]) -> Option<String> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text =
        String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len())?);
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, false);
    (result == DecoderResult::InputEmpty).then_some(text)
}
