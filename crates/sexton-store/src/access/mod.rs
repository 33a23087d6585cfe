//! Who may do what, who did what, and the encrypted values.

pub mod audit;
pub mod credentials;
pub mod people;
pub mod replies;
pub mod vault;
