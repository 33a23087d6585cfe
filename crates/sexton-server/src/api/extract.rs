//! Reads the parts of a request, and refuses bad ones with a problem that names the field.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequest, FromRequestParts, MatchedPath, Request};
use axum::http::request::Parts;
use axum::http::{Extensions, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use sexton_net::one_line;
use sexton_workflow::{stored_name, yaml};

use super::PREFIX;
use super::wording::{expected_in_words, plain_words};
use crate::error::{Error, ErrorKind};

/// How long a client may take to send a request's head or body, or to read more of a response.
#[derive(Clone, Copy)]
pub struct ClientTimeout(pub Duration);

impl ClientTimeout {
    pub fn of(request: &Request) -> Self {
        request.extensions().get().copied().unwrap_or(Self(Duration::MAX))
    }

    /// Waits for a body, or for more of it.
    pub async fn limit<T>(self, read: impl Future<Output = T>) -> Result<T, Error> {
        let late = |_| Error::new(ErrorKind::TooSlow, "the body took too long to arrive");
        tokio::time::timeout(self.0, read).await.map_err(late)
    }
}

pub struct Path<T>(pub T);
pub struct Query<T>(pub T);
/// A JSON body. An empty one stands for `{}`.
pub struct Body<T>(pub T);
/// A body of YAML or JSON as text, for the handler to parse.
pub struct Document(pub String);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|rejection| Error::not_found(bad_path(&rejection)))
    }
}

/// The request's route without [`PREFIX`], such as `/runs/{id}`. It is empty if none has matched.
pub fn route(extensions: &Extensions) -> &str {
    extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str).trim_start_matches(PREFIX)
}

fn bad_path(rejection: &PathRejection) -> String {
    use axum::extract::path::ErrorKind::{ParseError, ParseErrorAtIndex, ParseErrorAtKey};
    let PathRejection::FailedToDeserializePathParams(failure) = rejection else {
        return rejection.body_text();
    };
    match failure.kind() {
        ParseError { value, expected_type }
        | ParseErrorAtKey { value, expected_type, .. }
        | ParseErrorAtIndex { value, expected_type, .. } => {
            let (value, expected) = (one_line(value, 70), expected_in_words(expected_type));
            format!("there is nothing with the id `{value}`; an id is {expected}")
        }
        _ => rejection.body_text(),
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        // An empty parameter, as a blank form field sends, counts as absent.
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.filter(|(_, value)| !value.is_empty()))
            .finish();
        let query = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(query).map(Self).map_err(field_error)
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        Self::parse(&bytes(request).await?)
    }
}

impl<T: DeserializeOwned> Body<T> {
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let mut json = serde_json::Deserializer::from_slice(if bytes.trim_ascii().is_empty() {
            b"{}"
        } else {
            bytes
        });
        let value = serde_path_to_error::deserialize(&mut json).map_err(field_error)?;
        json.end().map(|()| Self(value)).map_err(|error| Error::invalid("", error))
    }
}

impl<S: Send + Sync> FromRequest<S> for Document {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self, Error> {
        Ok(Self(yaml::decode(&bytes(request).await?)?))
    }
}

pub async fn bytes(request: Request) -> Result<Bytes, Error> {
    bytes_up_to(request, yaml::MAX_BYTES).await
}

/// Reads a body of at most `most` bytes.
pub async fn bytes_up_to(mut request: Request, most: usize) -> Result<Bytes, Error> {
    axum::extract::DefaultBodyLimit::max(most).apply(&mut request);
    let read = ClientTimeout::of(&request).limit(Bytes::from_request(request, &()));
    read.await?.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(most as u64),
        _ => Error::new(ErrorKind::Unreadable, rejection.body_text()),
    })
}

pub fn too_large(most: u64) -> Error {
    let detail = format!("the body is larger than the limit of {} MiB", most >> 20);
    Error::new(ErrorKind::TooLarge, detail)
}

pub fn field_error<E: std::fmt::Display>(error: serde_path_to_error::Error<E>) -> Error {
    let message = plain_words(&error.inner().to_string());
    Error::invalid(error.path().to_string().trim_matches(['.', '?']), message)
}

/// For `deserialize_with`: reads a name in its stored form.
pub fn name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    String::deserialize(from).map(|typed| stored_name(&typed))
}

/// A date or a time in a query, where a `+` that was not escaped arrives as a space.
pub fn moment(field: &str, text: &str) -> Result<sexton_time::Moment, Error> {
    let has_time = text.split(' ').next().is_some_and(|word| word.contains(':'));
    let text = if has_time { text.replace(' ', "+") } else { text.to_owned() };
    text.parse().map_err(|error: sexton_time::Error| Error::invalid(field, error.message))
}

pub fn date(field: &str, text: Option<&str>) -> Result<Option<jiff::civil::Date>, Error> {
    let date = text.map(sexton_time::parse_date).transpose();
    date.map_err(|error| Error::invalid(field, error.message))
}

/// An instant in a query. A date, or a time with no offset, is in UTC.
pub fn instant(field: &str, text: Option<&str>) -> Result<Option<jiff::Timestamp>, Error> {
    text.map(|text| Ok(moment(field, text)?.first_instant(&sexton_time::Zone::utc()))).transpose()
}
