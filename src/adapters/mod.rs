//! The vendors. Each implements traits from the layers below, and only `app` builds one.

pub mod demo;
pub mod home_assistant;
pub mod supervisor;
