//! HTTP to an account's server. Its credentials go to that server and to no other, and no error
//! holds an address: a feed's address can be its only secret.

use std::sync::Arc;
use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::TryStreamExt;
use http_body_util::{BodyExt, Limited};
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, Request, StatusCode, body::Incoming};
use percent_encoding::percent_decode_str;
use rustls::pki_types::ServerName;
use secrecy::ExposeSecret;
use tokio::io::{AsyncBufRead, AsyncReadExt};
use tokio::{net::TcpStream, time::timeout};
use tokio_util::io::StreamReader;
use url::Url;

use super::http_client::Connection;
use crate::config::SettingsError;
use crate::model::{Code, Refusal, text};
use crate::shelves::{Account, Fault};

const CONNECT: Duration = Duration::from_secs(5);
/// For the head of an answer, and again for its body.
pub const ANSWER: Duration = Duration::from_secs(20);
const MAX_REDIRECTS: usize = 5;

pub struct Site {
    pub url: Url,
    authorization: Option<HeaderValue>,
    tls: Arc<rustls::ClientConfig>,
}

#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub method: &'static str,
    pub headers: &'a [(&'static str, &'a str)],
    pub body: &'a str,
}

pub struct Answer {
    pub status: StatusCode,
    headers: HeaderMap,
    /// Where it came from, after redirects.
    pub url: Url,
    body: Incoming,
    connection: Connection,
}

impl Site {
    pub fn new(url: Url, authorization: Option<String>, tls: Arc<rustls::ClientConfig>) -> Self {
        let mut authorization = authorization.and_then(|value| HeaderValue::try_from(value).ok());
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));
        Self { url, authorization, tls }
    }

    pub fn of(account: &Account) -> Result<Self, SettingsError> {
        let settings = &account.settings;
        let mut url = settings.url.clone().ok_or_else(|| SettingsError::new("url is missing"))?;
        let pair = match (settings.login(), &account.password, url.password()) {
            (Some(login), Some(password), _) => {
                Some(format!("{login}:{}", password.expose_secret()).into_bytes())
            }
            (_, _, Some(password)) => {
                Some(percent_decode_str(&format!("{}:{password}", url.username())).collect())
            }
            _ => None,
        };
        let _ = (url.set_username(""), url.set_password(None));
        let basic = pair.map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair)));
        Ok(Self::new(url, basic, crate::tls::client(settings.ca_file.as_deref())?))
    }

    /// For what is safe to send again. Another server is followed to only if `roam` allows it,
    /// over TLS and without the credentials.
    pub async fn read(&self, url: &Url, ask: Ask<'_>, roam: bool) -> Result<Answer, Fault> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let is_own = is_same_site(&self.url, &url);
            if !(is_own || roam && url.scheme() == "https") {
                return Err(unusable(&format!(
                    "The server points to another one, {}, which is not followed. If that is right, put it in url",
                    text::quoted(&url.origin().ascii_serialization())
                )));
            }
            let answer = self.send(self.connect(&url).await?, &url, ask).await?;
            match (answer.status.as_u16(), answer.header(header::LOCATION)) {
                (301..=303 | 307 | 308, Some(next)) => {
                    url = url
                        .join(next)
                        .map_err(|_| unusable("The server redirects to no valid address"))?;
                }
                (401, _) if is_own && self.authorization.is_some() => return Err(Fault::Password),
                (401, _) if is_own => {
                    return Err(unusable(
                        "The server wants a sign-in: give a username (--username)",
                    ));
                }
                _ => return Ok(answer),
            }
        }
        Err(unusable("The server redirects in a circle"))
    }

    /// Each request has a connection of its own, so a failure here means that nothing was sent.
    pub async fn connect(&self, url: &Url) -> Result<Connection, Fault> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let connect = async {
            let tcp = TcpStream::connect((&*host, url.port_or_known_default().unwrap_or(443)))
                .await
                .map_err(network)?;
            tcp.set_nodelay(true).map_err(network)?;
            if url.scheme() == "http" {
                return Connection::over(tcp).await.map_err(network);
            }
            let name = ServerName::try_from(host.clone()).map_err(network)?;
            let tls = tokio_rustls::TlsConnector::from(self.tls.clone()).connect(name, tcp).await;
            Connection::over(tls.map_err(crate::tls::explain).map_err(network)?)
                .await
                .map_err(network)
        };
        timeout(CONNECT, connect).await.unwrap_or_else(|_| Err(silence()))
    }

    pub async fn send(
        &self,
        mut connection: Connection,
        url: &Url,
        ask: Ask<'_>,
    ) -> Result<Answer, Fault> {
        let mut request = ask.request(url)?;
        if let Some(value) = self.authorization.as_ref().filter(|_| is_same_site(&self.url, url)) {
            request.headers_mut().insert(header::AUTHORIZATION, value.clone());
        }
        let answer = timeout(ANSWER, connection.send(request)).await.map_err(|_| silence())?;
        let (head, body) = answer.map_err(network)?.into_parts();
        Ok(Answer {
            status: head.status,
            headers: head.headers,
            url: url.clone(),
            body,
            connection,
        })
    }
}

