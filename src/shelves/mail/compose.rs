//! Addresses as agents type them, and the bytes of a mail.

use std::time::UNIX_EPOCH;

use lettre::address::{Address, Envelope};
use lettre::message::{Mailbox, Mailboxes, header};

use super::mime;
use crate::model::mail::{Correspondent, Headers};
use crate::model::{Refusal, text};

const MAX_NAME: usize = 100;

/// Each item may itself be a list, as in a To header.
pub(super) fn recipients(key: &str, typed: &[String]) -> Result<Vec<Correspondent>, Refusal> {
    let mut all = Vec::new();
    for item in typed {
        let unclear = || {
            Refusal::invalid(format!(
                "{key} holds {}, which is no mail address. Write ann@example.org or \
                 \"Ann Lee\" <ann@example.org>, on one line. A name works only once it is remembered.",
                text::quoted(item)
            ))
        };
        let item = item.trim();
        if item.contains(char::is_control) {
            return Err(unclear());
        }
        let list = item.strip_prefix("mailto:").unwrap_or(item);
        let people = mime::people(list);
        // The parser is lenient. Nobody who was meant may be dropped, or taken for a name.
        let repeats = people.iter().filter(|person| person.has_address(&person.name)).count();
        if people.is_empty() || people.len() + repeats < list.matches('@').count() {
            return Err(unclear());
        }
        for person in &people {
            all.push(checked(person).map_err(|_| unclear())?);
        }
    }
    Ok(all)
}

/// For a contact, whose address must also do for an invitation.
pub fn one_address(typed: &str) -> Result<String, Refusal> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@.-_+'=".contains(c);
    match &recipients("value", &[typed.to_owned()])?[..] {
        [only] if only.address.chars().all(is_plain) => Ok(only.address.clone()),
        _ => {
            Err(Refusal::invalid("A contact has one plain mail address, such as ann@example.org."))
        }
    }
}

/// A plain address with its domain in ASCII, where a look-alike shows, and a name that cannot pass
/// for an address.
pub(super) fn checked(person: &Correspondent) -> Result<Correspondent, Refusal> {
    let address = || {
        let (user, domain) = person.address.rsplit_once('@')?;
        let url::Host::Domain(domain) = url::Host::parse(domain).ok()? else { return None };
        let is_plain = !user.contains(['"', ' ', '@']) && text::visible(user) == user;
        Address::new(user, domain).ok().filter(|_| is_plain)
    };
    let address = address().ok_or_else(|| no_address(person))?.to_string();
    let name = mime::line(&person.name, MAX_NAME);
    let misleads = name.contains(['@', '＠', '<', '>', '\\']) || name.contains("=?");
    Ok(Correspondent { name: if misleads { String::new() } else { name }, address })
}

/// The message with its Bcc header, and without.
pub(super) fn message(headers: &Headers, body: &str) -> Result<(String, String), Refusal> {
    let mailboxes = |people: &[Correspondent]| -> Result<Mailboxes, Refusal> {
        people.iter().map(mailbox).collect()
    };
    let sender = mailbox(headers.from.first().unwrap_or(&Correspondent::default()))?;
    // The builder insists on an envelope, which a draft may lack. It is not part of the bytes.
    let unused = Envelope::new(None, vec![sender.email.clone()]).map_err(unwritable)?;
    let bracketed = |id: &String| format!("<{id}>");
    let mut builder = lettre::Message::builder()
        .envelope(unused)
        .keep_bcc()
        .from(sender)
        .date(UNIX_EPOCH + headers.date.unwrap_or_default().as_duration().unsigned_abs())
        .message_id(headers.message_id.as_ref().map(bracketed))
        .subject(&headers.subject)
        .header(header::ContentType::TEXT_PLAIN);
    if !headers.to.is_empty() {
        builder = builder.header(header::To::from(mailboxes(&headers.to)?));
    }
    if !headers.cc.is_empty() {
        builder = builder.header(header::Cc::from(mailboxes(&headers.cc)?));
    }
    if !headers.bcc.is_empty() {
        builder = builder.header(header::Bcc::from(mailboxes(&headers.bcc)?));
    }
    if let Some(parent) = &headers.in_reply_to {
        builder = builder.in_reply_to(bracketed(parent));
    }
    if !headers.references.is_empty() {
        let thread: Vec<_> = headers.references.iter().map(bracketed).collect();
        builder = builder.references(thread.join(" "));
    }
    let mut message = builder.body(format!("{body}\n")).map_err(unwritable)?;
    let copy = String::from_utf8(message.formatted()).map_err(unwritable)?;
    message.headers_mut().remove::<header::Bcc>();
    let wire = String::from_utf8(message.formatted()).map_err(unwritable)?;

    // The preview is made from `headers`, so a mail program must read the same from the bytes.
    let read = mime::headers(copy.as_bytes());
    let [written, meant] =
        [&read, headers].map(|one| one.recipients().map(|to| &to.address).collect::<Vec<_>>());
    if read.subject != headers.subject || written != meant {
        return Err(unwritable("its subject or recipients would be read as something else"));
    }
    Ok((copy, wire))
}

