//! `runner`, `image`, `cpu` and `memory`.

use super::keys;
use super::references::TemplateChecker;
use crate::yaml::{Fields, Node};
use crate::{Named, Placement, is_template};

/// The keys of one step, or of the workflow.
#[derive(Clone, Default)]
pub struct PlacementKeys {
    runner: Option<String>,
    image: Option<String>,
    cpu: Option<u64>,
    memory: Option<u64>,
}

impl PlacementKeys {
    pub fn read(fields: &Fields, checker: &mut TemplateChecker) -> Self {
        Self {
            runner: fields.read("runner", |node| node.name(Named::Runner)),
            // An image's name is shown wherever containers are listed, so it holds no secret.
            image: fields.read("image", |node| checker.stored(|it| image(node, it))),
            cpu: fields.read("cpu", cpu),
            memory: fields.read("memory", memory),
        }
    }

    pub fn bytes(&self) -> usize {
        self.runner.iter().chain(&self.image).map(String::len).sum()
    }

    /// A step's placement, from its own keys in `fields` over the workflow's.
    pub fn over(self, defaults: &Self, fields: &Fields) -> Option<Box<Placement>> {
        let own = keys::PLACEMENT[1..].iter().find_map(|key| Some((key, fields.get(key)?)));
        let image = self.image.or_else(|| defaults.image.clone());
        let runner = self.runner.or_else(|| defaults.runner.clone());
        let runner = runner.or_else(|| image.as_ref().map(|_| Placement::DOCKER.into()));
        let Some(runner) = runner.filter(|runner| runner != Placement::LOCAL) else {
            // An image that could not be read has been reported.
            let (key, node) = own.filter(|(key, _)| **key != "image" || image.is_some())?;
            let message = format!(
                "`{key}` applies only in a container, and this step runs on the server's machine; \
                 give it an `image`, and no `runner: local`"
            );
            return node.fail("conflicting_keys", message);
        };
        Some(Box::new(Placement {
            runner,
            image,
            cpu: self.cpu.or(defaults.cpu),
            memory: self.memory.or(defaults.memory),
            needs_container: own.is_some(),
        }))
    }
}

fn image(node: Node, checker: &mut TemplateChecker) -> Option<String> {
    node.filled()?;
    let image = checker.text(node)?.trim().to_owned();
    if !is_template(&image) && !Placement::is_image(&image) {
        return node.expected("an image's name, such as `python:3.13`");
    }
    Some(image)
}

/// Cores, or thousandths of one as Kubernetes writes them.
fn cpu(node: Node) -> Option<u64> {
    let text = node.text()?.trim();
    let (number, unit) = text.strip_suffix('m').map_or((text, 1000.0), |number| (number, 1.0));
    match number.parse::<f64>().map(|number| (number * unit).round()) {
        Ok(thousandths) if (10.0..=1_024_000.0).contains(&thousandths) => Some(thousandths as u64),
        _ => node.expected("a number of cores from 0.01 to 1024, such as `2`, `0.5` or `500m`"),
    }
}

/// `4Gi` and `4GiB` count in 1024s, and `4G` and `4GB` in 1000s. Docker's own `4g` counts in 1024s.
fn memory(node: Node) -> Option<u64> {
    const LEAST: f64 = (6 << 20) as f64;
    let text = node.text()?.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.trim_end_matches(['B', 'b']);
    let base: f64 = if matches!(unit, "K" | "M" | "G" | "T") { 1000.0 } else { 1024.0 };
    let letter = unit.to_ascii_lowercase();
    let letter = letter.strip_suffix('i').unwrap_or(&letter);
    let power = ["", "k", "m", "g", "t"].iter().zip(0..).find(|(known, _)| **known == letter);
    match number.trim().parse::<f64>().ok().zip(power).map(|(it, (_, n))| it * base.powi(n)) {
        Some(bytes) if (LEAST..=1e15).contains(&bytes) => Some(bytes as u64),
        _ => node.expected("a size of 6Mi or more with its unit, such as `512Mi` or `4Gi`"),
    }
}
