//! Translates cron's time fields, in the few cases where a workflow's `cron` would read them
//! differently.

use sexton_time::Cron;

use crate::problem::quote;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// How many values each field has.
const SIZES: [u32; 5] = [60, 24, 31, 12, 7];

/// Returns a `cron` expression that fires exactly when these fields did. `rest` is the text after
/// them.
pub fn translate(fields: &[&str], rest: &str) -> Result<String, String> {
    let (next, _) = super::lines::word(rest);
    // A sixth field is ambiguous: some schedulers put seconds first, and others put the year last.
    if fields.len() == 5 && is_field(next) {
        return Err(format!(
            "it has more than five time fields, and {} could start with seconds or end with the \
             year; in a workflow, `cron` takes six fields with seconds first",
            quote(&format!("{} {next}", fields.join(" ")))
        ));
    }
    let cron = match fields {
        [word] if word.eq_ignore_ascii_case("@reboot") => {
            return Err("`@reboot` is no time; start this command from a system service".to_owned());
        }
        [word] => word.to_lowercase(),
        _ => {
            let field = |(text, size): (&&str, u32)| {
                let items: Result<Vec<_>, _> = text.split(',').map(|it| item(it, size)).collect();
                items.map(|items| items.join(","))
            };
            fields.iter().zip(SIZES).map(field).collect::<Result<Vec<_>, _>>()?.join(" ")
        }
    };
    cron.parse::<Cron>().map_err(|error| error.message)?;
    Ok(cron)
}

/// Whether a word is a time field rather than the start of a command.
fn is_field(word: &str) -> bool {
    let is_part = |part: &str| {
        let part = part.strip_suffix('L').unwrap_or(part);
        matches!(part, "*" | "?") || value(part).is_some()
    };
    word.split([',', '-', '/', '#']).all(is_part)
}

fn item(text: &str, size: u32) -> Result<String, String> {
    if text.contains('~') {
        return Err(format!("{} is a random time; choose one, and set a `jitter`", quote(text)));
    }
    let (range, step) = text.split_once('/').unwrap_or((text, ""));
    if let Some((first, last)) = range.split_once('-').and_then(|(a, b)| value(a).zip(value(b)))
        && first > last
        && !(size == 7 && last == 0)
    {
        return Err(format!(
            "the range {} runs backwards, which cron does not wrap as a workflow would",
            quote(range)
        ));
    }
    // Cron reads a step larger than the field, such as `*/90`, as just the first value.
    Ok(match step.parse::<u32>() {
        Ok(step) if step > size => format!("{range}/{size}"),
        _ => text.to_owned(),
    })
}

fn value(text: &str) -> Option<usize> {
    let among = |names: &[&str]| names.iter().position(|name| name.eq_ignore_ascii_case(text));
    text.parse().ok().or_else(|| among(&DAYS)).or_else(|| among(&MONTHS).map(|index| index + 1))
}
