//! What a step does: `run`, `command`, `http` or `llm`.

use std::collections::HashSet;

use super::placement::PlacementKeys;
use super::references::{TemplateChecker, find_template, find_template_of};
use super::variables::{self, Place};
use super::{keys, schemas, workflow};
use crate::problem::quote;
use crate::yaml::{Fields, Node};
use crate::{Body, Http, Llm, Placement, StepKind};

type Pairs = Vec<(String, String)>;

/// The variables that every command gets, and that `env` cannot replace.
const OWN_VARIABLES: [&str; 6] = [
    "SEXTON_RUN_ID",
    "SEXTON_RUN_DIR",
    "SEXTON_SCHEDULED_FOR",
    "SEXTON_ATTEMPT",
    "SEXTON_OUTPUT",
    "SEXTON_USAGE",
];

/// How a process is started.
#[derive(Default)]
pub struct Process {
    env: Pairs,
    shell: Option<Vec<String>>,
    working_dir: Option<String>,
    placement: PlacementKeys,
}

impl Process {
    pub fn read(fields: &Fields, checker: &mut TemplateChecker) -> Self {
        Self {
            env: fields.read("env", |node| env(node, checker)).unwrap_or_default(),
            shell: fields.read("shell", shell),
            // YAML takes a bare `~` for null, but here it is the home folder.
            working_dir: (fields.written("working_dir"))
                .filter(|node| !node.is_null() || node.scalar() == Some("~"))
                .inspect(|node| variables::warn(*node, Place::Folder))
                .and_then(|node| node.filled().and_then(|_| checker.text(node))),
            placement: PlacementKeys::read(fields, checker),
        }
    }

    /// Estimates the bytes that these settings add to each step that inherits them.
    pub fn bytes(&self) -> usize {
        let env = self.env.iter().flat_map(|(name, value)| [name, value]);
        let texts = env.chain(self.shell.iter().flatten()).chain(&self.working_dir);
        texts.map(|text| text.len() + 8).sum::<usize>() + self.placement.bytes()
    }

    fn over(self, defaults: &Self) -> Self {
        let own: HashSet<&String> = self.env.iter().map(|(name, _)| name).collect();
        let inherited = defaults.env.iter().filter(|(name, _)| !own.contains(name));
        Self {
            env: inherited.chain(&self.env).cloned().collect(),
            shell: self.shell.or_else(|| defaults.shell.clone()),
            working_dir: self.working_dir.or_else(|| defaults.working_dir.clone()),
            placement: self.placement,
        }
    }
}

/// Reads a step's action. Returns it with the step's `env` and placement, which for a process
/// include the workflow's.
pub fn read(
    fields: &Fields,
    (kind, node): (&str, Node),
    checker: &mut TemplateChecker,
    defaults: &Process,
) -> Option<(StepKind, Pairs, Option<Box<Placement>>)> {
    let own = Process::read(fields, checker);
    let is_process = matches!(kind, "run" | "command");
    let of_process = keys::PLACEMENT.iter().chain(&["working_dir"]).map(|key| (*key, is_process));
    for (key, applies) in of_process.chain([("shell", kind == "run")]) {
        if let Some(node) = fields.get(key).filter(|_| !applies) {
            node.error("conflicting_keys", format!("`{key}` does not apply to `{kind}` steps"));
        }
    }
    let Process { env, shell, working_dir, placement } =
        if is_process { own.over(defaults) } else { own };
    let placement = is_process.then(|| placement.over(&defaults.placement, fields)).flatten();
    let kind = match kind {
        "run" => {
            StepKind::Run { script: script(node)?, shell: shell.unwrap_or_default(), working_dir }
        }
        "command" => StepKind::Command { argv: argv(node, checker)?, working_dir },
        "http" => StepKind::Http(http(node, checker)?),
        _ => StepKind::Llm(llm(node, checker)?),
    };
    Some((kind, env, placement))
}

/// Reads `models`, on a step of this `kind`.
pub fn providers(list: Node, kind: &str) -> Option<Vec<String>> {
    const MOST: usize = 20;
    if !matches!(kind, "run" | "command") {
        return list.fail("conflicting_keys", "`models` applies only to `run` and `command` steps");
    }
    if list.items().len() > MOST {
        return list.fail("too_large", format!("it may name {MOST} providers"));
    }
    list.list(|node| match node.filled()?.trim() {
        name if name.contains(['/', ',']) || crate::is_template(name) => {
            node.expected("a provider's name, as in `[openai]`; the command chooses the model")
        }
        name => Some(name.to_owned()),
    })
}

fn env(node: Node, checker: &mut TemplateChecker) -> Option<Pairs> {
    let variable = |(name, key, value): (&str, Node, Node)| {
        let is_odd = |letter: char| letter == '=' || letter.is_whitespace() || letter.is_control();
        if name.is_empty() || name.contains(is_odd) {
            return key.expected("a variable's name, as in `NAME: value`");
        }
        if OWN_VARIABLES.contains(&name) {
            return key.fail("invalid_name", format!("`{name}` is set by Sexton"));
        }
        variables::warn(value, Place::Env(name));
        Some((name.to_owned(), checker.text(value)?))
    };
    Some(node.entries()?.into_iter().filter_map(variable).collect())
}

