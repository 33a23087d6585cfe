//! The manual's pages, as resources. Their links to each other are relative, so they keep working.

use rmcp::model::{Resource, ResourceContents};
use rust_embed::Embed;

const BASE: &str = "sexton://manual/";
const MARKDOWN: &str = "text/markdown";

/// A debug build reads these from the source tree, so that editing a page rebuilds nothing.
#[derive(Embed)]
#[folder = "../../docs"]
#[include = "*/*.md"]
struct Pages;

fn text(path: &str) -> Option<String> {
    String::from_utf8(Pages::get(path)?.data.into_owned()).ok()
}

pub fn list() -> Vec<Resource> {
    let page = |path: &str| {
        let text = text(path)?;
        let title = text.lines().next()?.trim_start_matches("# ");
        let resource = Resource::new(format!("{BASE}{path}"), path).with_title(title);
        Some(resource.with_mime_type(MARKDOWN).with_size(text.len() as u64))
    };
    Pages::iter().filter_map(|path| page(&path)).collect()
}

pub fn read(uri: &str) -> Option<ResourceContents> {
    let wanted = uri.strip_prefix(BASE)?.split('#').next()?;
    let path = Pages::iter().find(|path| path == wanted)?;
    Some(ResourceContents::text(text(&path)?, uri).with_mime_type(MARKDOWN))
}
