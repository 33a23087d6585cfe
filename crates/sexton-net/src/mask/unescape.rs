//! Reduces text to what stays the same however a program quotes, escapes or wraps it.
//!
//! Programs differ in which characters they escape and how, and they nest escapes, so the forms of
//! a secret cannot be listed. Instead, a secret and the text are both reduced, and then compared.

use std::ops::Range;

/// The longest escape is a surrogate pair, as in `\ud83d\ude00`.
const LONGEST_ESCAPE: usize = 12;

/// Text with its escapes decoded, and without quotes, backslashes and white space.
pub struct Unescaped {
    pub bytes: Vec<u8>,
    /// Where in the text each of the bytes came from.
    sources: Vec<Range<u32>>,
}

impl Unescaped {
    pub fn new(text: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(text.len());
        let mut sources = Vec::with_capacity(text.len());
        for (at, byte) in (0..).zip(text) {
            bytes.push(*byte);
            sources.push(at..at + 1);
            // Checked after every byte, so that an escape made of escapes is decoded too.
            while let Some((length, decoded)) = ending_escape(&bytes) {
                let start = bytes.len() - length;
                let source = sources[start].start..at + 1;
                bytes.truncate(start);
                sources.truncate(start);
                match decoded {
                    Decoded::Byte(byte) => bytes.push(byte),
                    Decoded::Char(char) => bytes.extend(char.encode_utf8(&mut [0; 4]).bytes()),
                }
                sources.resize(bytes.len(), source);
            }
        }
        let mut kept = bytes.iter().map(|byte| !is_filler(*byte));
        sources.retain(|_| kept.next() == Some(true));
        bytes.retain(|byte| !is_filler(*byte));
        Self { bytes, sources }
    }

    /// Maps a range of `bytes`, which must not be empty, back to a range of the original text.
    pub fn source(&self, range: Range<usize>) -> Range<usize> {
        self.sources[range.start].start as usize..self.sources[range.end - 1].end as usize
    }
}

/// Whether quoting or wrapping may add or change this byte. Form encoding writes a space as `+`.
fn is_filler(byte: u8) -> bool {
    matches!(byte, b'\\' | b'\'' | b'"' | b'+' | b' ') || byte.is_ascii_control()
}

enum Decoded {
    Byte(u8),
    Char(char),
}

/// Decodes the URL, JSON, shell, C or HTML escape at the end of `bytes`, and returns its length
/// too.
fn ending_escape(bytes: &[u8]) -> Option<(usize, Decoded)> {
    let byte = |digits: &[u8], radix| Some(Decoded::Byte(number(digits, radix)?.try_into().ok()?));
    let char = |code| char::from_u32(code).map(Decoded::Char);
    Some(match *bytes {
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f'] => (2, Decoded::Byte(b' ')),
        [.., b'%', a, b] => (3, byte(&[a, b], 16)?),
        [.., b'\\', b'x', a, b] => (4, byte(&[a, b], 16)?),
        [.., b'\\', a @ b'0'..=b'3', b, c] => (4, byte(&[a, b, c], 8)?),
        [.., b'\\', b'u', a, b, c, d, b'\\', b'u', e, f, g, h] => {
            let units = [number(&[a, b, c, d], 16)? as u16, number(&[e, f, g, h], 16)? as u16];
            (12, Decoded::Char(char::decode_utf16(units).next()?.ok()?))
        }
        [.., b'\\', b'u', a, b, c, d] => (6, char(number(&[a, b, c, d], 16)?)?),
        [ref before @ .., b';'] => {
            let name = before.iter().rev().take(LONGEST_ESCAPE).position(|byte| *byte == b'&')?;
            let decoded = match &before[before.len() - name..] {
                b"amp" => Decoded::Byte(b'&'),
                b"lt" => Decoded::Byte(b'<'),
                b"gt" => Decoded::Byte(b'>'),
                b"quot" | b"apos" => Decoded::Byte(b'"'),
                [b'#', b'x' | b'X', digits @ ..] => char(number(digits, 16)?)?,
                [b'#', digits @ ..] => char(number(digits, 10)?)?,
                _ => return None,
            };
            (name + 2, decoded)
        }
        _ => return None,
    })
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0_u32, |sum, digit| {
        sum.checked_mul(radix)?.checked_add(char::from(*digit).to_digit(radix)?)
    })
}

/// The places near the end of `text` at which an unfinished escape may begin.
pub fn open_escapes(text: &[u8]) -> impl Iterator<Item = usize> {
    let opens = |at: &usize| matches!(text[*at], b'%' | b'\\' | b'&');
    let near_end = (text.len().saturating_sub(LONGEST_ESCAPE)..text.len()).rev();
    near_end
        .take_while(move |at| opens(at) || text[*at] == b'#' || text[*at].is_ascii_alphanumeric())
        .filter(opens)
}
