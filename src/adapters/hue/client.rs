//! HTTPS to one bridge. A client that holds the application key always holds a pin too.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper::{Method, Request, StatusCode, header};
use rustls::{ClientConfig, pki_types::ServerName};
use secrecy::{ExposeSecret, SecretString};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{address::Address, pin};
use crate::adapters::http_client::{self, Connection};

pub const RESOURCES: &str = "/clip/v2/resource";
/// For every answer but the list of all resources.
pub const SMALL_ANSWER: usize = 256 << 10;

const CONNECT: Duration = Duration::from_secs(5);
/// The event stream is silent while nothing happens. A bridge that has restarted answers such a
/// probe with a reset.
const PROBE_AFTER: Duration = Duration::from_secs(10);

/// Each is the end of a sentence that begins with the bridge's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot be reached: {0}")]
    Unreachable(#[from] io::Error),
    #[error("did not answer in time")]
    Silent,
    #[error("lost its connection")]
    Closed,
    #[error(
        "shows another certificate than when it was paired, so it is sent nothing. If the bridge was updated, replaced or given a new address, its owner should pair it again"
    )]
    CertificateChanged,
    #[error("no longer accepts Hearthgate's key. Its owner should pair it again")]
    KeyRefused,
    #[error("answered {0}")]
    Status(StatusCode),
    #[error("sent an answer larger than {} KiB", .0 >> 10)]
    TooLarge(usize),
    #[error("sent an answer that is not a Hue bridge's")]
    Unexpected,
}

impl From<http_client::Error> for Error {
    fn from(error: http_client::Error) -> Self {
        match error {
            http_client::Error::TooLarge(limit) => Self::TooLarge(limit),
            http_client::Error::Broken(_) => Self::Closed,
        }
    }
}

pub struct Client {
    address: Address,
    tls: Arc<ClientConfig>,
    key: Option<SecretString>,
}

impl Client {
    pub fn new(address: Address, fingerprint: &str, key: Option<SecretString>) -> Self {
        Self { address, tls: pin::trusting(Some(fingerprint)), key }
    }

    /// The fingerprint of whoever is at this address. They are sent no request.
    pub async fn meet(address: &Address) -> Result<String, Error> {
        let stream = within(CONNECT, handshake(address, pin::trusting(None))).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        certificate.map(pin::fingerprint).ok_or(Error::Unexpected)
    }

    pub async fn connect(&self) -> Result<Connection, Error> {
        let stream = within(CONNECT, handshake(&self.address, self.tls.clone())).await?;
        Ok(Connection::over(stream).await?)
    }

    pub fn request(
        &self,
        method: Method,
        path: &str,
        json: String,
    ) -> Result<Request<String>, Error> {
        let mut request = Request::builder().method(method).uri(path);
        request = request.header(header::HOST, self.address.to_string());
        if !json.is_empty() {
            request = request.header(header::CONTENT_TYPE, "application/json");
        }
        if let Some(key) = &self.key {
            request = request.header("hue-application-key", key.expose_secret());
        }
        request.body(json).map_err(|_| Error::Unexpected)
    }

    /// One request on a connection of its own.
    pub async fn ask(
        &self,
        method: Method,
        path: &str,
        json: String,
        limit: usize,
    ) -> Result<Bytes, Error> {
        let request = self.request(method, path, json)?;
        let (status, answer) = self.connect().await?.exchange(request, limit).await?;
        accept(status).map(|()| answer)
    }

    pub async fn read(&self, path: &str, limit: usize) -> Result<Bytes, Error> {
        self.ask(Method::GET, path, String::new(), limit).await
    }
}

pub fn accept(status: StatusCode) -> Result<(), Error> {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Error::KeyRefused),
        _ if status.is_success() => Ok(()),
        _ => Err(Error::Status(status)),
    }
}

pub async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(time, work).await.unwrap_or(Err(Error::Silent))
}

async fn handshake(
    address: &Address,
    tls: Arc<ClientConfig>,
) -> Result<tokio_rustls::client::TlsStream<TcpStream>, Error> {
    let name = ServerName::try_from(address.name()).map_err(io::Error::other)?;
    let stream = TcpStream::connect((address.name(), address.port)).await?;
    stream.set_nodelay(true)?;
    let probes = TcpKeepalive::new().with_time(PROBE_AFTER).with_interval(PROBE_AFTER);
    SockRef::from(&stream).set_tcp_keepalive(&probes)?;
    TlsConnector::from(tls).connect(name, stream).await.map_err(|error| {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) == Some(&pin::MISMATCH) {
            true => Error::CertificateChanged,
            false => Error::Unreachable(error),
        }
    })
}
