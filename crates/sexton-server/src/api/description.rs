//! The OpenAPI document, made from the handlers' own attributes and extractors.

use std::any::TypeId;
use std::collections::BTreeMap;

use axum::http::{Method, StatusCode};
use utoipa::OpenApi;
use utoipa::openapi::path::{Operation, Parameter, ParameterBuilder, ParameterIn, Paths};
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    Content, KnownFormat, ObjectBuilder, Ref, RefOr, Required, ResponseBuilder, Schema,
    SchemaFormat, Type,
};
use utoipa_axum::router::OpenApiRouter;

use super::{ProblemDetails, caller, problem};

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
    let routes = super::described_routes().into_iter().fold(OpenApiRouter::new(), |all, route| {
        let mut described = (route.describe)();
        state_role(&mut described.1, &route.extractors);
        all.routes(described)
    });
    let mut document = Description::openapi().merge_from(routes.into_openapi());
    let cookie = ApiKey::Cookie(ApiKeyValue::new("sexton_session"));
    let components = document.components.get_or_insert_default();
    inline_variants(&mut components.schemas);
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
        accept_paging(operation);
        accept_files(operation);
        offer_yaml_as_text(operation);
        operation.responses.responses.insert("default".into(), problem.clone().into());
    }
    document
}

/// The names of a route's query parameters.
pub(super) fn query_parameters(mut operation: Operation) -> Vec<String> {
    accept_paging(&mut operation);
    in_query(&operation).map(|it| it.name.clone()).collect()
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

/// Adds `limit` and `cursor` to the lists that have no pages, so that clients can read every list
/// in the same way.
fn accept_paging(operation: &mut Operation) {
    let Some(RefOr::T(ok)) = operation.responses.responses.get("200") else { return };
    let is_list = |content: &RefOr<Content>| match content {
        RefOr::T(Content { schema: Some(RefOr::Ref(it)), .. }) => {
            it.ref_location.contains("/List_")
        }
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

/// Documents a route with the least role that its handler takes.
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
