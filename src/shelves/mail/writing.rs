//! From an agent's fields to a saved draft or a proposed mail.

use governor::clock::Clock;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ids::{self, Purpose};
use super::{DRAFTS_PER_HOUR, Mailbox, compose, mime};
use crate::access::Allowed;
use crate::crypto;
use crate::model::mail::{Correspondent, Headers, Message, NOT_FORWARDED, Place, Sending};
use crate::model::{Change, Code, Errand, Level, Realms, Refusal, text};
use crate::shelves::{Desk, Grant};

const MAX_RECIPIENTS: usize = 50;
const MAX_SUBJECT: usize = 500;
const MAX_REFERENCES: usize = 20;
/// The owner of a made-up mailbox. An account that has never signed in refuses the draft anyway.
const NO_OWNER: &str = "you@example.com";
/// Empties to, cc or bcc. An empty list cannot: models send one for what they mean to leave alone.
const NOBODY: &str = "nobody";
/// How subjects of forwards begin, in the languages that Hearthgate speaks.
const FORWARDS: [&str; 7] = ["fwd", "fw", "wg", "doorst", "tr", "rv", "i"];

#[derive(Deserialize, JsonSchema)]
pub struct Fields {
    account: Option<String>,
    /// Addresses, or Name <address>. A reply's default is the sender
    #[schemars(length(max = 50))]
    to: Option<Vec<String>>,
    #[schemars(length(max = 50))]
    cc: Option<Vec<String>>,
    #[schemars(length(max = 50))]
    bcc: Option<Vec<String>>,
    #[schemars(length(max = 500))]
    subject: Option<String>,
    /// Plain text
    #[schemars(length(max = 50_000))]
    body: Option<String>,
    /// id of the mail to answer
    reply_to_id: Option<String>,
    /// Your draft to start from; non-empty fields replace its own
    draft_id: Option<String>,
}

/// It has passed every check.
pub struct Draft {
    pub mailbox: Grant<Mailbox>,
    pub headers: Headers,
    agent: String,
    message: String,
    earlier: Option<Place>,
    warnings: Vec<String>,
}

pub async fn draft(desk: &Desk, fields: Fields) -> Result<Draft, Refusal> {
    let given = [fields.cc.is_some(), fields.bcc.is_some()];
    let Letter { mailbox, headers, body, draft, seems_forwarded } =
        letter(desk, fields, Level::Draft).await?;
    let mut warnings = Vec::from_iter(seems_forwarded.then(|| NOT_FORWARDED.to_owned()));
    for ((key, people), is_given) in
        [("cc", &headers.cc), ("bcc", &headers.bcc)].into_iter().zip(given)
    {
        if !is_given && !people.is_empty() {
            let kept = text::listed(people.iter().map(|person| &person.address));
            warnings.push(format!("{key} still has {kept}. To empty it, give \"{NOBODY}\"."));
        }
    }
    let (message, _) = compose::message(&headers, &body)?;
    let agent = desk.scope.caller().name().to_owned();
    let room = if desk.scope.is_rate_limited() { mailbox.drafts.check_key(&agent) } else { Ok(()) };
    room.map_err(|full| {
        let seconds = full.wait_time_from(mailbox.drafts.clock().now()).as_secs() + 1;
        let message = format!(
            "An agent may save {DRAFTS_PER_HOUR} drafts an hour in one account. Try again in \
             {seconds} s."
        );
        Refusal::new(Code::RateLimited, message)
    })?;
    Ok(Draft { mailbox, headers, agent, message, earlier: draft, warnings })
}

impl Draft {
    /// Gives its id, and warnings.
    pub async fn save(&self) -> Result<(String, Vec<String>), Refusal> {
        let (Self { mailbox, message, .. }, link) = (self, &self.mailbox.account.link);
        let message_id = self.headers.message_id.as_deref().unwrap_or_default();
        let place = link.read(|| mailbox.source.save_draft(message, message_id)).await?;
        let mut warnings = self.warnings.clone();
        if let Some(earlier) = &self.earlier
            && let Err(refusal) = link.read(|| mailbox.source.discard_draft(earlier)).await
        {
            warnings.push(format!("The earlier version is still in Drafts. {refusal}"));
        }
        Ok((ids::of(mailbox, Purpose::Draft(&self.agent), &place), warnings))
    }
}

