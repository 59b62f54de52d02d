//! The vendors. Each implements traits from the layers below, and only `app` builds one.

mod backoff;
pub mod demo;
pub mod home_assistant;
mod http_client;
pub mod hue;
pub mod mqtt;
pub mod supervisor;
