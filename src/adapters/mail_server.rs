//! A TLS connection to a mail server, from the first byte or by STARTTLS. There is no other kind.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustls::{ClientConfig, pki_types::ServerName};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Take};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use url::Url;

use crate::shelves::Fault;

/// For connecting, and for any short exchange.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const MAX_PLAIN_BYTES: u64 = 16 * 1024;

pub(super) struct MailServer {
    url: Url,
    tls: Arc<ClientConfig>,
}

impl MailServer {
    pub(super) fn new(url: Url, tls: Arc<ClientConfig>) -> Self {
        Self { url, tls }
    }

    pub(super) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// If so, the server's greeting has been read by the time that `connect` returns.
    pub(super) fn uses_starttls(&self) -> bool {
        matches!(self.url.scheme(), "imap" | "smtp")
    }

    pub(super) async fn connect(&self) -> Result<TlsStream<TcpStream>, Fault> {
        let port = self.url.port().unwrap_or(match self.url.scheme() {
            "imap" => 143,
            "imaps" => 993,
            "smtp" => 587,
            _ => 465,
        });
        let connecting = async {
            let mut socket = TcpStream::connect((self.host(), port)).await?;
            socket.set_nodelay(true)?;
            if self.uses_starttls() {
                self.start_tls(&mut socket).await?;
            }
            let name = ServerName::try_from(self.host().to_owned()).map_err(io::Error::other)?;
            TlsConnector::from(self.tls.clone()).connect(name, socket).await
        };
        let (error, advice) = match tokio::time::timeout(PATIENCE, connecting).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidMessage(_)) => {
                    (error, "; for STARTTLS, use imap:// or smtp://")
                }
                _ => (error, ""),
            },
            // A server that expects TLS at once waits for us, as we wait for its greeting.
            Err(_) if self.uses_starttls() => (
                io::ErrorKind::TimedOut.into(),
                "; if this port is for TLS, use imaps:// or smtps://",
            ),
            Err(_) => (io::ErrorKind::TimedOut.into(), ""),
        };
        let error = crate::tls::explain(error);
        Err(Fault::Network(format!("{}:{port}: {error}{advice}", self.host())))
    }

    /// Whatever else came in the clear is dropped with the buffer, so it cannot pass for a reply.
    async fn start_tls(&self, socket: &mut TcpStream) -> io::Result<()> {
        let dialogue = match self.url.scheme() {
            "imap" => &[("", "* OK"), ("S STARTTLS\r\n", "S OK")][..],
            _ => &[("", "220"), ("EHLO [127.0.0.1]\r\n", "250"), ("STARTTLS\r\n", "220")],
        };
        let mut plain = BufReader::new(socket).take(MAX_PLAIN_BYTES);
        for (command, expected) in dialogue {
            plain.get_mut().write_all(command.as_bytes()).await?;
            if !reply(&mut plain, command.is_empty()).await?.starts_with(expected) {
                return Err(io::Error::other("it refused STARTTLS, and TLS is required"));
            }
        }
        Ok(())
    }
}

/// The last line of a reply in either protocol.
async fn reply(plain: &mut Take<BufReader<&mut TcpStream>>, is_first: bool) -> io::Result<String> {
    loop {
        let mut line = String::new();
        plain.read_line(&mut line).await?;
        let goes_on = line.get(3..4) == Some("-") || (line.starts_with('*') && !is_first);
        if !goes_on {
            return Ok(line.to_uppercase());
        }
    }
}

pub(super) fn lost(cause: impl std::fmt::Display) -> Fault {
    Fault::Network(cause.to_string())
}

pub(super) async fn within<T>(
    time: Duration,
    exchange: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late = |_| lost(format_args!("no answer within {} s", time.as_secs()));
    tokio::time::timeout(time, exchange).await.map_err(late)?
}
