//! Where people reach the server: the setting `public_url`.

use anyhow::{Result, ensure};
use url::Url;

use super::Config;

/// With one of these as the base path, the server could not tell whether a proxy had stripped it.
const OWN_PATHS: [&str; 5] = ["/api/v1", "/assets", "/healthz", "/hooks", "/metrics"];

impl Config {
    /// The path of `public_url`, such as `/sexton`. It is empty at the root of a host.
    pub fn base_path(&self) -> &str {
        self.public_url.as_ref().map_or("", path_of)
    }

    /// `public_url`, with no trailing `/`.
    pub fn site(&self) -> Option<String> {
        Some(self.public_url.as_ref()?.origin().ascii_serialization() + self.base_path())
    }
}

fn path_of(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

pub(super) fn validate(url: &Url) -> Result<()> {
    ensure!(
        matches!(url.scheme(), "http" | "https")
            && *url.as_str() == url.origin().ascii_serialization() + url.path(),
        "`public_url` must be a scheme, a host and perhaps a path, such as \
         https://sexton.example.com or https://example.com/sexton"
    );
    // These characters need no escaping in a page, a cookie or a URL.
    let path = path_of(url);
    ensure!(
        path.chars().all(|it| it.is_ascii_alphanumeric() || "/-._~".contains(it))
            && !path.contains("//"),
        "the path of `public_url` may have only ASCII letters, digits and `-._~` between its slashes"
    );
    let is_within = |a: &str, b: &str| format!("{a}/").starts_with(&format!("{b}/"));
    ensure!(
        path.is_empty()
            || !OWN_PATHS.iter().any(|own| is_within(path, own) || is_within(own, path)),
        "the path of `public_url` cannot be `{path}`, as the server's own routes begin that way"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_url_may_have_a_plain_path() {
        for (url, expected) in [
            ("https://example.com", Ok("")),
            ("https://example.com/sexton/", Ok("/sexton")),
            ("http://example.com:8080/api/sexton", Ok("/api/sexton")),
            ("https://example.com/sexton?x=1", Err("a scheme, a host")),
            ("https://me@example.com/sexton", Err("a scheme, a host")),
            ("https://example.com/a;b", Err("only ASCII")),
            ("https://example.com//other.example.com", Err("only ASCII")),
            ("https://example.com/api", Err("own routes")),
            ("https://example.com/hooks/sexton", Err("own routes")),
        ] {
            let url = url.parse().unwrap();
            match (validate(&url), expected) {
                (Ok(()), Ok(path)) => assert_eq!(path_of(&url), path),
                (Err(error), Err(part)) => assert!(error.to_string().contains(part), "{error}"),
                (found, _) => panic!("{url}: {found:?}"),
            }
        }
    }
}
