//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;

use super::parameters::{Address, Parameters, in_home, usual_socket_folder};

/// The password of the first line that matches, or why there is none.
pub fn find(address: &Address, parameters: &Parameters) -> Result<String, String> {
    let path = parameters.get("passfile").map(Into::into).or_else(|| in_home(".pgpass"));
    let path = path.ok_or("there is no home folder to hold .pgpass")?;
    let shown = path.display();
    let unreadable = |error| format!("cannot read {shown}: {error}");
    if path.metadata().map_err(unreadable)?.permissions().mode() & 0o077 != 0 {
        return Err(format!("{shown} is ignored, as others can read it; `chmod 600` it"));
    }
    let bytes = std::fs::read(&path).map_err(unreadable)?;

    let user = parameters.get("user").map(Into::into).or_else(|| whoami::username().ok());
    let (user, port) = (user.unwrap_or_default(), address.port.to_string());
    let host = if address.host == usual_socket_folder() { "localhost" } else { &address.host };
    let wanted = [host, &port, parameters.get("dbname").unwrap_or(&user), &user];
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{FEFF}').lines().filter(|line| !line.starts_with('#'));
    let matching = lines.map(fields).find(|fields| {
        fields.len() > 4
            && fields.iter().zip(wanted).all(|(field, own)| field == "*" || field == own)
    });
    matching
        .map(|mut fields| fields.swap_remove(4))
        .ok_or_else(|| format!("{shown} has no line for {}", wanted.join(":")))
}

/// Splits at colons. A backslash escapes the next character.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
