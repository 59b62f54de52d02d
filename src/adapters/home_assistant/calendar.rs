//! One of Home Assistant's calendar entities, as an account. Home Assistant expands what repeats,
//! and nothing is kept here.

use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use secrecy::ExposeSecret;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::socket::Error;
use super::{HomeAssistant, NAME, sentence, wire};
use crate::adapters::site::{Ask, Site, network, unusable};
use crate::confirm::Confirmed;
use crate::model::{Code, Details, Errand, EventChange, Extent, Refusal, When};
use crate::shelves::Fault;
use crate::shelves::calendar::ical::{Budget, DAY, Rule, Series, Window};
use crate::shelves::calendar::{Calendar, CalendarSource, Editing, Miss, Reading, change_of};

const MAX_ANSWER: usize = 32 << 20;

pub struct EntityCalendar {
    hub: Arc<HomeAssistant>,
    entity: String,
    /// Only the REST API gives a window's events with their UIDs in one answer.
    site: Site,
}

#[derive(Deserialize)]
struct State {
    attributes: Attributes,
}

#[derive(Deserialize)]
struct Attributes {
    supported_features: Option<u32>,
}

#[derive(Deserialize)]
struct Listed {
    start: Moment,
    end: Moment,
    summary: Option<String>,
    description: Option<String>,
    location: Option<String>,
    uid: Option<String>,
    recurrence_id: Option<String>,
    rrule: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Moment {
    Date(Date),
    DateTime(Timestamp),
}

/// Its fields are private, so it comes only from a confirmed write.
#[derive(Serialize)]
pub struct EventCommand {
    entity_id: String,
    #[serde(flatten)]
    fields: serde_json::Map<String, serde_json::Value>,
}

impl EntityCalendar {
    pub fn new(hub: Arc<HomeAssistant>, entity: String) -> Self {
        let endpoint = &hub.endpoint;
        let bearer = format!("Bearer {}", endpoint.token.expose_secret());
        Self {
            site: Site::new(endpoint.url.clone(), Some(bearer), endpoint.tls.clone()),
            hub,
            entity,
        }
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        kind: &str,
        query: &[(&str, String)],
    ) -> Result<T, Fault> {
        // A token that the socket has not proved could count as a failed login.
        self.hub.session().map_err(network)?;
        let mut url = self.site.url.clone();
        url.set_path(&format!(
            "{}/api/{kind}/{}",
            super::socket::base_path(&self.site.url),
            self.entity
        ));
        url.query_pairs_mut().extend_pairs(query);
        let answer =
            self.site.read(&url, Ask { method: "GET", headers: &[], body: "" }, false).await?;
        if matches!(answer.status.as_u16(), 400 | 404) {
            return Err(unusable(&format!("{NAME} has no such entity, or has not loaded it")));
        }
        serde_json::from_slice(&answer.successful()?.bytes(MAX_ANSWER).await?)
            .map_err(|_| unusable(&format!("{NAME}'s answer is not as expected")))
    }

    /// Refuses what Home Assistant would refuse or do by half, and names a series by its own title.
    async fn check(&self, change: &mut EventChange) -> Result<(), Fault> {
        let refuse = |message: String| Err(Refusal::new(Code::Unsupported, message).into());
        let span = |when| Window::of(when, &change.zone);
        if change.after.as_ref().map(|it| span(it.when)).is_some_and(|it| it.start == it.end) {
            return refuse("In this calendar an event must end after it starts.".into());
        }
        let Some(named) = change.before.as_ref().filter(|_| change.extent != Extent::One) else {
            return Ok(());
        };
        let near = span(named.when).widened(366 * DAY);
        let reading = self.read("", near).await?;
        let own = reading.series.iter().filter(|it| *it.uid == named.uid);
        let own = own.flat_map(|it| it.occurrences(near, &change.zone, &mut Budget::default()));
        for it in own.flatten().map(|it| it.to_event()) {
            // An occurrence that was changed is an event of its own, without the rule.
            let is_later =
                it.resource >= named.resource || span(it.when).start >= span(named.when).start;
            if it.rule.is_none() && is_later && change.extent == Extent::Following {
                return refuse(format!(
                    "{NAME} would leave some behind, because the occurrence of {} was changed on \
                     its own. Delete that one first, with applies_to this.",
                    it.when.in_words(&change.zone)
                ));
            } else if it.rule.is_some() && named.rule.is_none() && change.repeats.0.is_none() {
                change.repeats.0 = Rule::in_words(&it, &change.zone);
                change.series_title = Some(it.details.title);
            }
        }
        Ok(())
    }

