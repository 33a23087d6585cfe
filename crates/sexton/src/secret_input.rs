//! Takes secrets from a prompt or a pipe. An argument would show in the list of processes and in
//! the shell's history.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result};
use sexton_server::api::secrets::LONGEST_SECRET;

use crate::exit::WrongUsage;
use crate::output;

/// Reads one value for each name. From a pipe, a single value is the whole input, and several
/// values are a line each.
pub fn read(names: &[String]) -> Result<Vec<String>> {
    if names.is_empty() || io::stdin().is_terminal() {
        let ask = |name: &String| rpassword::prompt_password(format!("{}: ", output::safe(name)));
        return names.iter().map(|name| ask(name).context("cannot read the terminal")).collect();
    }
    // Read past the limit, so that the server rejects a long value and it is not silently cut.
    let (mut bytes, most) = (Vec::new(), 4 * LONGEST_SECRET as u64);
    io::stdin().take(most).read_to_end(&mut bytes).context("cannot read standard input")?;
    let text = sexton_workflow::yaml::decode_exactly(&bytes)
        .map_err(|_| WrongUsage("standard input is not text; encode it in base64".into()))?;
    let values: Vec<_> = match names {
        [_] if text.lines().count() > 1 => vec![text],
        _ => text.lines().map(str::to_owned).collect(),
    };
    if values.len() != names.len() {
        let wanted = names.join(", and then a line with ");
        return Err(WrongUsage(format!("expected {wanted} on standard input")).into());
    }
    Ok(values)
}
