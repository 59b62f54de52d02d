//! Google Contacts, through the People API.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use crate::adapters::cloud::{Api, Service, text_at, texts_at};
use crate::shelves::contacts::{Contact, ContactSource, MAX_CONTACTS};
use crate::shelves::{Fault, Haul};

const FIELDS: &str =
    "names,nicknames,emailAddresses,phoneNumbers,organizations,addresses,birthdays";

pub struct GoogleContacts(pub Arc<Api>);

impl ContactSource for GoogleContacts {
    fn all(&self) -> BoxFuture<'_, Result<Haul<Contact>, Fault>> {
        Box::pin(async {
            let (mut url, mut items) =
                (self.0.url(Service::People, &["people", "me", "connections"]), Vec::new());
            url.query_pairs_mut().extend_pairs([("personFields", FIELDS), ("pageSize", "1000")]);
            let is_cut = self
                .0
                .collect(&url, "connections", MAX_CONTACTS, &mut |it| items.extend(contact(it)))
                .await?;
            Ok(Haul { items, is_cut })
        })
    }
}

fn contact(person: &Value) -> Option<Contact> {
    let first =
        |list, within| texts_at(person, list, within).into_iter().next().unwrap_or_default();
    let all = |list, within| texts_at(person, list, within).join(", ");
    let born = |part: &str| {
        person.pointer(&format!("/birthdays/0/date/{part}"))?.as_u64().filter(|it| *it > 0)
    };
    let year = born("year").map_or("-".into(), |year| format!("{year:04}"));
    Some(Contact {
        key: text_at(person, "/resourceName")?,
        name: first("/names", "/displayName"),
        nickname: all("/nicknames", "/value"),
        emails: texts_at(person, "/emailAddresses", "/value"),
        phones: texts_at(person, "/phoneNumbers", "/value"),
        organization: all("/organizations", "/name"),
        job_title: all("/organizations", "/title"),
        addresses: texts_at(person, "/addresses", "/formattedValue"),
        birthday: born("month")
            .zip(born("day"))
            .map(|(month, day)| format!("{year}-{month:02}-{day:02}"))
            .unwrap_or_default(),
    })
}
