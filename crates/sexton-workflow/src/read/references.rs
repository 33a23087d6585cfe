//! Checks that templates compile, and that every name they use will exist when they are rendered.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::graph::Upstream;
use crate::problem::{quote, suggest};
use crate::template::{Program, Reference, describe};
use crate::yaml::Node;
use crate::{Named, Problems, Values, is_template};

/// The names that every step's templates see.
pub const ROOTS: &[&str] =
    &["inputs", "steps", "trigger", "run", "secrets", "vars", "env", "state"];
/// The names that mark a template as Sexton's. Other tools' templates have the rest too.
const OWN_ROOTS: &[&str] = &["inputs", "steps", "trigger", "run", "secrets"];
const TRIGGER: &[&str] =
    &["id", "kind", "scheduled_for", "shifted_from", "stands_for", "payload", "event"];

/// A workflow's steps, by position.
pub struct Graph {
    pub ids: Vec<String>,
    pub positions: HashMap<String, usize>,
    /// `None` when `needs` has an error of its own.
    pub upstream: Option<Upstream>,
}

/// Checks the templates in one part of a workflow, and collects the steps and secrets that they
/// read.
pub struct TemplateChecker<'a> {
    /// The top-level names that the templates may use.
    pub roots: Vec<&'static str>,
    pub inputs: &'a Values,
    /// The graph, and this step's position in it.
    pub step: Option<(&'a Graph, usize)>,
    /// The keys of the step's `with`. `None` where templates cannot use `with`.
    pub with: Option<BTreeSet<String>>,
    /// The templates are a `finally` step's, so they can read `run.status`.
    pub is_finally: bool,
    /// What the templates give is stored and shown, so they cannot read secrets.
    is_stored: bool,
    pub uses: Uses,
}

/// What some templates read.
#[derive(Clone, Default)]
pub struct Uses {
    /// Positions of steps.
    pub steps: Vec<usize>,
    pub secrets: Vec<String>,
    pub state: bool,
    /// The run's inputs or payload.
    pub data: bool,
    /// `item` or `index`.
    pub item: bool,
}

impl Uses {
    pub fn add(&mut self, other: &Self) {
        self.steps.extend(&other.steps);
        self.secrets.extend_from_slice(&other.secrets);
        self.state |= other.state;
        self.data |= other.data;
        self.item |= other.item;
    }
}

