//! Random tokens and digests.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::{digest, rand};

pub type Digest = [u8; 32];

pub fn sha256(data: impl AsRef<[u8]>) -> Digest {
    let mut out = Digest::default();
    out.copy_from_slice(digest::digest(&digest::SHA256, data.as_ref()).as_ref());
    out
}

pub fn random_bytes() -> [u8; 32] {
    rand::generate(&rand::SystemRandom::new()).expect("the system has no random source").expose()
}

/// A bearer token: 256 random bits, safe in a header, a URL and a shell.
pub fn random_token() -> String {
    format!("hg_{}", encode(random_bytes()))
}

/// A random id of `length` characters, five bits each, with none that is easily misread.
pub fn random_id(length: usize) -> String {
    const LETTERS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let letter = |byte: u8| LETTERS.get(usize::from(byte % 32)).copied().map(char::from);
    random_bytes().into_iter().take(length).filter_map(letter).collect()
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text).ok()
}
