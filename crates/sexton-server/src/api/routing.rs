//! The one list of routes, from which both the router and the OpenAPI document are made.
//!
//! A route is described only when that is asked for. Describing all of them takes several megabytes,
//! which a server that starts has no use for.

use std::any::TypeId;

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodFilter, MethodRouter, on};
use utoipa::openapi::path::Operation;
use utoipa_axum::PathItemExt;
use utoipa_axum::router::UtoipaMethodRouter;

use crate::app::App;

pub(crate) struct Route {
    pub method: MethodFilter,
    pub path: String,
    handler: MethodRouter<App>,
    pub extractors: Vec<TypeId>,
    /// What its handler's `#[utoipa::path]` says.
    pub operation: fn() -> Operation,
    /// The same, with the schemas that it refers to.
    pub describe: fn() -> UtoipaMethodRouter<App>,
}

impl Route {
    pub fn new<P: utoipa::Path, T: Extractors + 'static>(
        _: P,
        handler: impl Handler<T, App>,
        describe: fn() -> UtoipaMethodRouter<App>,
    ) -> Self {
        let method = P::methods()[0].to_method_filter();
        let (path, handler, extractors) = (P::path(), on(method, handler), T::types());
        Self { method, path, handler, extractors, operation: P::operation, describe }
    }
}

/// The routes of handlers that have `#[utoipa::path]`.
macro_rules! routes {
    ($($handler:ident),+ $(,)?) => {
        vec![$($crate::api::routing::Route::new(
            pastey::paste!([<__path_ $handler>]),
            $handler,
            || utoipa_axum::routes!($handler),
        )),+]
    };
}
pub(crate) use routes;

#[derive(Default)]
pub(crate) struct Routes {
    pub described: Vec<Route>,
    others: Vec<(&'static str, MethodRouter<App>)>,
}

impl Routes {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn routes(mut self, routes: Vec<Route>) -> Self {
        self.described.extend(routes);
        self
    }

    /// Adds a route that the document leaves out.
    pub fn route(mut self, path: &'static str, handler: MethodRouter<App>) -> Self {
        self.others.push((path, handler));
        self
    }

    pub fn merge(mut self, more: Self) -> Self {
        self.others.extend(more.others);
        self.routes(more.described)
    }
}

impl From<Routes> for Router<App> {
    fn from(Routes { described, others }: Routes) -> Self {
        let router =
            described.into_iter().fold(Self::new(), |all, it| all.route(&it.path, it.handler));
        others.into_iter().fold(router, |all, (path, handler)| all.route(path, handler))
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
