//! Hands the panel what it shows and changes.

use super::App;
use crate::{config, web};

impl App {
    /// `http` is the port that agents connect to, also when the parts are for ingress.
    pub(super) fn web_parts(&self, http: &config::Http) -> web::Parts {
        web::Parts {
            http: http.clone(),
            approvers: self.approvers.clone(),
            writes: self.writes.clone(),
        }
    }
}
