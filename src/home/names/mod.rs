//! Understanding names as people and models say them.
//!
//! The evidence is the home's own names, places and types, and a lexicon of everyday words. Every
//! word of a request must be accounted for, numbers match exactly, and near readings are a
//! question. Nothing depends on a device that is out of scope.

mod lexicon;
mod likeness;
mod loose;
mod phrase;
mod places;
mod reading;
mod request;
mod search;
mod types;
pub(super) mod words;

pub use phrase::is_said_by;
pub use request::{Certainty, Found, outside_of};
pub(super) use request::{Purpose, resolve, says_here};
