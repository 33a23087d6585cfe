//! Turns a file's bytes into text, within a limit of size.

use std::io::{self, Read};

use super::MAX_BYTES;
use crate::{Problem, Problems};

/// Reads at most one byte more than [`MAX_BYTES`], which is enough for [`decode`] to refuse a
/// larger file.
pub fn read_bytes(from: impl Read) -> io::Result<Vec<u8>> {
    read_bytes_up_to(from, MAX_BYTES)
}

/// As [`read_bytes`], for [`decode_up_to`].
pub fn read_bytes_up_to(from: impl Read, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    from.take(most as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Checks a file's size and decodes it. A lone CR becomes LF, so that [`str::lines`] splits every
/// line.
pub fn decode(bytes: &[u8]) -> Result<String, Problems> {
    decode_up_to(bytes, MAX_BYTES)
}

/// As [`decode`], for a kind of file that has a limit of its own.
pub fn decode_up_to(bytes: &[u8], most: usize) -> Result<String, Problems> {
    check_size_up_to(bytes.len(), most)?;
    let text = decode_exactly(bytes)?;
    Ok(text.split("\r\n").map(|part| part.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n"))
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, leaving line endings as they are.
pub fn decode_exactly(bytes: &[u8]) -> Result<String, Problems> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
        None => Ok(text.into_owned()),
        Some(offset) => {
            let (line, column) = position(&text, offset);
            let message = "this is not UTF-8 text; save the file with the encoding UTF-8";
            Err(Problem::new("encoding", "", message).at(line, column).into())
        }
    }
}

pub fn check_size(bytes: usize) -> Result<(), Problem> {
    check_size_up_to(bytes, MAX_BYTES)
}

fn check_size_up_to(bytes: usize, most: usize) -> Result<(), Problem> {
    if bytes <= most {
        return Ok(());
    }
    let message = format!("the file is larger than the limit of {} MiB", most >> 20);
    Err(Problem::new("too_large", "", message).at(1, 1))
}

/// The line and column of a byte offset.
pub fn position(text: &str, offset: usize) -> (u32, u32) {
    let before = &text[..offset];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    (before.matches('\n').count() as u32 + 1, before[line_start..].chars().count() as u32 + 1)
}
