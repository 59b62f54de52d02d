//! The product as its users meet it, with nothing external: a module for each journey.

#![allow(clippy::indexing_slicing, clippy::unwrap_used)]

mod access;
mod approval;
mod architecture;
mod audit;
mod client_prompt;
mod commands;
mod devices;
mod docs;
mod limits;
mod names;
mod outages;
mod processes;
mod support;
mod transports;
