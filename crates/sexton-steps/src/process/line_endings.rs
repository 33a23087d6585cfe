//! Makes scripts that were saved on Windows fit to run. A shell takes a carriage return as part of a
//! word, and neither it nor the kernel knows a byte order mark.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// The endings of the names of files that a shell reads with no `#!` line.
const FOR_A_SHELL: [&str; 5] = [".sh", ".bash", ".zsh", ".ksh", ".env"];

/// Rewrites a script with Unix line endings and no byte order mark. Any other file keeps its bytes,
/// and so does a script that is not all text, such as an installer with an archive at its end.
pub fn mend_script(path: &Path) -> io::Result<()> {
    let mut head = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut head)?;
    let name = path.to_string_lossy();
    let is_script = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&head).starts_with(b"#!")
        || FOR_A_SHELL.iter().any(|ending| name.ends_with(ending));
    if !is_script {
        return Ok(());
    }
    let saved = fs::read(path)?;
    let text = saved.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&saved);
    if text.contains(&0) {
        return Ok(());
    }
    // A carriage return alone ends a line only in a file that has no other line ending.
    let (last, ending): (_, &[u8]) =
        if text.contains(&b'\n') { (b'\n', b"\r\n") } else { (b'\r', b"\r") };
    let mut mended = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|byte| *byte == last) {
        match line.strip_suffix(ending) {
            Some(line) => mended.extend(line.iter().chain(b"\n")),
            None => mended.extend(line),
        }
    }
    if mended == saved { Ok(()) } else { fs::write(path, mended) }
}