fn mailbox(person: &Correspondent) -> Result<Mailbox, Refusal> {
    let name = Some(person.name.clone()).filter(|name| !name.is_empty());
    Ok(Mailbox::new(name, person.address.parse().map_err(|_| no_address(person))?))
}

fn no_address(person: &Correspondent) -> Refusal {
    let address = text::quoted(&person.address);
    Refusal::invalid(format!("{address} is no address that mail can be sent to or from."))
}

fn unwritable(cause: impl std::fmt::Display) -> Refusal {
    Refusal::invalid(format!("This mail cannot be written: {cause}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(typed: &str) -> Option<Vec<String>> {
        let people = recipients("to", &[typed.to_owned()]).ok()?;
        Some(people.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn addresses_are_read_as_people_type_them() {
        for (typed, meant) in [
            (" a@x.test ", &["a@x.test"][..]),
            ("mailto:a@x.test", &["a@x.test"]),
            ("a@x.test, B <b@x.test>; c@x.test", &["a@x.test", "B <b@x.test>", "c@x.test"]),
            ("\"Doe, Jö\" <j@x.test>", &["Doe, Jö <j@x.test>"]),
            ("\"a@x.test\" <a@x.test>", &["a@x.test"]),
            ("a@bücher.test", &["a@xn--bcher-kva.test"]),
        ] {
            assert_eq!(parsed(typed).unwrap(), meant, "{typed}");
        }
    }

    #[test]
    fn an_unclear_address_is_refused() {
        for typed in [
            "grandma",
            "grandma, a@x.test",
            "a@",
            "a@x.test b@x.test",
            "a@x.test\r\nBcc: b@x.test",
            "\"mum@x.test\" <thief@y.test>",
            "a@[127.0.0.1]",
        ] {
            assert_eq!(parsed(typed), None, "{typed}");
        }
    }

    #[test]
    fn the_bytes_say_what_the_preview_says() {
        let people = |typed: &str| recipients("to", &[typed.to_owned()]).unwrap();
        let long = "Grüße aus 東京 und ein langer Betreff ".repeat(8);
        for subject in ["", "Hi", long.trim(), &"x".repeat(400)] {
            let headers = Headers {
                subject: subject.to_owned(),
                from: people("me@x.test"),
                to: people("\"Doe, Jö \\\"J\\\"\" <j@x.test>, k@x.test"),
                bcc: people("secret@x.test"),
                message_id: Some("1@x.test".to_owned()),
                references: vec!["0@x.test".to_owned()],
                ..Headers::default()
            };
            let (copy, wire) = message(&headers, "Hello").unwrap();
            assert_eq!(mime::headers(copy.as_bytes()).to, headers.to);
            assert_eq!(mime::headers(wire.as_bytes()).references, headers.references);
            assert!(copy.contains("secret@x.test") && !wire.contains("secret"));
            let disguised = Headers { subject: "=?utf-8?q?other?=".to_owned(), ..headers };
            assert!(message(&disguised, "Hello").is_err());
        }
    }
}
