//! Hands the Hue bridges to the command line and the panel.

use std::sync::Arc;

use futures::future::BoxFuture;

use crate::adapters::hue::Hue;
use crate::model::{Code, PairedBridge, Refusal};
use crate::shelves::to_its_end;
use crate::web;

/// Empty in the demo.
#[derive(Clone)]
pub(super) struct Bridges(pub Option<Arc<Hue>>);

impl Bridges {
    pub fn hue(&self) -> Result<Arc<Hue>, Refusal> {
        self.0.clone().ok_or_else(|| {
            Refusal::new(
                Code::Unsupported,
                "A real bridge cannot be mixed into the simulated house.",
            )
        })
    }

    pub async fn any(&self) -> bool {
        web::Bridges::list(self).await.is_ok_and(|bridges| !bridges.is_empty())
    }
}

impl web::Bridges for Bridges {
    fn list(&self) -> BoxFuture<'_, Result<Vec<PairedBridge>, Refusal>> {
        Box::pin(async { Ok(self.hue()?.list().await) })
    }

    fn pair(&self, address: String, by: String) -> BoxFuture<'_, Result<(), Refusal>> {
        let hue = self.hue();
        Box::pin(to_its_end(async move { hue?.pair(&address, Some(&by)).await.map(drop) }))
    }

    fn remove(&self, id: String, by: String) -> BoxFuture<'_, Result<(), Refusal>> {
        let hue = self.hue();
        Box::pin(to_its_end(async move { hue?.remove(&id, Some(&by)).await.map(drop) }))
    }
}