    async fn send(&self, write: Confirmed<Errand>) -> Result<(), Miss> {
        let change = change_of(write.action()).map_err(|refusal| Miss::NotSent(refusal.into()))?;
        let mut fields = serde_json::Map::new();
        if let Some(before) = &change.before {
            fields.insert("uid".into(), before.uid.as_str().into());
            if before.slot.is_some() && change.extent != Extent::Series {
                fields.insert("recurrence_id".into(), before.resource.as_str().into());
            }
            if change.extent == Extent::Following {
                fields.insert("recurrence_range".into(), "THISANDFUTURE".into());
            }
        }
        if let Some(after) = &change.after {
            // It wants one offset for both, also across a clock change.
            let ((start, end), new) = (after.when.shown(&TimeZone::UTC), &after.details);
            let old =
                change.before.as_ref().map(|before| before.details.clone()).unwrap_or_default();
            let texts = [
                ("location", &old.location, &new.location),
                ("description", &old.notes, &new.notes),
            ];
            let texts =
                texts.into_iter().filter(|(_, old, new)| !old.is_empty() || !new.is_empty());
            let rule = after.rule.as_ref().filter(|_| change.before.is_none());
            let event = [("summary", &new.title), ("dtstart", &start), ("dtend", &end)]
                .into_iter()
                .chain(texts.map(|(name, _, new)| (name, new)))
                .chain(rule.map(|rule| ("rrule", rule)));
            fields.insert(
                "event".into(),
                event.map(|(name, value)| (name, value.as_str())).collect(),
            );
        }
        let command = EventCommand { entity_id: self.entity.clone(), fields };
        let request = match (&change.before, &change.after) {
            (None, _) => wire::Request::CreateEvent(command),
            (_, None) => wire::Request::DeleteEvent(command),
            _ => wire::Request::UpdateEvent(command),
        };
        self.hub.write_entity(request).await
    }
}

impl HomeAssistant {
    /// Sends a confirmed change to a calendar or a to-do list, once.
    pub(super) async fn write_entity(&self, request: wire::Request<'_>) -> Result<(), Miss> {
        let session = self.session().map_err(|why| Miss::NotSent(network(why)))?;
        session.socket.ask::<IgnoredAny>(request).await.map(drop).map_err(|error| match error {
            Error::NotConnected => Miss::NotSent(network(sentence(&error))),
            Error::Rejected(_) => Miss::Refused(unusable(sentence(&error).trim_end_matches('.'))),
            _ => Miss::Uncertain(sentence(&error)),
        })
    }
}

impl Listed {
    fn into_series(self) -> Series {
        let when = match (self.start, self.end) {
            (Moment::Date(start), Moment::Date(end)) => When::Days { start, end },
            (Moment::DateTime(start), Moment::DateTime(end)) => When::Times { start, end },
            _ => return Series::flawed("mixes a date with a time", true),
        };
        let details = Details {
            title: self.summary.unwrap_or_default(),
            location: self.location.unwrap_or_default(),
            notes: self.description.unwrap_or_default(),
            ..Details::default()
        };
        // Read-only calendars often give no UID.
        let uid = self.uid.unwrap_or_else(|| {
            crate::crypto::encode(crate::crypto::sha256(format!("{when:?}{details:?}")))
        });
        let mut series = Series::placed(&uid, self.recurrence_id.as_deref(), when, details);
        series.rule = self.rrule.map(Into::into);
        series
    }
}

impl CalendarSource for EntityCalendar {
    fn calendars(&self) -> BoxFuture<'_, Result<Vec<Calendar>, Fault>> {
        Box::pin(async {
            let features = self.get::<State>("states", &[]).await?.attributes.supported_features;
            let has = |bit: u32| features.is_some_and(|features| features & bit != 0);
            let editing = Editing::Fields { create: has(1), delete: has(2), update: has(4) };
            Ok(vec![Calendar { key: self.entity.clone(), editing, ..Calendar::default() }])
        })
    }

    fn read<'a>(&'a self, _: &'a str, window: Window) -> BoxFuture<'a, Result<Reading, Fault>> {
        Box::pin(async move {
            let (fetched_at, (start, end)) = (Timestamp::now(), window.widened(DAY).timestamps());
            let query = [("start", start.to_string()), ("end", end.to_string())];
            let events: Vec<Listed> = self.get("calendars", &query).await?;
            Ok(Reading {
                series: events.into_iter().map(|it| Arc::new(it.into_series())).collect(),
                fetched_at,
            })
        })
    }

    fn vet<'a>(&'a self, change: &'a mut EventChange) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(self.check(change))
    }

    fn apply(&self, write: Confirmed<Errand>) -> BoxFuture<'_, Result<(), Miss>> {
        Box::pin(self.send(write))
    }
}
