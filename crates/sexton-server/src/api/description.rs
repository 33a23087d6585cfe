//! The OpenAPI document, made from the handlers' own attributes and extractors.

use std::any::TypeId;
use std::collections::BTreeMap;

use axum::handler::Handler;
use utoipa::OpenApi;
use utoipa::openapi::path::{Operation, Paths};
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, RefOr, ResponseBuilder, Schema};
use utoipa_axum::router::UtoipaMethodRouter;

use super::{Admin, Editor, ProblemDetails, Viewer, error};
use crate::app::App;

#[derive(OpenApi)]
#[openapi(
    info(title = "Sexton", description = "A workflow scheduler that knows the calendar."),
    servers((url = "/api/v1")),
    // These come first in the reference.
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
    admit_tags(&mut components.schemas);
    components.add_security_schemes_from_iter([
        ("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer))),
        ("session", SecurityScheme::ApiKey(cookie)),
    ]);
    let content = Content::new(Some(Ref::from_schema_name("ProblemDetails")));
    let problem = ResponseBuilder::new()
        .description("What went wrong.")
        .content(error::MEDIA_TYPE, content)
        .build();
    for operation in operations(&mut document.paths) {
        operation.responses.responses.insert("default".into(), problem.clone().into());
    }
    document
}

/// A variant of a tagged enum is written as all of its struct and its tag. A struct that refuses
/// unknown keys would refuse the tag too, and no value would fit.
fn admit_tags(schemas: &mut BTreeMap<String, RefOr<Schema>>) {
    let mut structs = Vec::new();
    for schema in schemas.values() {
        let RefOr::T(Schema::OneOf(variants)) = schema else { continue };
        for variant in &variants.items {
            if let RefOr::T(Schema::AllOf(parts)) = variant
                && let Some(RefOr::Ref(part)) = parts.items.first()
            {
                structs.extend(part.ref_location.rsplit('/').next().map(String::from));
            }
        }
    }
    for name in structs {
        if let Some(RefOr::T(Schema::Object(object))) = schemas.get_mut(&name) {
            object.additional_properties = None;
        }
    }
}

fn operations(paths: &mut Paths) -> impl Iterator<Item = &mut Operation> {
    let items = paths.paths.values_mut();
    items
        .flat_map(|item| {
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete]
        })
        .flatten()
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
    let roles = [
        (TypeId::of::<Admin>(), "admin"),
        (TypeId::of::<Editor>(), "editor"),
        (TypeId::of::<Viewer>(), "viewer"),
    ];
    let role = roles.iter().find(|(id, _)| extractors.contains(id)).map_or("none", |role| role.1);
    for operation in operations(paths) {
        let said = operation.description.take().unwrap_or_default();
        operation.description = Some(format!("{said}\n\nLeast role: {role}.").trim().into());
        operation.extensions.get_or_insert_default().insert("x-least-role".into(), role.into());
    }
}

/// The arguments of a handler.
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