fn shell(node: Node) -> Option<Vec<String>> {
    if node.is_list() {
        return node.list(Node::string);
    }
    Some(node.filled()?.split_whitespace().map(str::to_owned).collect())
}

fn script(node: Node) -> Option<String> {
    if node.is_list() {
        return node.expected("a script (a program and a list of arguments go under `command`)");
    }
    let script = node.filled()?;
    if let Some(found) = find_template(script) {
        let message = format!(
            "the text of `run` is never templated, so that data cannot become code; move {} to \
             `env`, as in `env: {{ NAME: \"{{{{ … }}}}\" }}`, and write \"$NAME\" in the script",
            quote(&format!("{found}… }}}}"))
        );
        node.error_at(found, "template_in_script", message);
    } else if let Some(found) = find_template_of(script, &["vars", "env"]) {
        let found = quote(&format!("{found}… }}}}"));
        let message = format!("{found} stays as it is written in `run`; pass values through `env`");
        node.warn("unexpanded_variable", message);
    }
    Some(script.to_owned())
}

fn argv(node: Node, checker: &mut TemplateChecker) -> Option<Vec<String>> {
    let argv = node.list(|word| checker.text(word))?;
    let Some(program) = argv.first().filter(|program| !program.trim().is_empty()) else {
        return node.fail("invalid_value", "`command` needs a program, as in `[ls, -l]`");
    };
    if !node.is_list() && program.contains(' ') && !program.starts_with("{{") {
        let message = format!(
            "all of {} is taken as the program's name; write a list, as in `[ls, -l]`, or use `run`",
            quote(program)
        );
        node.warn("command_not_split", message);
    }
    if !variables::may_expand(&argv) {
        node.items().into_iter().for_each(|word| variables::warn(word, Place::Argument));
    }
    Some(argv)
}

fn http(node: Node, checker: &mut TemplateChecker) -> Option<Http> {
    let fields = node.fields(keys::HTTP)?;
    let body = fields.at_most_one(&["json", "body"]).and_then(|(key, node)| match key {
        "json" => Some(Body::Json(checker.json(node))),
        _ if node.scalar().is_none() => node.expected("text (data goes under `json`)"),
        _ => checker.text(node).map(Body::Text),
    });
    let usual = if body.is_some() { "POST" } else { "GET" };
    let method = fields.read("method", method).unwrap_or_else(|| usual.to_owned());
    let mut query = Vec::new();
    for (name, _, values) in fields.read("query", Node::entries).into_iter().flatten() {
        let values = if values.is_list() { values.items() } else { vec![values] };
        query.extend(values.into_iter().filter_map(|v| Some((name.to_owned(), checker.text(v)?))));
    }
    let headers = fields.read("headers", Node::entries).into_iter().flatten();
    let headers =
        headers.filter_map(|(name, key, value)| header(name, key, value, checker)).collect();
    Some(Http { method, url: url(fields.require("url")?, checker)?, query, headers, body })
}

fn method(node: Node) -> Option<String> {
    let method = node.text()?.trim().to_ascii_uppercase();
    if METHODS.contains(&method.as_str()) {
        return Some(method);
    }
    node.expected(&format!("one of {}", METHODS.join(", ")))
}

const METHODS: [&str; 9] =
    ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "PURGE", "QUERY"];

fn url(node: Node, checker: &mut TemplateChecker) -> Option<String> {
    variables::warn(node, Place::Request);
    let url = checker.text(node)?.trim().to_owned();
    let is_web = url.split_once("://").is_some_and(|(scheme, rest)| {
        ["http", "https"].contains(&scheme.to_ascii_lowercase().as_str())
            && !rest.is_empty()
            && !rest.starts_with('/')
    });
    if is_web || url.starts_with("{{") || url.starts_with("{%") {
        return Some(url);
    }
    node.expected("a URL that starts with `https://` or `http://` and a host")
}

fn header(
    name: &str,
    key: Node,
    value: Node,
    checker: &mut TemplateChecker,
) -> Option<(String, String)> {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    if name.is_empty() || !name.bytes().all(is_token) {
        return key.expected("a header's name, such as `Content-Type`");
    }
    variables::warn(value, Place::Request);
    let text = checker.text(value)?.trim().to_owned();
    if text.contains(['\r', '\n']) && !crate::is_template(&text) {
        return value.expected("one line");
    }
    Some((name.to_owned(), text))
}

fn llm(node: Node, checker: &mut TemplateChecker) -> Option<Llm> {
    const MAX_OUTPUT_TOKENS: u64 = 10_000_000;
    let fields = node.fields(keys::LLM)?;
    Some(Llm {
        system: fields.read("system", |node| checker.text(node)),
        model: fields.read("model", workflow::model),
        max_output_tokens: fields.read("max_output_tokens", |n| n.integer(1..=MAX_OUTPUT_TOKENS)),
        schema: fields.read("schema", schemas::schema),
        prompt: fields.require("prompt").and_then(|n| n.filled().and_then(|_| checker.text(n)))?,
    })
}
