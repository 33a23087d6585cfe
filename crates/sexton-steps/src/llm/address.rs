//! Hides and restores the parts of a provider's address that may be credentials: the user name and
//! password, the query's values, and any segment of the path that looks like a token.

use percent_encoding::percent_decode_str;
use url::Url;

const HIDDEN: &str = "***";
/// Azure's version parameter, which is no secret and which people need to see.
const PUBLIC_PARAMETER: &str = "api-version=";
/// A shorter value is masked only together with its name, or it would hide ordinary words.
const SHORTEST_SECRET: usize = 4;

fn is_token(segment: &str) -> bool {
    segment.len() >= 24 && segment.bytes().any(|byte| byte.is_ascii_digit())
}

fn parameters(url: &Url) -> impl Iterator<Item = &str> {
    url.query().into_iter().flat_map(|query| query.split('&'))
}

/// Splits a parameter into `name=` and its value. A parameter without `=` is all value.
fn split(parameter: &str) -> (&str, &str) {
    match parameter.split_once('=') {
        // What ends in `=` may be Base64.
        Some((name, value)) if !value.trim_matches('=').is_empty() => {
            (&parameter[..=name.len()], value)
        }
        _ => ("", parameter),
    }
}

fn has_user(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

fn set_parts(url: &mut Url, path: &[&str], query: &[String]) {
    url.set_path(&path.join("/"));
    url.set_query((!query.is_empty()).then(|| query.join("&")).as_deref());
}

/// Replaces possible credentials with `***`. An address without any is returned as it was written.
pub fn hide(address: &str) -> String {
    let Ok(url) = Url::parse(address) else { return HIDDEN.into() };
    let mut shown = url.clone();
    let path = url.path().split('/').map(|part| if is_token(part) { HIDDEN } else { part });
    let query = parameters(&url).map(|parameter| match split(parameter) {
        (PUBLIC_PARAMETER, _) | (_, "") => parameter.into(),
        (name, _) => format!("{name}{HIDDEN}"),
    });
    set_parts(&mut shown, &path.collect::<Vec<_>>(), &query.collect::<Vec<_>>());
    shown.set_fragment(None);
    if has_user(&url) {
        let _ = (shown.set_username(HIDDEN), shown.set_password(None));
    }
    if shown == url { address.into() } else { shown.into() }
}

/// Fills each `***` of an edited address from the `old` address. Returns `None` if that lacks the
/// part, or if the origin has changed: an edit must not be able to send a secret to another host.
pub fn restore(edited: &str, old: Option<&str>) -> Option<String> {
    let (true, Ok(edited)) = (edited.contains(HIDDEN), Url::parse(edited)) else {
        return Some(edited.into());
    };
    let old = Url::parse(old?).ok().filter(|old| old.origin() == edited.origin())?;
    let mut tokens = old.path().split('/').filter(|part| is_token(part));
    let path = edited.path().split('/');
    let path = path.map(|part| if part == HIDDEN { tokens.next() } else { Some(part) });
    let mut unused: Vec<_> = parameters(&old).collect();
    let query = parameters(&edited).map(|parameter| match split(parameter) {
        (name, HIDDEN) => {
            let index = unused.iter().position(|old| split(old).0 == name)?;
            Some(unused.remove(index).into())
        }
        _ => Some(parameter.into()),
    });
    let mut url = edited.clone();
    set_parts(&mut url, &path.collect::<Option<Vec<_>>>()?, &query.collect::<Option<Vec<_>>>()?);
    if edited.username() == HIDDEN {
        has_user(&old).then_some(())?;
        url.set_username(old.username()).ok()?;
        url.set_password(edited.password().or(old.password())).ok()?;
    }
    if edited.password() == Some(HIDDEN) {
        url.set_password(Some(old.password()?)).ok()?;
    }
    Some(url.into())
}

/// Returns the possible credentials in the forms that a server may quote: as sent, and decoded.
pub fn secrets(url: &Url) -> Vec<String> {
    let password = url.password().unwrap_or_default();
    let user = has_user(url).then(|| format!("{}:{password}", url.username()));
    let private = || parameters(url).filter(|parameter| !parameter.starts_with(PUBLIC_PARAMETER));
    let parts = [url.username(), password].into_iter().chain(user.as_deref());
    let parts = parts.chain(url.path().split('/').filter(|part| is_token(part)));
    let parts = parts.chain(private().map(|parameter| match split(parameter) {
        (_, value) if value.len() >= SHORTEST_SECRET => value,
        _ => parameter,
    }));
    let forms = |part: &str| {
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        [part.to_owned(), decoded(part), decoded(&part.replace('+', " "))]
    };
    parts.filter(|part| part.len() >= SHORTEST_SECRET).flat_map(forms).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_may_be_a_credential_is_hidden_and_comes_back_from_an_edit() {
        for (address, shown) in [
            ("http://h:8080", "http://h:8080"),
            (
                "https://h/v1?key=abc&api-version=2024-10-21",
                "https://h/v1?key=***&api-version=2024-10-21",
            ),
            ("https://h/v1?k=a%2Fb&k=c", "https://h/v1?k=***&k=***"),
            ("https://h/v1?c2VjcmV0MQ==", "https://h/v1?***"),
            ("https://token@h/v1", "https://***@h/v1"),
            ("https://ana:p%40ss@h/v1", "https://***@h/v1"),
            ("https://:pass@h/v1", "https://***@h/v1"),
            ("https://h/sk-gateway-0123456789abcdef/v1", "https://h/***/v1"),
        ] {
            assert_eq!(hide(address), shown);
            assert_eq!(restore(shown, Some(address)).as_deref(), Some(address));
        }
    }

    #[test]
    fn an_edit_keeps_hidden_parts_only_for_the_same_host() {
        let old = Some("https://ana:pass@h/v1?key=abc");
        for (edited, expected) in [
            ("https://***@h/v2?x=1&key=***", Some("https://ana:pass@h/v2?x=1&key=abc")),
            ("https://ana:***@h/v1", Some("https://ana:pass@h/v1")),
            ("https://other/v1?key=new", Some("https://other/v1?key=new")),
            ("https://other/v1?key=***", None),
            ("http://***@h/v1", None),
            ("https://h/v1?token=***", None),
        ] {
            assert_eq!(restore(edited, old).as_deref(), expected, "{edited}");
        }
    }
}