impl Ask<'_> {
    pub fn request(&self, url: &Url) -> Result<Request<String>, Fault> {
        let request = Request::builder()
            .method(self.method)
            .uri(&url[url::Position::BeforePath..url::Position::AfterQuery])
            .header(header::HOST, &url[url::Position::BeforeHost..url::Position::AfterPort])
            .header(header::USER_AGENT, concat!("Hearthgate/", env!("CARGO_PKG_VERSION")));
        let request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, *value));
        request.body(self.body.to_owned()).map_err(network)
    }
}

impl Answer {
    pub fn header(&self, name: header::HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn successful(self) -> Result<Self, Fault> {
        match self.status.as_u16() {
            200..300 => Ok(self),
            408 | 429 | 500.. => Err(Fault::Network(format!("it answered {}", self.status))),
            _ => Err(unusable(&format!("The server answered {}", self.status))),
        }
    }

    /// Fails after `limit` bytes.
    pub fn stream(self, limit: usize) -> impl AsyncBufRead + Send + Unpin {
        let Self { body, connection, .. } = self;
        let chunks = Limited::new(body, limit).into_data_stream().map_err(move |error| {
            // The body can be read only for as long as its connection is kept.
            let _ = &connection;
            match error.is::<http_body_util::LengthLimitError>() {
                true => {
                    std::io::Error::other(format!("its answer is larger than {} MiB", limit >> 20))
                }
                false => std::io::Error::other(error),
            }
        });
        StreamReader::new(chunks)
    }

    pub async fn bytes(self, limit: usize) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        let read = timeout(ANSWER, self.stream(limit).read_to_end(&mut bytes)).await;
        read.map_err(|_| silence())?.map_err(network)?;
        Ok(bytes)
    }
}

/// The same scheme, host and port, or that host's own step up to TLS. iCloud keeps each user's
/// calendars on another of its hosts than the one that is signed in to.
fn is_same_site(own: &Url, other: &Url) -> bool {
    let is_icloud = |url: &Url| {
        url.scheme() == "https"
            && url.domain().is_some_and(|host| {
                host.ends_with(".icloud.com") || host.ends_with(".icloud.com.cn")
            })
    };
    let is_plain_tls = other.scheme() == "https" && other.port().is_none();
    own.origin() == other.origin()
        || is_plain_tls
            && (own.host() == other.host() && own.port().is_none()
                || is_icloud(own) && is_icloud(other))
}

pub fn network(error: impl ToString) -> Fault {
    Fault::Network(error.to_string())
}

pub fn silence() -> Fault {
    network("no answer in time")
}

/// A fault that trying again will not mend.
pub fn unusable(sentence: &str) -> Fault {
    Refusal { retryable: false, ..Refusal::new(Code::SourceUnavailable, format!("{sentence}.")) }
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_stay_with_their_own_site() {
        for (own, other, shared) in [
            ("https://dav.example.test/a", "https://dav.example.test:443/b", true),
            ("http://dav.example.test/", "https://dav.example.test/", true),
            ("https://dav.example.test/", "http://dav.example.test/", false),
            ("https://dav.example.test/", "https://dav.example.test:8443/", false),
            ("https://dav.example.test/", "https://other.example.test/", false),
            ("https://caldav.icloud.com/", "https://p12-caldav.icloud.com:443/1/", true),
            ("https://caldav.icloud.com/", "http://p12-caldav.icloud.com/", false),
            ("https://caldav.icloud.com/", "https://p12.icloud.com.example.test/", false),
            ("https://dav.example.test/", "https://p12-caldav.icloud.com/", false),
        ] {
            assert_eq!(
                is_same_site(&own.parse().unwrap(), &other.parse().unwrap()),
                shared,
                "{other}"
            );
        }
    }
}
