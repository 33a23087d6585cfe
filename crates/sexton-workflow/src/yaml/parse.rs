//! Builds the tree from the parser's events, within the limits of size, depth and aliases.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, Span, StrInput, Tag};

use super::{
    Data, Item, MAX_ALIASED_VALUES, MAX_BYTES, MAX_DEPTH, Place, Tree, check_size, syntax,
};
use crate::Problem;
use crate::problem::quote;

impl<'s> Tree<'s> {
    pub(super) fn parse(source: &'s str) -> Result<Self, Problem> {
        check_size(source.len())?;
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        let mut builder = Builder {
            parser: Parser::new_from_str(source),
            tree: Tree {
                source,
                items: Vec::new(),
                errors: RefCell::default(),
                warnings: RefCell::default(),
            },
            anchors: HashMap::new(),
            aliased_values: 0,
            aliased_bytes: 0,
        };
        builder.document()?;
        Ok(builder.tree)
    }
}

struct Builder<'s> {
    parser: Parser<'s, StrInput<'s>>,
    tree: Tree<'s>,
    /// The item for each of the parser's anchor ids.
    anchors: HashMap<usize, usize>,
    aliased_values: usize,
    aliased_bytes: usize,
}

type Spanned<'s> = (Event<'s>, Span);

impl<'s> Builder<'s> {
    fn next(&mut self) -> Result<Spanned<'s>, Problem> {
        match self.parser.next_event() {
            Some(event) => event.map_err(|error| syntax::explain(self.tree.source, &error)),
            None => Ok((Event::stream_end(), Span::default())),
        }
    }

    fn document(&mut self) -> Result<(), Problem> {
        loop {
            let (event, span) = self.next()?;
            match &event {
                Event::StreamEnd { .. } => break,
                Event::Scalar { style, .. } if style.is_omitted() => {}
                _ if !event.is_node() => {}
                _ if self.tree.items.is_empty() => {
                    self.value((event, span), Place::Root, 0)?;
                }
                _ => {
                    let message = "a second document starts here; a file holds only one";
                    return Err(problem("syntax", &span, message));
                }
            }
        }
        if self.tree.items.is_empty() {
            let data = Data::Scalar { text: String::new(), quoted: false };
            self.tree.items.push(Item { data, place: Place::Root, line: 1, column: 1, span: 0..0 });
        }
        Ok(())
    }

    fn value(&mut self, event: Spanned<'s>, place: Place, depth: usize) -> Result<usize, Problem> {
        let (event, span) = event;
        if depth > MAX_DEPTH {
            return Err(too_deep(&span));
        }
        let index = self.tree.items.len();
        let (line, column) = syntax::position(&span.start);
        let bytes = span.byte_range().unwrap_or_default();
        if let Some(anchor) = event.alias_id() {
            let Some(&original) = self.anchors.get(&anchor) else {
                return Err(problem("syntax", &span, "this alias is inside its own anchor"));
            };
            self.copy(original, place, depth, &span)?;
            let copy = &mut self.tree.items[index];
            (copy.line, copy.column, copy.span) = (line, column, bytes);
            return Ok(index);
        }
        let is_text = event.tag().map(|tag| is_text(tag, &span)).transpose()?.unwrap_or(false);
        let anchor = event.anchor_id();
        let data = Data::List(Vec::new());
        self.tree.items.push(Item { data, place, line, column, span: bytes });
        self.tree.items[index].data = match event {
            Event::Scalar { value, style, .. } => {
                let text = if style.is_omitted() { String::new() } else { value.into_owned() };
                if let Some(message) = syntax::mistyped(&text).filter(|_| style.is_plain()) {
                    return Err(problem("syntax", &span, &message));
                }
                Data::Scalar { text, quoted: is_text || !style.is_plain() }
            }
            Event::SequenceStart { .. } => self.list(index, depth)?,
            _ => self.map(index, depth)?,
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, index);
        }
        Ok(index)
    }

    /// Returns the first event of the next member of the list or map `of`. At the end, returns
    /// `None` and extends the span of `of` over its closing bracket, if any.
    fn member(&mut self, of: usize) -> Result<Option<Spanned<'s>>, Problem> {
        let (event, span) = self.next()?;
        if event.is_node() {
            return Ok(Some((event, span)));
        }
        if matches!(span.slice(self.tree.source), Some("]" | "}")) {
            self.extend_span(of, span.byte_range().unwrap_or_default().end);
        }
        Ok(None)
    }

    fn extend_span(&mut self, index: usize, end: usize) {
        let span = &mut self.tree.items[index].span;
        span.end = span.end.max(end);
    }

    fn list(&mut self, list: usize, depth: usize) -> Result<Data, Problem> {
        let mut members = Vec::new();
        while let Some(event) = self.member(list)? {
            let place = Place::InList { list, position: members.len() };
            let member = self.value(event, place, depth + 1)?;
            self.extend_span(list, self.tree.items[member].span.end);
            members.push(member);
        }
        Ok(Data::List(members))
    }

    fn map(&mut self, map: usize, depth: usize) -> Result<Data, Problem> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some((event, span)) = self.member(map)? {
            let place = Place::InMap { map, key: self.tree.items.len() };
            let key = self.value((event, span), place, depth + 1)?;
            let Data::Scalar { text, quoted } = &self.tree.items[key].data else {
                let Item { line, column, span, .. } = &self.tree.items[map];
                let is_template = self.tree.source[span.start..].starts_with("{{");
                let message = if is_template { syntax::QUOTE_BRACES } else { "a key must be text" };
                return Err(Problem::new("syntax", "", message).at(*line, *column));
            };
            let is_merge = text == "<<" && !quoted;
            let event = self.next()?;
            let value = self.value(event, place, depth + 1)?;
            self.extend_span(map, self.tree.items[value].span.end);
            if is_merge {
                self.merge(value, &mut merged, &span)?;
            } else {
                entries.push((key, value));
            }
        }
        // A map's own keys win over merged ones, and earlier merged ones over later.
        if !merged.is_empty() {
            let mut taken: HashSet<&str> = entries.iter().map(|(key, _)| self.text(*key)).collect();
            merged.retain(|(key, _)| taken.insert(self.text(*key)));
            for (key, value) in merged {
                self.tree.items[key].place = Place::InMap { map, key };
                self.tree.items[value].place = Place::InMap { map, key };
                entries.push((key, value));
            }
        }
        Ok(Data::Map(entries))
    }

    fn merge(&self, from: usize, into: &mut Vec<(usize, usize)>, at: &Span) -> Result<(), Problem> {
        match &self.tree.items[from].data {
            Data::Map(entries) => into.extend(entries),
            Data::List(maps) => maps.iter().try_for_each(|map| self.merge(*map, into, at))?,
            Data::Scalar { .. } => {
                return Err(problem("syntax", at, "`<<` merges a map, as in `<<: *defaults`"));
            }
        }
        Ok(())
    }

    fn text(&self, index: usize) -> &str {
        match &self.tree.items[index].data {
            Data::Scalar { text, .. } => text,
            Data::List(_) | Data::Map(_) => "",
        }
    }

    /// Expands an alias by copying the item `of` and everything in it, within the limits on
    /// aliases.
    fn copy(&mut self, of: usize, place: Place, depth: usize, at: &Span) -> Result<usize, Problem> {
        const MAX_ALIASED_BYTES: usize = 4 * MAX_BYTES;
        self.aliased_values += 1;
        self.aliased_bytes += self.text(of).len();
        if self.aliased_values > MAX_ALIASED_VALUES || self.aliased_bytes > MAX_ALIASED_BYTES {
            let message = format!(
                "aliases stand for more than the limit of {MAX_ALIASED_VALUES} values or {} MiB",
                MAX_ALIASED_BYTES >> 20
            );
            return Err(problem("too_large", at, &message));
        }
        if depth > MAX_DEPTH {
            return Err(too_deep(at));
        }
        let index = self.tree.items.len();
        let mut data = self.tree.items[of].data.clone();
        self.tree.items.push(Item { place, ..self.tree.items[of].clone() });
        match &mut data {
            Data::Scalar { .. } => {}
            Data::List(members) => {
                for (position, member) in members.iter_mut().enumerate() {
                    let place = Place::InList { list: index, position };
                    *member = self.copy(*member, place, depth + 1, at)?;
                }
            }
            Data::Map(entries) => {
                for (key, value) in entries {
                    let place = Place::InMap { map: index, key: self.tree.items.len() };
                    *key = self.copy(*key, place, depth + 1, at)?;
                    *value = self.copy(*value, place, depth + 1, at)?;
                }
            }
        }
        self.tree.items[index].data = data;
        Ok(index)
    }
}

/// Whether the tag is `!!str`. Tags outside YAML's core schema are refused: ignoring the `!` in
/// `run: ! grep ...` would reverse the command's meaning.
fn is_text(tag: &Tag, span: &Span) -> Result<bool, Problem> {
    if tag.is_yaml_core_schema() {
        return Ok(tag.is_yaml_core_schema_tag("str"));
    }
    let tag = quote(&tag.original());
    let message = format!("YAML reads {tag} as a tag; put a value that starts with `!` in quotes");
    Err(problem("syntax", span, &message))
}

fn too_deep(span: &Span) -> Problem {
    problem("too_large", span, &syntax::too_deep())
}

fn problem(code: &str, span: &Span, message: &str) -> Problem {
    let (line, column) = syntax::position(&span.start);
    Problem::new(code, "", message).at(line, column)
}