pub async fn propose(desk: &Desk, fields: Fields) -> Result<Allowed<Errand>, Refusal> {
    let Letter { mailbox, headers, body, draft, seems_forwarded } =
        letter(desk, fields, Level::Write).await?;
    if headers.recipients().next().is_none() {
        return Err(Refusal::invalid("A mail needs a recipient. Give to."));
    }
    let (copy, wire) = compose::message(&headers, &body)?;
    let others: Vec<_> = headers
        .recipients()
        .filter(|person| !headers.from.iter().any(|me| me.has_address(&person.address)))
        .map(|person| person.address.clone())
        .collect();
    let link = &mailbox.account.link;
    let first_time = link.read(|| mailbox.source.strangers(&others)).await.ok();
    link.usable()?;
    let sending = Sending { headers, body, wire, copy, first_time, draft, seems_forwarded };
    mailbox.errand(&[], Realms::default(), Change::Mail(Box::new(sending)))
}

struct Letter {
    mailbox: Grant<Mailbox>,
    headers: Headers,
    body: String,
    draft: Option<Place>,
    seems_forwarded: bool,
}

async fn letter(desk: &Desk, fields: Fields, level: Level) -> Result<Letter, Refusal> {
    let draft = match &fields.draft_id {
        Some(id) => Some(own_draft(desk, id).await?),
        None => None,
    };
    let answered = match &fields.reply_to_id {
        Some(id) => Some(super::read(desk, id).await?),
        None => None,
    };
    // A reply stays in the account of its thread, so that no subject or id crosses realms unseen.
    let homes = [draft.as_ref().map(|one| one.0.name()), answered.as_ref().map(|one| one.0.name())];
    let mailbox: Grant<Mailbox> =
        desk.account(fields.account.as_deref().or(homes.iter().flatten().next().copied()), level)?;
    if let Some(home) = homes.iter().flatten().find(|home| **home != mailbox.name()) {
        return Err(Refusal::invalid(format!(
            "That draft or mail is in {home}, and cannot go on from {}.",
            mailbox.name()
        )));
    }

    let (draft, Message { mut headers, body, .. }) =
        draft.map(|(_, place, message)| (Some(place), message)).unwrap_or_default();
    let settings = &mailbox.account.settings;
    let me = compose::checked(&Correspondent {
        name: settings.display_name.clone().unwrap_or_default(),
        address: mailbox.account.address().unwrap_or_else(|| NO_OWNER.to_owned()),
    })?;
    let is_nobody = |item: &String| item.eq_ignore_ascii_case(NOBODY);
    let is_to_nobody = fields.to.iter().flatten().any(is_nobody);
    for (key, typed, people) in [
        ("to", fields.to, &mut headers.to),
        ("cc", fields.cc, &mut headers.cc),
        ("bcc", fields.bcc, &mut headers.bcc),
    ] {
        if let Some(mut typed) = typed {
            typed.retain(|item| !is_nobody(item));
            *people =
                compose::recipients(key, &desk.addressed(mailbox.account.settings.realm, &typed))?;
        }
    }
    if let Some(subject) = fields.subject {
        headers.subject = mime::line(&subject, MAX_SUBJECT);
    }
    let mut seems_forwarded = headers
        .subject
        .split_once(':')
        .is_some_and(|(prefix, _)| FORWARDS.contains(&text::fold(prefix).as_str()));
    if let Some((_, original)) = answered {
        let is_reply_already =
            draft.is_some() && headers.in_reply_to == original.headers.message_id;
        if headers.to.is_empty() && !is_to_nobody && !is_reply_already {
            headers.to = answerable(&original.headers, &me)?;
        }
        seems_forwarded |= goes_to_outsiders(&headers, &original.headers);
        join_thread(&mut headers, original.headers);
    }
    name_each_once(&mut headers)?;
    let body = text::visible(&fields.body.unwrap_or(body)).trim_end().to_owned();
    if body.is_empty() && headers.subject.is_empty() {
        return Err(Refusal::invalid("The mail is empty. Give a subject and a body."));
    }
    let domain = me.address.rsplit('@').next().unwrap_or_default();
    headers.message_id = Some(format!("{}@{domain}", crypto::random_id(26)));
    headers.date = Some(Timestamp::now());
    headers.from = vec![me];
    Ok(Letter { mailbox, headers, body, draft, seems_forwarded })
}

