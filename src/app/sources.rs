//! The thread on which sources run, so that neither they nor agents wait for the other.

use std::sync::Arc;

use tokio::sync::oneshot;

use crate::home::Home;

/// Dropping it stops the sources.
pub(super) struct Sources {
    _stop: oneshot::Sender<()>,
}

impl Sources {
    pub fn start(home: Arc<Home>) -> std::io::Result<Self> {
        let (_stop, stopped) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new().name("sources".into()).spawn(move || {
            runtime.block_on(futures::future::select(Box::pin(home.run()), stopped));
            runtime.shutdown_background();
        })?;
        Ok(Self { _stop })
    }
}