/// An error's code and message.
type Fault = (&'static str, String);

impl<'a> TemplateChecker<'a> {
    pub fn new(roots: &'static [&'static str], inputs: &'a Values) -> Self {
        let (step, with, is_finally, is_stored, uses) = Default::default();
        Self { roots: roots.to_vec(), inputs, step, with, is_finally, is_stored, uses }
    }

    /// Checks templates whose result is stored.
    pub fn stored<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.is_stored = true;
        let checked = check(self);
        self.is_stored = false;
        checked
    }

    /// Checks templates that see one more name.
    pub fn seeing<T>(&mut self, root: &'static str, check: impl FnOnce(&mut Self) -> T) -> T {
        self.roots.push(root);
        let checked = check(self);
        self.roots.pop();
        checked
    }

    pub fn text(&mut self, node: Node) -> Option<String> {
        let text = node.text()?;
        self.template(node, text);
        Some(text.to_owned())
    }

    pub fn json(&mut self, node: Node) -> Value {
        node.each_scalar(&mut |node, text| self.template(node, text));
        node.json()
    }

    pub fn values(&mut self, node: Node) -> Option<Values> {
        let entries = node.entries()?.into_iter();
        Some(entries.map(|(name, _, value)| (name.to_owned(), self.json(value))).collect())
    }

    pub fn expression(&mut self, node: Node) -> Option<String> {
        let text = node.filled()?.trim();
        self.check(node, text, Program::expression(text));
        Some(text.to_owned())
    }

    fn template(&mut self, node: Node, text: &str) {
        if is_template(text) {
            self.check(node, text, Program::template(text));
        }
    }

    fn check(&mut self, node: Node, text: &str, program: Result<Program, minijinja::Error>) {
        let program = match program {
            Ok(program) => program,
            Err(error) => return unreadable(node, text, &error),
        };
        if let Some((kind, name)) = program.unknown_function() {
            node.error_at(name, "invalid_template", format!("unknown {kind} {}", quote(name)));
        }
        let references = program.references();
        let faults = references.iter().filter_map(|it| Some((it, self.resolve(it).err()?)));
        let faults: Vec<_> = faults.take(Problems::MAX - node.errors()).collect();
        // `steps.a-b.output` parses as a subtraction. Report that, rather than an error for each
        // half.
        if let Some((root, name)) = faults.first().and_then(|_| self.hyphenated(text)) {
            let message = format!("`-` subtracts in a template; write `{root}['{name}']`");
            return node.error_at(&format!("{root}.{name}"), "invalid_template", message);
        }
        for (Reference { root, keys }, (code, message)) in faults {
            let dotted = keys.first().map(|key| format!("{root}.{key}"));
            let words = dotted.filter(|dotted| text.contains(dotted));
            node.error_at(words.as_ref().unwrap_or(root), code, message);
        }
    }

    /// Finds the first `root.name` in which a hyphen is clearly meant as part of the name.
    fn hyphenated<'t>(&self, text: &'t str) -> Option<(&'t str, &'t str)> {
        let paths = text.split(|letter: char| !letter.is_alphanumeric() && !"_-.".contains(letter));
        let mut pairs = paths.filter_map(|path| path.split('.').next().zip(path.split('.').nth(1)));
        pairs.find(|&(root, name)| {
            name.contains('-')
                && match root {
                    "steps" | "secrets" | "vars" | "state" => true,
                    "inputs" => self.inputs.contains_key(name),
                    "with" => self.with.as_ref().is_some_and(|with| with.contains(name)),
                    _ => false,
                }
        })
    }

    fn resolve(&mut self, reference: &Reference) -> Result<(), Fault> {
        let root = reference.root.as_str();
        let key = reference.keys.first().map(String::as_str);
        let visible = self.roots.iter().copied().chain(self.with.as_ref().map(|_| "with"));
        if !visible.clone().any(|name| name == root) {
            let hint = match root {
                _ if self.inputs.contains_key(root) => format!("did you mean `inputs.{root}`?"),
                "item" | "index" if self.step.is_some() => "it needs `for_each`".to_owned(),
                _ => suggest(root, visible),
            };
            return Err(("unknown_name", format!("{} is not defined here; {hint}", quote(root))));
        }
        self.uses.state |= root == "state";
        self.uses.item |= matches!(root, "item" | "index");
        self.uses.data |=
            matches!((root, key), ("inputs", _) | ("trigger", None | Some("payload")));
        match (root, key) {
            ("secrets", _) if self.is_stored => {
                let message =
                    "what this template gives is stored and shown, so it cannot read a secret";
                Err(("invalid_template", message.to_owned()))
            }
            ("run", Some("status")) if !self.is_finally => {
                Err(("unknown_name", "only `finally` steps can read `run.status`".to_owned()))
            }
            ("inputs", Some(key)) if !self.inputs.contains_key(key) => {
                Err(unknown("unknown_input", root, key, self.inputs.keys().map(String::as_str)))
            }
            ("trigger", Some(key)) => one_of(root, key, TRIGGER.iter().copied()),
            ("run", Some(key)) => {
                one_of(root, key, ["id", "attempt", "date", "status"].into_iter())
            }
            ("with", Some(key)) if !self.with.as_ref().is_some_and(|with| with.contains(key)) => {
                Err(unknown(
                    "unknown_name",
                    root,
                    key,
                    self.with.iter().flatten().map(String::as_str),
                ))
            }
            ("steps" | "secrets", None) => {
                let message = format!("name the one to read, as in `{root}.NAME`");
                Err(("invalid_template", message))
            }
            ("steps", Some(id)) => self.read_step(id, reference.keys.get(1)),
            ("secrets", Some(name)) => {
                let name = Named::Secret.check(name).map_err(|it| ("invalid_name", it.message))?;
                self.uses.secrets.push(name);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn read_step(&mut self, id: &str, key: Option<&String>) -> Result<(), Fault> {
        let Some((graph, own)) = self.step else { return Ok(()) };
        let Some(&read) = graph.positions.get(id) else {
            return Err(unknown("unknown_step", "steps", id, graph.ids.iter().map(String::as_str)));
        };
        if read == own {
            return Err(("not_upstream", "a step cannot read its own output".to_owned()));
        }
        if graph.upstream.as_ref().is_some_and(|upstream| !upstream.contains(own, read)) {
            let message = format!(
                "this step does not wait for `{id}`, so it cannot read its output; add `{id}` to \
                 its `needs`"
            );
            return Err(("not_upstream", message));
        }
        self.uses.steps.push(read);
        key.map_or(Ok(()), |key| {
            one_of(&format!("steps.{id}"), key, ["output", "status"].into_iter())
        })
    }
}

fn one_of<'k>(
    owner: &str,
    key: &str,
    known: impl Iterator<Item = &'k str> + Clone,
) -> Result<(), Fault> {
    match known.clone().any(|name| name == key) {
        true => Ok(()),
        false => Err(unknown("unknown_name", owner, key, known)),
    }
}

fn unknown<'k>(
    code: &'static str,
    owner: &str,
    key: &str,
    known: impl Iterator<Item = &'k str>,
) -> Fault {
    (code, format!("`{owner}` has no {}; {}", quote(key), suggest(key, known)))
}

fn unreadable(node: Node, text: &str, error: &minijinja::Error) {
    let line = text.lines().nth(error.line().unwrap_or(1).saturating_sub(1)).unwrap_or(text).trim();
    let advice = if line.contains("&&") || line.contains("||") {
        "; write `and` and `or`"
    } else if line.contains("{{.") || line.contains("{{ .") {
        "; put braces that are text between `{% raw %}` and `{% endraw %}`"
    } else {
        ""
    };
    let message = format!("cannot read {}: {}{advice}", quote(line), describe(error));
    node.error_at(line, "invalid_template", message);
}

/// Finds the first `{{` followed by one of [`OWN_ROOTS`], and returns the text through that name.
/// Used to catch templates in text that is never rendered.
pub fn find_template(text: &str) -> Option<&str> {
    find_template_of(text, OWN_ROOTS)
}

pub fn find_template_of<'t>(text: &'t str, roots: &[&str]) -> Option<&'t str> {
    let mut rest = text;
    while let Some(start) = rest.find("{{") {
        let inside = rest[start + 2..].trim_start_matches(['{', '-', '+']).trim_start();
        let after =
            inside.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
        if roots.contains(&&inside[..inside.len() - after.len()]) {
            return Some(&rest[start..rest.len() - after.len()]);
        }
        // Every `{{` that was passed over leads to the same name.
        rest = after;
    }
    None
}