async fn own_draft(desk: &Desk, id: &str) -> Result<(Grant<Mailbox>, Place, Message), Refusal> {
    let gone = || {
        Refusal::new(
            Code::NotFound,
            "This agent has no draft with this id. It may have been revised, sent, or changed by a \
             person. Only the latest draft_id from draft_email works.",
        )
    };
    let (mailbox, place) =
        ids::locate(desk, Purpose::Draft(desk.scope.caller().name()), id).ok_or_else(gone)?;
    let message = mailbox.message(&place).await?.ok_or_else(gone)?;
    Ok((mailbox, place, message))
}

/// Whether none of those whom a reply is for has seen the original.
fn goes_to_outsiders(reply: &Headers, original: &Headers) -> bool {
    let mut insiders = original.from.iter().chain(&original.reply_to).chain(original.recipients());
    reply.recipients().next().is_some()
        && !insiders.any(|one| reply.recipients().any(|it| it.has_address(&one.address)))
}

/// Whom a reply goes to by default.
fn answerable(original: &Headers, me: &Correspondent) -> Result<Vec<Correspondent>, Refusal> {
    let is_me = |person: &Correspondent| person.has_address(&me.address);
    // An unquoted comma in a name reads as one more person, without an address.
    let has_address = |person: &&Correspondent| !person.address.is_empty();
    let is_redirected = original.reply_to.iter().filter(has_address).any(|it| !is_me(it));
    let people = match original.from.iter().any(is_me) {
        // A contact form writes from the account to itself, for whoever is in Reply-To.
        true if is_redirected && original.to.iter().any(is_me) => &original.reply_to,
        true => &original.to,
        false if original.reply_to.iter().any(|it| has_address(&it)) => &original.reply_to,
        false => &original.from,
    };
    people.iter().filter(has_address).map(compose::checked).collect()
}

fn join_thread(reply: &mut Headers, original: Headers) {
    if reply.subject.is_empty() {
        let is_reply = original.subject.to_lowercase().starts_with("re:");
        let prefix = if is_reply { "" } else { "Re: " };
        reply.subject = mime::line(&format!("{prefix}{}", original.subject), MAX_SUBJECT);
    }
    // RFC 5322, 3.6.4. A long thread keeps its root and its latest part.
    let mut thread = original.references;
    if thread.is_empty() {
        thread.extend(original.in_reply_to);
    }
    thread.extend(original.message_id.clone());
    if thread.len() > MAX_REFERENCES {
        thread.drain(1..=thread.len() - MAX_REFERENCES);
    }
    (reply.in_reply_to, reply.references) = (original.message_id, thread);
}

/// Someone who is named twice gets one mail, under the more visible heading.
fn name_each_once(headers: &mut Headers) -> Result<(), Refusal> {
    let mut named = std::collections::HashSet::new();
    for people in [&mut headers.to, &mut headers.cc, &mut headers.bcc] {
        people.retain(|person| named.insert(person.address.to_lowercase()));
    }
    match named.len() {
        0..=MAX_RECIPIENTS => Ok(()),
        count => Err(Refusal::new(
            Code::OutOfRange,
            format!("A mail can have {MAX_RECIPIENTS} recipients, not {count}."),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_goes_to_whoever_waits_for_it() {
        let me = Correspondent { name: String::new(), address: "me@x.test".to_owned() };
        for headers in [
            "From: Smith, Jo <jo@x.test>",
            "From: jo@x.test\nReply-To: \"Shop\" <>",
            "From: list@x.test\nReply-To: jo@x.test",
            "From: Form <me@x.test>\nTo: me@x.test\nReply-To: jo@x.test",
            "From: me@x.test\nTo: jo@x.test\nReply-To: me@home.test",
            "From: me@x.test\nTo: Smith, Jo <jo@x.test>",
        ] {
            let people = answerable(&mime::headers(headers.as_bytes()), &me).unwrap();
            let addresses: Vec<_> = people.iter().map(|it| &it.address).collect();
            assert_eq!(addresses, ["jo@x.test"], "{headers}");
        }
    }
}
