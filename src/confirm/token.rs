//! Confirmation tokens: `ID.MAC`, where the MAC binds agent, action, approver and expiry.

use ring::hmac;

use super::{Approver, Proposal};
use crate::crypto;

/// Has no `Debug` or `Display`, so that it stays out of logs.
#[derive(Clone, serde::Serialize)]
pub struct Token(String);

impl Token {
    /// What an agent sent. It proves nothing until the book has checked it.
    pub fn presented(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    pub(super) fn write_id(&self) -> &str {
        self.0.split_once('.').map_or("", |(id, _)| id)
    }

    pub(super) fn hash(&self) -> crypto::Digest {
        crypto::sha256(&self.0)
    }
}

/// Its key is made at each start and never stored, so a restored backup revives no token.
pub(super) struct Signer(hmac::Key);

impl Signer {
    pub fn new() -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, &crypto::random_bytes()))
    }

    pub fn sign(&self, proposal: &Proposal, approver: &Approver) -> Token {
        let mac = hmac::sign(&self.0, &claims(proposal, approver));
        Token(format!("{}.{}", proposal.id, crypto::encode(mac)))
    }

    pub fn accepts(&self, token: &Token, proposal: &Proposal, approver: &Approver) -> bool {
        let mac = token.0.split_once('.').and_then(|(_, mac)| crypto::decode(mac));
        token.write_id() == proposal.id
            && mac
                .is_some_and(|mac| hmac::verify(&self.0, &claims(proposal, approver), &mac).is_ok())
    }
}

fn claims(proposal: &Proposal, approver: &Approver) -> Vec<u8> {
    let Proposal { id, caller, action, expires_at, .. } = proposal;
    serde_json::to_vec(&(id, caller.name(), action, approver.name(), expires_at))
        .expect("an action always serialises")
}
