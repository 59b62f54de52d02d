//! Ids and cursors: a few numbers, sealed with the account's key.
//!
//! A sealed text names no account or folder, and opens only with the key and for the purpose that
//! made it. So an id from another realm is as meaningless as a made-up one, and a draft's id is its
//! agent's proof of having written it. A person who edits that draft gives it a new place.

use ring::hmac;

use super::{Mailbox, readable};
use crate::crypto;
use crate::model::mail::Place;
use crate::shelves::{Desk, Grant};

const TAG: usize = 9;

#[derive(Clone, Copy, Debug)]
pub(super) enum Purpose<'a> {
    Mail,
    /// Holds the agent's name.
    Draft(&'a str),
    /// Holds the filters of the list.
    Cursor(&'a str),
}

pub(super) fn of(mailbox: &Mailbox, purpose: Purpose, place: Place) -> String {
    seal(&mailbox.account.key, purpose, &[place.folder, place.validity, place.uid])
}

pub(super) fn locate(desk: &Desk, purpose: Purpose, id: &str) -> Option<(Grant<Mailbox>, Place)> {
    readable(desk).into_iter().find_map(|mailbox| {
        let [folder, validity, uid] = open(&mailbox.account.key, purpose, id)?.try_into().ok()?;
        Some((mailbox, Place { folder, validity, uid }))
    })
}

/// Takes at most eight numbers. The same input gives the same text, so that ids are stable.
pub(super) fn seal(key: &hmac::Key, purpose: Purpose, numbers: &[u32]) -> String {
    let plain: Vec<u8> = numbers.iter().flat_map(|number| number.to_be_bytes()).collect();
    let (kind, detail) = match purpose {
        Purpose::Mail => (b"mail id", ""),
        Purpose::Draft(agent) => (b"draftid", agent),
        Purpose::Cursor(filters) => (b"listing", filters),
    };
    let signed = hmac::sign(key, &[kind, &crypto::sha256(detail)[..], &plain].concat());
    let tag = signed.as_ref().get(..TAG).unwrap_or_default();
    crypto::encode([tag, &masked(key, tag, &plain)].concat())
}

pub(super) fn open(key: &hmac::Key, purpose: Purpose, sealed: &str) -> Option<Vec<u32>> {
    let bytes = crypto::decode(sealed)?;
    let (tag, rest) = bytes.split_at_checked(TAG)?;
    let plain = masked(key, tag, rest);
    let numbers: Vec<_> = plain.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect();
    // Digests are compared, so that the time taken says nothing about the right tag.
    (crypto::sha256(seal(key, purpose, &numbers)) == crypto::sha256(sealed)).then_some(numbers)
}

fn masked(key: &hmac::Key, tag: &[u8], bytes: &[u8]) -> Vec<u8> {
    let mask = hmac::sign(key, &[b"masking", tag].concat());
    bytes.iter().zip(mask.as_ref()).map(|(byte, mask)| byte ^ mask).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_opens_only_for_its_key_and_purpose() {
        let [family, work] = [b"a", b"b"].map(|key| hmac::Key::new(hmac::HMAC_SHA256, key));
        let id = seal(&family, Purpose::Draft("cook"), &[1, 2, 3]);
        assert_eq!(open(&family, Purpose::Draft("cook"), &id), Some(vec![1, 2, 3]));
        assert_eq!(open(&work, Purpose::Draft("cook"), &id), None);
        assert_eq!(open(&family, Purpose::Draft("tutor"), &id), None);
        assert_eq!(open(&family, Purpose::Mail, &id), None);
        for at in 0..21 {
            let mut bytes = crypto::decode(&id).unwrap();
            bytes[at] ^= 1;
            assert_eq!(open(&family, Purpose::Draft("cook"), &crypto::encode(bytes)), None);
        }
    }
}
