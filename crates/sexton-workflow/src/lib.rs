//! Workflow files: the model, its validation and its templates.

mod model;
mod policy;
mod status;
mod usage;

pub use model::*;
pub use policy::*;
pub use status::*;
pub use usage::*;

/// For `skip_serializing_if`: stored forms leave out whatever has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
