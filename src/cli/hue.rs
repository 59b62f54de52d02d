//! `hue pair|list|remove`.

use std::time::Duration;

use clap::Subcommand;
use tokio::time::Instant;

use super::output::{Exit, Output};
use crate::app::{self, Error, Request};
use crate::config::Config;
use crate::model::Code;

const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(2);

#[derive(Subcommand)]
pub enum HueCommand {
    /// Pair with a bridge, once its button is pressed
    Pair {
        /// Its IP address or host name
        address: String,
        /// How long to wait for the button
        #[arg(long, value_name = "SECONDS", default_value_t = 60)]
        wait: u16,
    },
    /// List the paired bridges
    List,
    /// Forget a bridge, its key and its devices
    Remove {
        /// Its number, id or address
        bridge: String,
    },
}

pub async fn run(config: &Config, command: HueCommand, output: &Output) -> Result<Exit, Error> {
    let answer = match command {
        HueCommand::Pair { address, wait } => pair(config, address, wait).await?,
        HueCommand::List => app::ask(config, Request::ListBridges).await?,
        HueCommand::Remove { bridge } => app::ask(config, Request::RemoveBridge(bridge)).await?,
    };
    output.show(&answer)?;
    Ok(Exit::Success)
}

/// The waiting is done here and not in the server, so that Ctrl-C ends it.
async fn pair(
    config: &Config,
    address: String,
    seconds: u16,
) -> Result<Box<serde_json::value::RawValue>, Error> {
    let deadline = Instant::now() + Duration::from_secs(seconds.into());
    let mut prompt = Some(format!("Press the bridge's round button within {seconds} seconds."));
    loop {
        match app::ask(config, Request::PairBridge(address.clone())).await {
            Err(Error::Refused(refusal))
                if refusal.code == Code::Unavailable && Instant::now() < deadline => {}
            ended => return ended,
        }
        if let Some(prompt) = prompt.take() {
            eprintln!("{prompt}");
        }
        tokio::time::sleep(BETWEEN_ATTEMPTS).await;
    }
}
