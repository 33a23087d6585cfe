//! The components and properties of an iCalendar file, each with the line that it starts on.

use icalendar::parser;

use super::{IcsError, refuse};
use crate::text::quoted;

/// The limit on nested components. Real files nest three deep.
const DEEPEST: usize = 8;

#[derive(Default)]
pub struct Component {
    /// In upper case, like a property's name.
    pub name: String,
    pub line: u32,
    pub properties: Vec<Property>,
    pub components: Vec<Component>,
}

pub struct Property {
    pub name: String,
    pub line: u32,
    /// Never empty. Exporters write a bare `RRULE:` or `DTEND:` to mean none, so those are dropped.
    pub value: String,
    /// The `TZID` parameter.
    pub zone: Option<String>,
    /// Whether it has `RANGE=THISANDFUTURE`.
    pub and_later: bool,
}

impl Component {
    pub fn all<'c>(&'c self, name: &'static str) -> impl Iterator<Item = &'c Property> {
        self.properties.iter().filter(move |it| it.name == name)
    }

    pub fn get(&self, name: &'static str) -> Option<&Property> {
        self.all(name).next()
    }

    pub fn value(&self, name: &'static str) -> Option<&str> {
        self.get(name).map(|it| it.value.as_str())
    }

    pub fn inner<'c>(&'c self, name: &'static str) -> impl Iterator<Item = &'c Self> {
        self.components.iter().filter(move |it| it.name == name)
    }
}

impl Property {
    /// Splits a comma-separated value.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.value.split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    pub fn refuse(&self, why: impl std::fmt::Display) -> IcsError {
        refuse(self.line, format!("in {}, {why}", self.name))
    }
}

/// Parses a file into its `VCALENDAR` components. There is usually one.
pub fn parse(text: &str) -> Result<Vec<Component>, IcsError> {
    let unpaired =
        |line| refuse(line, "its BEGIN and END lines do not pair up; it may have been cut short");
    let lines = unfold(text);
    if !lines.first().is_some_and(|(_, it)| it.trim().eq_ignore_ascii_case("BEGIN:VCALENDAR")) {
        return Err(refuse(1, "it does not start with BEGIN:VCALENDAR"));
    }
    let (mut open, mut calendars) = (Vec::<Component>::new(), Vec::new());
    for (index, (line, text)) in lines.iter().enumerate() {
        let (line, text) = (*line, text.trim());
        let (name, value) = text.split_once(':').unwrap_or_default();
        if name.eq_ignore_ascii_case("BEGIN") && open.len() < DEEPEST {
            let name = value.trim().to_ascii_uppercase();
            open.push(Component { name, line, ..Component::default() });
        } else if name.eq_ignore_ascii_case("BEGIN") || name.eq_ignore_ascii_case("END") {
            let ends =
                |it: &Component| name.len() == 3 && it.name.eq_ignore_ascii_case(value.trim());
            let ended = open.pop().filter(ends).ok_or_else(|| unpaired(line))?;
            open.last_mut().map_or(&mut calendars, |outer| &mut outer.components).push(ended);
        } else if index + 1 < lines.len() || open.is_empty() {
            let property = property(line, text)?;
            if let Some(inner) = open.last_mut().filter(|_| !property.value.is_empty()) {
                inner.properties.push(property);
            }
        }
    }
    match lines.last().filter(|_| !open.is_empty()) {
        Some((line, _)) => Err(unpaired(*line)),
        None => Ok(calendars),
    }
}

/// Returns the non-blank lines with their numbers, each joined with its continuation lines.
fn unfold(text: &str) -> Vec<(u32, String)> {
    let mut lines: Vec<(u32, String)> = Vec::new();
    let text = text.trim_start_matches('\u{feff}');
    let written = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    for (number, line) in (1..).zip(written) {
        match (line.strip_prefix([' ', '\t']), lines.last_mut()) {
            (Some(more), Some((_, last))) => last.push_str(more),
            _ if line.trim().is_empty() => {}
            _ => lines.push((number, line.to_owned())),
        }
    }
    lines
}

fn property(line: u32, text: &str) -> Result<Property, IcsError> {
    // The parser accepts a name with no `:` after it, and ignores the rest of the line.
    let is_whole = |it: &parser::Property| {
        let after_name = text.strip_prefix(it.name.as_str()).unwrap_or_default();
        after_name.starts_with([':', ';']) && after_name.contains(':')
    };
    let parsed = parser::Property::try_from(text).ok().filter(is_whole);
    let parsed = parsed
        .ok_or_else(|| refuse(line, format!("{} is not of the form `NAME:value`", quoted(text))))?;
    let parameter = |key: &str| {
        let found = parsed.params.iter().find(|it| it.key.as_str().eq_ignore_ascii_case(key));
        Some(found?.val.as_ref()?.as_str())
    };
    let (mut zone, mut value) = (parameter("TZID").map(str::to_owned), parsed.val.as_str());
    // Some exporters leave `TZID=(UTC+02:00) Helsinki` unquoted, so the parser splits at the colon
    // inside the zone's name.
    if let Some((zone, (more, time))) = zone.as_mut().zip(value.rsplit_once(':'))
        && zone.contains('(')
        && !zone.contains(')')
    {
        (*zone, value) = (format!("{zone}:{more}"), time);
    }
    Ok(Property {
        name: parsed.name.as_str().to_ascii_uppercase(),
        line,
        value: value.trim().to_owned(),
        zone,
        and_later: parameter("RANGE").is_some_and(|it| it.eq_ignore_ascii_case("THISANDFUTURE")),
    })
}
