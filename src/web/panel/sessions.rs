//! Sessions, CSRF tokens and the sign-in throttle. All of it is in memory, and ends with the process.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use axum::http::{HeaderMap, header};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use ring::hmac;
use tokio::time::Instant;

use crate::crypto::{self, Digest};

const COOKIE: &str = "hearthgate_session";
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// A further sign-in with the same token ends its oldest session.
const MAX_PER_TOKEN: usize = 16;
const MAX_SESSIONS: usize = 1024;
const TRIES_PER_MINUTE: NonZeroU32 = NonZeroU32::new(10).expect("not zero");

pub struct Sessions {
    /// Oldest first.
    open: Mutex<Vec<Session>>,
    csrf_key: hmac::Key,
    tries: DefaultKeyedRateLimiter<IpAddr>,
}

struct Session {
    cookie_hash: Digest,
    token_hash: Digest,
    began: Instant,
}

impl Sessions {
    pub fn new() -> Self {
        Self {
            open: Mutex::default(),
            csrf_key: hmac::Key::new(hmac::HMAC_SHA256, &crypto::random_bytes()),
            tries: RateLimiter::keyed(Quota::per_minute(TRIES_PER_MINUTE)),
        }
    }

    /// Counts one attempt to sign in from this address.
    pub fn may_try(&self, address: IpAddr) -> bool {
        self.tries.retain_recent();
        self.tries.check_key(&address).is_ok()
    }

    /// Gives the cookie's value.
    pub fn begin(&self, token_hash: Digest) -> String {
        let (cookie, mut open) = (crypto::random_token(), self.open.lock());
        let own = |session: &Session| session.token_hash == token_hash;
        if open.iter().filter(|session| own(session)).count() >= MAX_PER_TOKEN {
            open.iter().position(own).map(|oldest| open.remove(oldest));
        } else if open.len() >= MAX_SESSIONS {
            open.remove(0);
        }
        open.push(Session {
            cookie_hash: crypto::sha256(&cookie),
            token_hash,
            began: Instant::now(),
        });
        cookie
    }

    /// The hash of the approver's token that this session began with.
    pub fn token_hash(&self, cookie: &str) -> Option<Digest> {
        let (hash, open) = (crypto::sha256(cookie), self.open.lock());
        let session = open.iter().find(|session| session.cookie_hash == hash)?;
        (session.began.elapsed() < LIFETIME).then_some(session.token_hash)
    }

    pub fn end(&self, cookie: &str) {
        let hash = crypto::sha256(cookie);
        self.open.lock().retain(|session| session.cookie_hash != hash);
    }

    /// `claim` is a cookie's value or, under ingress, a user's id.
    pub fn csrf(&self, claim: &str) -> String {
        crypto::encode(hmac::sign(&self.csrf_key, claim.as_bytes()))
    }

    pub fn accepts_csrf(&self, claim: &str, csrf: &str) -> bool {
        let accepts = |tag: Vec<u8>| hmac::verify(&self.csrf_key, claim.as_bytes(), &tag).is_ok();
        crypto::decode(csrf).is_some_and(accepts)
    }
}

pub fn cookie(headers: &HeaderMap) -> Option<String> {
    // Cookies ignore ports, so other programs' come along, and need not be ASCII.
    let pairs = headers
        .get_all(header::COOKIE)
        .iter()
        .flat_map(|line| line.as_bytes().split(|&b| b == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .find(|(name, value)| *name == COOKIE && !value.is_empty())
        .map(|(_, value)| value.to_owned())
}

/// `Lax`, because a link in a notification must open the panel signed in. No GET changes anything.
pub fn set_cookie(value: &str, secure: bool) -> [(header::HeaderName, String); 1] {
    let seconds = if value.is_empty() { 0 } else { LIFETIME.as_secs() };
    let secure = if secure { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!("{COOKIE}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn sessions_are_bounded_in_number_and_in_time() {
        let sessions = Sessions::new();
        let other = sessions.begin([1; 32]);
        let own: Vec<_> = (0..=MAX_PER_TOKEN).map(|_| sessions.begin([2; 32])).collect();
        assert_eq!(sessions.token_hash(&own[0]), None);
        assert_eq!(sessions.token_hash(&own[1]), Some([2; 32]));
        assert_eq!(sessions.token_hash(&other), Some([1; 32]));
        tokio::time::advance(LIFETIME).await;
        assert_eq!(sessions.token_hash(&other), None);
    }
}
