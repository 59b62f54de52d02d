//! One HTTP/1.1 connection as a client. It has no pool, follows no redirect, and never sends a
//! request again by itself.

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{Request, Response, StatusCode, body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the answer is larger than {} KiB", .0 >> 10)]
    TooLarge(usize),
    #[error(transparent)]
    Broken(#[from] Box<dyn std::error::Error + Send + Sync>),
}

impl From<hyper::Error> for Error {
    fn from(error: hyper::Error) -> Self {
        Self::Broken(error.into())
    }
}

/// Dropping it closes the connection.
pub struct Connection {
    sender: http1::SendRequest<String>,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

impl Connection {
    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self, Error> {
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        Ok(Self { sender, _driver: AbortOnDropHandle::new(tokio::spawn(driver)) })
    }

    /// Whether it can take a further request.
    pub async fn is_open(&mut self) -> bool {
        self.sender.ready().await.is_ok()
    }

    /// For an answer that is read as it comes.
    pub async fn send(&mut self, request: Request<String>) -> Result<Response<Incoming>, Error> {
        Ok(self.sender.send_request(request).await?)
    }

    /// Reads the whole answer, of at most `limit` bytes.
    pub async fn exchange(
        &mut self,
        request: Request<String>,
        limit: usize,
    ) -> Result<(StatusCode, Bytes), Error> {
        let (head, body) = self.send(request).await?.into_parts();
        match Limited::new(body, limit).collect().await {
            Ok(body) => Ok((head.status, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge(limit)),
            Err(error) => Err(error.into()),
        }
    }
}
