//! Running under Home Assistant's Supervisor, on three ports:
//!
//! - the `[http]` port, which the Supervisor publishes on the LAN;
//! - one for ingress, which serves the panel to the Supervisor alone;
//! - one for Home Assistant's own MCP client.

mod assist;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::extract::Request;
use backon::{ExponentialBuilder, Retryable};
use futures::FutureExt;
use tokio::net::TcpListener;

use super::serve::{self, Running};
use super::{App, Error, Purpose};
use crate::adapters::supervisor::{self, Installed, Supervisor};
use crate::config::{self, Addon, Config, SettingsError};
use crate::http::{Guard, Peer, Server};
use crate::web;

/// The gateway of the Supervisor's network, from which Home Assistant connects.
const CORE: IpAddr = IpAddr::V4(Ipv4Addr::new(172, 30, 32, 1));
const SUPERVISOR: IpAddr = IpAddr::V4(Ipv4Addr::new(172, 30, 32, 2));
const INGRESS_PORT: u16 = 8099;
const CORE_PORT: u16 = 8766;
/// Marks that the sidebar and the watchdog were turned on. After that they are the owner's.
const SWITCHED_ON: &str = "addon.switched_on";

impl Running {
    pub async fn serve_addon(mut config: Config) -> Result<Self, Error> {
        let supervisor = Supervisor::new(config.secret(Addon::TOKEN_ENV, "the add-on")?);
        let (installed, machine) = patiently(|| async {
            tokio::try_join!(supervisor.installed(), supervisor.machine_name())
        })
        .await?;
        let mut http = config.http.clone().unwrap_or_default();
        if http.public_url.is_none() {
            let url = lan_address(&installed, machine, http.listen.port());
            http.public_url = Some(config::parse_web_address(&url).map_err(SettingsError::new)?);
        }
        http.allowed_hosts.push(http.base_url());
        config.http = Some(http.clone());
        config.panel_path = Some(format!("/app/{}", installed.slug));

        let ownership = serve::take_folder(&config).await?;
        let app = App::open(&config, Purpose::Network).await?;
        let published = Server {
            router: app.routes(&http).layer(axum::middleware::map_request(hide_gateway)),
            guard: Guard::new(&http.allowed_hosts),
            tls: None,
        };
        let ingress = Server {
            router: web::ingress_routes(app.web_parts(&http), SUPERVISOR),
            guard: Guard::behind_ingress(),
            tls: None,
        };
        let for_core = Server {
            router: app.mcp_routes(),
            guard: Guard::new(std::slice::from_ref(&installed.hostname)),
            tls: None,
        };
        let mut jobs = vec![
            published.serve(serve::bind(http.listen).await?).boxed(),
            ingress.serve(listen(INGRESS_PORT).await?).boxed(),
            for_core.serve(listen(CORE_PORT).await?).boxed(),
        ];
        let offer = assist::Offer {
            app: app.clone(),
            wanted: config.addon.is_some_and(|addon| addon.connect_assist),
            base_url: format!("http://{}:{CORE_PORT}/mcp", installed.hostname),
        };
        let first_start = app.clone();
        jobs.push(Box::pin(async move {
            let switches = async {
                if let Err(error) = switch_on_once(&first_start, &supervisor).await {
                    tracing::warn!("the sidebar entry and the watchdog are still off: {error}");
                }
            };
            tokio::join!(switches, offer.keep(&supervisor));
        }));
        let running = Self::own(app, ownership, jobs).await?;
        tracing::info!("listening on {}. The panel is in Home Assistant", http.base_url());
        Ok(running)
    }
}

impl From<supervisor::Error> for Error {
    fn from(error: supervisor::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// With its port closed, only other add-ons reach this one.
fn lan_address(installed: &Installed, machine: Option<String>, port: u16) -> String {
    let machine = machine.as_deref().and_then(|name| name.split('.').next());
    match installed.published(port) {
        Some(port) => format!("{}.local:{port}", machine.unwrap_or("homeassistant")),
        None => format!("{}:{port}", installed.hostname),
    }
}

/// Docker relays some clients of a published port, such as those on IPv6, from the gateway's
/// address. So on that port nobody counts as Home Assistant.
async fn hide_gateway(mut request: Request) -> Request {
    if let Some(Peer(peer)) = request.extensions_mut().get_mut()
        && peer.ip() == CORE
    {
        peer.set_ip(Ipv4Addr::UNSPECIFIED.into());
    }
    request
}

async fn listen(port: u16) -> Result<TcpListener, Error> {
    serve::bind(SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))).await
}

async fn switch_on_once(app: &App, supervisor: &Supervisor) -> Result<(), Error> {
    if !app.store.read(|tx| tx.choice::<bool>(SWITCHED_ON)).await? {
        patiently(|| supervisor.turn_on_sidebar_and_watchdog()).await?;
        app.store.write(|tx| tx.save_choice(SWITCHED_ON, &true)).await?;
    }
    Ok(())
}

/// The Supervisor restarts to update itself, and nothing starts an add-on again that gave up.
async fn patiently<T, F: Future<Output = Result<T, supervisor::Error>>>(
    call: impl FnMut() -> F,
) -> Result<T, supervisor::Error> {
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(10))
        .without_max_times();
    let mut told = false;
    call.retry(pauses)
        .sleep(tokio::time::sleep)
        .when(supervisor::Error::may_pass)
        .notify(|error, _| {
            if !std::mem::replace(&mut told, true) {
                tracing::warn!("{error}. Waiting for it");
            }
        })
        .await
}
