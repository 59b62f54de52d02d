//! The one TLS stack: rustls on ring, with the CA roots built in.

use std::{io, path::Path, sync::Arc};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{CertificateError, ClientConfig, RootCertStore, ServerConfig, crypto::CryptoProvider};

use crate::config::SettingsError;

pub const NOT_SPOKEN: &str = "it does not speak TLS on this port";

/// Trusts the public roots, and the certificates in `ca_file`.
pub fn client(ca_file: Option<&Path>) -> Result<Arc<ClientConfig>, SettingsError> {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    if let Some(path) = ca_file {
        for certificate in certificates(path)? {
            roots.add(certificate).map_err(|error| SettingsError::in_file(path, error))?;
        }
    }
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(SettingsError::new)?;
    Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
}

pub fn server(cert_file: &Path, key_file: &Path) -> Result<Arc<ServerConfig>, SettingsError> {
    // A PEM error can quote a line of the key, so only an I/O error is passed on.
    let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| match error {
        rustls::pki_types::pem::Error::Io(error) => SettingsError::in_file(key_file, error),
        _ => SettingsError::in_file(key_file, "holds no private key in PEM form"),
    })?;
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(SettingsError::new)?
        .with_no_client_auth()
        .with_single_cert(certificates(cert_file)?, key)
        .map(Arc::new)
        .map_err(|error| SettingsError::in_file(cert_file, error))
}

/// A handshake's error, in plain words, with the remedy if it is the certificate that is refused.
pub fn explain(error: io::Error) -> io::Error {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
    let why = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(fault)) => match fault {
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => format!(
                "its certificate is not valid on {}; if that is not today, set this machine's clock",
                jiff::Timestamp::now().strftime("%F")
            ),
            _ => format!("{error}; for a private CA, set ca_file (--ca-file)"),
        },
        Some(rustls::Error::InvalidMessage(_)) => NOT_SPOKEN.to_owned(),
        _ => return error,
    };
    io::Error::new(error.kind(), why)
}

// rustls deprecates ring for its lack of post-quantum algorithms. Ring is small, and builds for
// static musl without a C++ toolchain.
#[allow(deprecated)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, SettingsError> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| SettingsError::in_file(path, error))?;
    if found.is_empty() {
        return Err(SettingsError::in_file(path, "holds no certificate in PEM form"));
    }
    Ok(found)
}
