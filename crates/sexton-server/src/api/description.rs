//! The OpenAPI document, made from the handlers' own attributes and extractors.

use std::any::TypeId;
use std::collections::BTreeMap;

use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use foldhash::HashMap;
use utoipa::OpenApi;
use utoipa::openapi::path::{Operation, Parameter, ParameterBuilder, ParameterIn, Paths};
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    Content, KnownFormat, ObjectBuilder, Ref, RefOr, Required, ResponseBuilder, Schema,
    SchemaFormat, Type,
};
use utoipa_axum::router::UtoipaMethodRouter;

use super::{ProblemDetails, caller, problem};
use crate::app::App;

#[derive(OpenApi)]
#[openapi(
    info(title = "Sexton", description = "A workflow scheduler that knows the calendar."),
    servers((url = "/api/v1")),
    // The tags that the API reference lists first.
    tags((name = "workflows"), (name = "triggers"), (name = "runs")),
    security(("token" = []), ("session" = [])),
    components(schemas(ProblemDetails, super::events::ChangeEvent))
)]
struct Description;

/// The OpenAPI document.
pub fn describe() -> utoipa::openapi::OpenApi {
    let routes = super::access::routes().merge(super::routes()).merge(super::hooks::routes());
    let mut document = Description::openapi().merge_from(routes.into_openapi());
    let cookie = ApiKey::Cookie(ApiKeyValue::new("sexton_session"));
    let components = document.components.get_or_insert_default();
    inline_variants(&mut components.schemas);
    let lists = lists(&components.schemas);
    components.add_security_schemes_from_iter([
        ("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer))),
        ("session", SecurityScheme::ApiKey(cookie)),
    ]);
    let content = Content::new(Some(Ref::from_schema_name("ProblemDetails")));
    let problem = ResponseBuilder::new()
        .description("What went wrong.")
        .content(problem::MEDIA_TYPE, content)
        .build();
    for (_, _, operation) in operations(&mut document.paths) {
        describe_responses(operation);
        accept_paging(operation, &lists);
        accept_files(operation);
        offer_yaml_as_text(operation);
        operation.responses.responses.insert("default".into(), problem.clone().into());
    }
    document
}

/// The names of the query parameters, for each method and route.
pub(super) fn query_parameters() -> HashMap<(Method, String), Vec<String>> {
    let mut document = describe();
    let names = |operation: &Operation| in_query(operation).map(|it| it.name.clone()).collect();
    operations(&mut document.paths)
        .map(|(method, route, operation)| ((method, route.to_owned()), names(operation)))
        .collect()
}

/// Each route's summary, by its method and path: `POST /runs/{id}/cancel`.
pub(super) fn summaries() -> BTreeMap<String, String> {
    let summary = |(method, route, operation): (Method, &str, &mut Operation)| {
        let words = operation.summary.as_ref()?.trim_end_matches('.').to_owned();
        Some((format!("{method} {route}"), words))
    };
    operations(&mut describe().paths).filter_map(summary).collect()
}

fn in_query(operation: &Operation) -> impl Iterator<Item = &Parameter> {
    operation.parameters.iter().flatten().filter_map(|parameter| match parameter {
        RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => Some(parameter),
        _ => None,
    })
}

/// OpenAPI requires a description of each response. Where a handler gives none, it is the status's name.
fn describe_responses(operation: &mut Operation) {
    for (status, response) in &mut operation.responses.responses {
        if let RefOr::T(response) = response
            && response.description.is_empty()
        {
            let name = status.parse().ok().and_then(|it: StatusCode| it.canonical_reason());
            response.description = format!("{}.", name.unwrap_or(status));
        }
    }
}

/// The references to the schemas of lists.
fn lists(schemas: &BTreeMap<String, RefOr<Schema>>) -> Vec<String> {
    let names = schemas.keys().filter(|name| name.starts_with("List_"));
    names.map(|name| Ref::from_schema_name(name).ref_location).collect()
}

/// Adds `limit` and `cursor` to the lists that have no pages, so that clients can read every list
/// in the same way.
fn accept_paging(operation: &mut Operation, lists: &[String]) {
    let Some(RefOr::T(ok)) = operation.responses.responses.get("200") else { return };
    let is_list = |content: &RefOr<Content>| match content {
        RefOr::T(Content { schema: Some(RefOr::Ref(it)), .. }) => lists.contains(&it.ref_location),
        _ => false,
    };
    if !ok.content.values().any(is_list) {
        return;
    }
    for (name, kind) in [("limit", Type::Integer), ("cursor", Type::String)] {
        if !in_query(operation).any(|parameter| parameter.name == name) {
            let parameter = ParameterBuilder::new()
                .name(name)
                .parameter_in(ParameterIn::Query)
                .required(Required::False)
                .description(Some("It has no effect: this list comes in one page."))
                .schema(Some(ObjectBuilder::new().schema_type(kind)));
            operation.parameters.get_or_insert_default().push(RefOr::T(parameter.build()));
        }
    }
}

/// Adds a binary body type, as some generators skip an operation whose body is only text. The
/// routes accept any content type.
fn accept_files(operation: &mut Operation) {
    if let Some(RefOr::T(body)) = &mut operation.request_body
        && !body.content.contains_key("application/json")
    {
        let binary = SchemaFormat::KnownFormat(KnownFormat::Binary);
        let file = ObjectBuilder::new().schema_type(Type::String).format(Some(binary));
        body.content.insert("application/octet-stream".into(), RefOr::T(Content::new(Some(file))));
    }
}

/// Adds `text/*` beside YAML, as some generators would take a YAML response for an error.
fn offer_yaml_as_text(operation: &mut Operation) {
    for response in operation.responses.responses.values_mut() {
        if let RefOr::T(response) = response
            && response.content.contains_key("application/yaml")
        {
            let text = ObjectBuilder::new().schema_type(Type::String);
            response.content.insert("text/*".into(), RefOr::T(Content::new(Some(text))));
        }
    }
}

/// utoipa writes a variant of a tagged enum as `allOf` its struct and its tag. A struct that refuses
/// unknown keys would refuse the tag, and some generators cannot read it, so the two become one object.
fn inline_variants(schemas: &mut BTreeMap<String, RefOr<Schema>>) {
    let (named, mut inlined) = (schemas.clone(), Vec::new());
    for schema in schemas.values_mut() {
        let RefOr::T(Schema::OneOf(variants)) = schema else { continue };
        for variant in &mut variants.items {
            if let RefOr::T(Schema::AllOf(parts)) = variant
                && let [RefOr::Ref(part), RefOr::T(Schema::Object(tag))] = &parts.items[..]
                && let Some(name) = part.ref_location.rsplit('/').next()
                && let Some(RefOr::T(Schema::Object(fields))) = named.get(name)
            {
                let mut whole = fields.clone();
                whole.title = Some(name.into());
                whole.properties.extend(tag.properties.clone());
                whole.required.extend(tag.required.clone());
                inlined.push(name.to_owned());
                *variant = RefOr::T(Schema::Object(whole));
            }
        }
    }
    schemas.retain(|name, _| !inlined.contains(name));
}

fn operations(paths: &mut Paths) -> impl Iterator<Item = (Method, &str, &mut Operation)> {
    paths.paths.iter_mut().flat_map(|(route, item)| {
        let methods = [
            (Method::GET, &mut item.get),
            (Method::PUT, &mut item.put),
            (Method::POST, &mut item.post),
            (Method::PATCH, &mut item.patch),
            (Method::DELETE, &mut item.delete),
        ];
        methods.into_iter().filter_map(|(method, it)| Some((method, route.as_str(), it.as_mut()?)))
    })
}

/// Routes the handlers of one path, and documents each with the least role that it takes.
macro_rules! routes {
    ($($handler:path),+ $(,)?) => {
        $crate::api::description::join([$(
            $crate::api::description::with_role(utoipa_axum::routes!($handler), $handler)
        ),+])
    };
}
pub(crate) use routes;

pub(crate) fn join<const N: usize>(
    routes: [UtoipaMethodRouter<App>; N],
) -> UtoipaMethodRouter<App> {
    let mut all = UtoipaMethodRouter::<App>::default();
    for (schemas, paths, router) in routes {
        all.0.extend(schemas);
        all.1.merge(paths);
        all.2 = all.2.merge(router);
    }
    all
}

pub(crate) fn with_role<T: Extractors>(
    mut route: UtoipaMethodRouter<App>,
    _: impl Handler<T, App>,
) -> UtoipaMethodRouter<App> {
    state_role(&mut route.1, &T::types());
    route
}

fn state_role(paths: &mut Paths, extractors: &[TypeId]) {
    let least = caller::least_role(extractors);
    let role = least.map_or("none".into(), |(role, _)| role.to_string());
    for (_, route, operation) in operations(paths) {
        let said = operation.description.take().unwrap_or_default();
        let takes_grants = least.is_some_and(|(_, in_any)| in_any || caller::is_of_project(route));
        let grants = if takes_grants { " A grant counts." } else { "" };
        operation.description =
            Some(format!("{said}\n\nLeast role: {role}.{grants}").trim().into());
        let extensions = operation.extensions.get_or_insert_default();
        extensions.insert("x-least-role".into(), role.as_str().into());
        extensions.insert("x-takes-grants".into(), takes_grants.into());
    }
}

/// A handler's arguments, which determine the least role of its route.
pub(crate) trait Extractors {
    fn types() -> Vec<TypeId>;
}

macro_rules! extractors {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: 'static, $($rest: 'static),*> Extractors for ($first, $($rest),*) {
            fn types() -> Vec<TypeId> {
                vec![TypeId::of::<$first>(), $(TypeId::of::<$rest>()),*]
            }
        }
        extractors!($($rest)*);
    };
}

extractors!(A B C D E F G H I J);
