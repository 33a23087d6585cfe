//! Workflow files: the model, its validation and its templates.

mod inputs;
mod model;
mod output;
mod policy;
mod problem;
mod status;
mod template;
mod usage;
pub mod yaml;

pub use inputs::validate;
pub use model::*;
pub use output::Output;
pub use policy::*;
pub use problem::{Problem, Problems};
pub use status::*;
pub use template::{
    Admission, Judgement, RunScope, Scope, TemplateError, TriggerScope, holds_template, is_template,
};
pub use usage::*;

/// For `skip_serializing_if`: stored forms leave out whatever has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
