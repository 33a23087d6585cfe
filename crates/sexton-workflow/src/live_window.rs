//! Updates a workflow's text to show its current run window, which can be changed without a deploy.

use sexton_time::Window;

use crate::read::{keys, stated_window};
use crate::{Context, write_window, yaml};

const KEY: &str = "run_window";

/// Returns `source` with its `run_window` set to `live`. Only the keys that differ are rewritten,
/// so the others keep their comments and short forms.
pub fn with_window(source: &str, live: Option<&Window>, context: &Context) -> String {
    let stated = yaml::read(source, |root| stated_window(root, context)).map(|(window, _)| window);
    let new = live.map(write_window);
    let edited = match (stated, &new) {
        (Ok(Some(stated)), Some(new)) => {
            let old = write_window(&stated);
            let mut changed = keys::WINDOW.iter().filter(|key| old.get(key) != new.get(key));
            changed.try_fold(source.to_owned(), |text, key| {
                yaml::set_within(&text, KEY, key, new.get(key))
            })
        }
        (Ok(None), None) => Some(source.to_owned()),
        _ => None,
    };
    edited.unwrap_or_else(|| yaml::set_top_level(source, KEY, new.as_ref()))
}
