//! Running as the state folder's owner: on HTTP, or behind a stdio server.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures::{FutureExt, future::BoxFuture};
use tokio::io::BufReader;
use tokio::net::{TcpListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::control::{self, Request};
use super::folder::{self, Ownership, Role};
use super::{App, Error, Purpose, cap, disk};
use crate::config::{self, Config};
use crate::http::{Guard, Server};
use crate::writes::TokenHolders;
use crate::{mcp, store, tls, web};

/// How long a stop waits for running writes. Any still running are `unknown` at the next start.
const GRACE: Duration = Duration::from_secs(5);

pub struct Running {
    /// Where HTTP is served, if it is.
    pub address: Option<SocketAddr>,
    stop: CancellationToken,
    supervisor: JoinHandle<()>,
}

impl Running {
    pub async fn serve_http(config: &Config, http: &config::Http) -> Result<Self, Error> {
        let ownership = take_folder(config).await?;
        let tls = http
            .cert_file
            .as_deref()
            .zip(http.key_file.as_deref())
            .map(|(cert, key)| tls::server(cert, key))
            .transpose()?;
        let app = App::open(config, Purpose::Network).await?;
        let listener = bind(http.listen).await?;
        let address = listener.local_addr()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let mut hosts = http.allowed_hosts.clone();
        hosts.extend(http.public_url.as_ref().map(ToString::to_string));
        let server = Server { router: app.routes(http), guard: Guard::new(&hosts), tls };
        let running = Self::own(app, ownership, vec![server.serve(listener).boxed()]).await?;
        tracing::info!("listening on {scheme}://{address}");
        Ok(Self { address: Some(address), ..running })
    }

    pub async fn stop(self) {
        self.stop.cancel();
        let _ = self.supervisor.await;
    }

    /// `servers` run until the stop. An owner with none gives way to a service that wants the folder.
    pub(super) async fn own(
        app: Arc<App>,
        ownership: Ownership,
        servers: Vec<BoxFuture<'static, ()>>,
    ) -> Result<Self, Error> {
        app.channels.add(Arc::new(TokenHolders(app.approvers.clone())));
        let (stop, mut tasks) = (CancellationToken::new(), JoinSet::new());
        app.reach_people(!servers.is_empty(), &mut tasks).await?;
        // Agents on HTTP need no socket, so their reads go on in a folder that has no room for one.
        let listener = match ownership.listen() {
            Err(_) if !servers.is_empty() => ownership.listen_when_possible().boxed(),
            listener => std::future::ready(listener?).boxed(),
        };
        let (served, hand_over) = (app.clone(), servers.is_empty().then(|| stop.clone()));
        tasks.spawn(listener.then(|listener| control::serve(served, listener, hand_over)));
        tasks.spawn(disk::report(app.store.trouble(), app.channels.clone()));
        tasks.spawn(app.book.clone().keep_up());
        let (mirror, store) = (app.home.mirror.clone(), app.store.clone());
        tasks.spawn(async move { mirror.keep_links(&store).await });
        if let Some(broker) = &app.broker {
            let (book, mirror) = (app.book.clone(), app.home.mirror.clone());
            tasks.spawn(broker.clone().publish_as_owner(&app.store, book, mirror).await?);
        }
        tasks.spawn(app.tools.cap.feeds.clone().keep_tidy());
        let audit = app.audit.clone();
        tasks.spawn(async move { audit.keep_refusals().await });
        for server in servers {
            tasks.spawn(server);
        }
        let stopped = stop.clone();
        let supervisor = tokio::spawn(async move {
            tokio::select! {
                () = stopped.cancelled() => {}
                // Without one of these tasks it would seem well, and hear no phone or record no
                // refusal. An exit is as safe as a kill, and gets it restarted.
                () = first_panic(&mut tasks) => {
                    tracing::error!("stopping, after a fault in Hearthgate. Please report this log");
                    std::process::exit(1);
                }
            }
            tasks.shutdown().await;
            let _ = tokio::time::timeout(GRACE, app.writes.stop()).await;
            app.book.catch_up().await;
            app.audit.flush().await;
            drop((app, ownership));
        });
        Ok(Self { address: None, stop, supervisor })
    }
}

impl App {
    /// All that the `[http]` port serves.
    pub(super) fn routes(self: &Arc<Self>, http: &config::Http) -> Router {
        self.mcp_routes().merge(web::routes(self.web_parts(http)))
    }

    pub(super) fn mcp_routes(&self) -> Router {
        mcp::routes(self.agents.clone(), self.audit.clone(), self.tools.clone())
    }
}

async fn first_panic(tasks: &mut JoinSet<()>) {
    while let Some(ended) = tasks.join_next().await {
        if ended.is_err_and(|error| error.is_panic()) {
            return;
        }
    }
    std::future::pending().await
}

/// Becomes the state folder's owner, in place of a stdio server if need be.
pub(super) async fn take_folder(config: &Config) -> Result<Ownership, Error> {
    loop {
        match folder::claim(&config.state_dir).await? {
            Role::Owner(ownership) => {
                // The snapshot of a backup that never ended would get into a later one, stale.
                store::end_backup(&config.state_dir)?;
                return Ok(ownership);
            }
            Role::Guest(mut stream) => {
                drop(control::exchange(&mut stream, &Request::HandOver).await?)
            }
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub(super) async fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address).await.map_err(|error| {
        let advice = match error.kind() {
            std::io::ErrorKind::AddrInUse => {
                ". Stop what uses that port, such as `hearthgate demo`, or choose another"
            }
            _ => "",
        };
        Error::Failed(format!("cannot listen on {address}: {error}{advice}"))
    })
}

/// Serves MCP on stdio until the input ends or `stop` completes. It opens no port.
pub async fn serve_stdio(
    config: &Config,
    agent: Option<String>,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let mut owned = None;
    let first = attach(config, &agent, &mut owned).await;
    let ended = match first {
        Err(error) => Err(error),
        Ok(first) => {
            let again = async || {
                attach(config, &agent, &mut owned).await.map_err(|error| error.to_string())
            };
            tokio::select! {
                ended = mcp::relay(first, again, BufReader::new(tokio::io::stdin()), tokio::io::stdout()) => ended.map_err(Error::from),
                () = stop => Ok(()),
            }
        }
    };
    if let Some(running) = owned {
        running.stop().await;
    }
    ended
}

/// Opens an MCP session with the folder's owner, and first becomes that owner if there is none.
async fn attach(
    config: &Config,
    agent: &Option<String>,
    owned: &mut Option<Running>,
) -> Result<UnixStream, Error> {
    loop {
        match folder::claim(&config.state_dir).await? {
            Role::Owner(ownership) => {
                *owned = Some(
                    Running::own(App::open(config, Purpose::Local).await?, ownership, Vec::new())
                        .await?,
                )
            }
            Role::Guest(_) if agent.is_none() && cap::owner_differs(config).await => {
                return cap::serve_apart(config).await;
            }
            Role::Guest(mut stream) => {
                control::exchange(&mut stream, &Request::Mcp { agent: agent.clone() }).await?;
                return Ok(stream);
            }
        }
    }
}

/// Past a limit on file size a write then fails as on a full disk, in place of ending the process.
pub fn survive_file_size_limit() -> Result<(), Error> {
    const SIGXFSZ: i32 = 25;
    Ok(signal(SignalKind::from_raw(SIGXFSZ)).map(drop)?)
}

/// Completes on Ctrl-C or SIGTERM. The signals are caught from this call on.
pub fn stop_signal() -> Result<impl Future<Output = ()>, Error> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_task_that_panics_ends_the_service() {
        let (mut tasks, hour) = (JoinSet::new(), Duration::from_secs(3600));
        tasks.spawn(async {});
        tasks.spawn(std::future::pending()).abort();
        assert!(tokio::time::timeout(hour, first_panic(&mut tasks)).await.is_err());

        tasks.spawn(std::future::pending());
        tasks.spawn(async { panic!("a bug") });
        assert!(tokio::time::timeout(hour, first_panic(&mut tasks)).await.is_ok());
    }
}
