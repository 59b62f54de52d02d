//! Trust in one certificate. A bridge's own names no address and chains to no public root, so the
//! usual checks cannot pass.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ClientConfig, Resumption};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

use crate::{crypto, tls};

/// How a handshake fails when the certificate is another one.
pub const MISMATCH: Error =
    Error::InvalidCertificate(CertificateError::ApplicationVerificationFailure);

/// SHA-256, as browsers show it.
pub fn fingerprint(certificate: &CertificateDer) -> String {
    crypto::sha256(certificate).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// With no fingerprint any certificate passes, which is only for the first look at a bridge.
pub fn trusting(fingerprint: Option<&str>) -> Arc<ClientConfig> {
    let provider = tls::provider();
    let pin = Pin {
        fingerprint: fingerprint.map(str::to_owned),
        algorithms: provider.signature_verification_algorithms,
    };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring has the default protocol versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(pin))
        .with_no_client_auth();
    // A resumed session shows no certificate.
    config.resumption = Resumption::disabled();
    Arc::new(config)
}

#[derive(Debug)]
struct Pin {
    fingerprint: Option<String>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Anyone can copy a certificate. The signatures show that the peer holds its private key.
impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.fingerprint {
            Some(pinned) if *pinned != fingerprint(certificate) => Err(MISMATCH),
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use rustls::sign::{CertifiedKey, SingleCertAndKey};
    use rustls::{ServerConfig, pki_types::PrivateKeyDer, version};
    use tokio_rustls::{TlsAcceptor, TlsConnector};

    use super::*;

    #[tokio::test]
    async fn the_pinned_certificate_passes_only_with_its_own_key() {
        let [bridge, other] = ["bridge", "other"]
            .map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
        let pinned = trusting(Some(&fingerprint(bridge.cert.der())));
        for version in [&version::TLS12, &version::TLS13] {
            for (shown, signer, passes) in
                [(&bridge, &bridge, true), (&other, &other, false), (&bridge, &other, false)]
            {
                let key = PrivateKeyDer::Pkcs8(signer.signing_key.serialize_der().into());
                let key = tls::provider().key_provider.load_private_key(key).unwrap();
                let identity = CertifiedKey::new(vec![shown.cert.der().clone()], key);
                let server = ServerConfig::builder_with_provider(tls::provider())
                    .with_protocol_versions(&[version])
                    .unwrap()
                    .with_no_client_auth()
                    .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
                let (near, far) = tokio::io::duplex(1 << 16);
                let name = ServerName::try_from("hue.test").unwrap();
                let (client, _) = tokio::join!(
                    TlsConnector::from(pinned.clone()).connect(name, near),
                    TlsAcceptor::from(Arc::new(server)).accept(far),
                );
                assert_eq!(client.is_ok(), passes, "{version:?}");
            }
        }
    }
}
