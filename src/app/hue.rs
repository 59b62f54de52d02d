//! Hands the Hue bridges to the command line and the panel.

use super::App;
use crate::adapters::hue::Hue;
use crate::model::{Code, Refusal};

impl App {
    pub(super) fn hue(&self) -> Result<&Hue, Refusal> {
        self.hue.as_deref().ok_or_else(|| {
            let message = "A simulated house cannot be mixed with a real one. Remove [demo] first.";
            Refusal::new(Code::Unsupported, message)
        })
    }

    pub(super) async fn has_bridges(&self) -> bool {
        let Some(hue) = &self.hue else { return false };
        !hue.list().await.is_empty()
    }
}
