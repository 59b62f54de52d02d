//! The audit log, as far as this visitor may read it. Row numbers are never shown: their gaps
//! would count the rows that are not.

use askama::Template;
use jiff::civil::Date;

use super::page::{Answer, Choice, Frame, Pager, choices, go_to};
use super::visit::{Managing, Visit};
use crate::audit::{AuditSearch, Event, Record};
use crate::model::{Code, Refusal, text, wire_name};

const PAGE: u32 = 50;

#[derive(Template)]
#[template(path = "audit.html")]
struct Log<'a> {
    frame: Frame,
    visit: &'a Visit,
    agents: Vec<Choice>,
    events: Vec<Choice>,
    rows: Vec<Row>,
    pager: Pager,
}

struct Row {
    when: String,
    event: String,
    label: String,
    detail: String,
    /// The detail is JSON, for those who want it.
    technical: bool,
    parties: Vec<String>,
    write_id: Option<String>,
}

pub(super) async fn show(visit: Visit) -> Answer {
    let fields = &visit.fields;
    let search =
        AuditSearch { skip: (fields.page() - 1) * PAGE, limit: PAGE + 1, ..search(&visit)? };
    let records = visit.panel.audit.search(search, &visit.panel.mirror().zone()).await?;
    let pager = Pager::new("audit", fields, records.len() > PAGE as usize);
    let theirs = |name: &String| {
        visit
            .who
            .person()
            .is_some_and(|person| person.realms.iter().any(|&realm| person.decides(name, realm)))
    };
    let agents =
        visit.panel.agents.list().into_iter().map(|agent| agent.settings.name).filter(theirs);
    let events = Event::ALL.iter().map(wire_name).map(|event| (event.clone(), label(&event)));
    Ok(visit.frame("audit", "Audit log").render(|frame| Log {
        frame,
        visit: &visit,
        agents: choices(agents.map(|name| (name.clone(), name)), &fields.all("agent")),
        events: choices(events, &fields.all("event")),
        rows: records.into_iter().take(PAGE as usize).map(Row::of).collect(),
        pager,
    }))
}

pub(super) async fn verify(visit: Managing) -> Answer {
    match visit.panel.audit.verify().await?.fault {
        None => Ok(go_to("audit?said=whole")),
        Some(fault) => {
            let message = format!(
                "{fault}. Keep a copy of the state folder, and find out who could write to it."
            );
            Err(Refusal::new(Code::Conflict, message).into())
        }
    }
}

/// The visitor's filters, within what they may read.
pub fn search(visit: &Visit) -> Result<AuditSearch, Refusal> {
    visit.any_role()?;
    let (fields, zone) = (&visit.fields, visit.panel.mirror().zone());
    let midnight = |field, days_on: i32| {
        let at = |typed: &str| -> Result<i64, jiff::Error> {
            let day = typed.parse::<Date>()?.checked_add(jiff::Span::new().days(days_on))?;
            Ok(day.to_zoned_datetime(zone.clone())?.timestamp().as_millisecond())
        };
        let bad = |typed| {
            Refusal::invalid(format!("{} is not a day such as 2026-12-31.", text::quoted(typed)))
        };
        let typed = fields.text(field);
        (!typed.is_empty()).then(|| at(typed).map_err(|_| bad(typed))).transpose()
    };
    Ok(AuditSearch {
        remit: visit.remit(),
        agent: fields.optional("agent"),
        event: fields.optional("event"),
        text: fields.optional("q"),
        since: midnight("from", 0)?,
        until: midnight("to", 1)?,
        ..AuditSearch::default()
    })
}

fn label(event: &str) -> String {
    let (first, rest) = event.split_at_checked(1).unwrap_or_default();
    first.to_uppercase() + &rest.replace('_', " ")
}

impl Row {
    fn of(Record { at, entry, count, .. }: Record) -> Self {
        let person = entry.approver.map(|name| match entry.channel {
            Some(channel) => format!("{name} ({channel})"),
            None => name,
        });
        let repeats = (count > 1).then(|| format!("{count} times"));
        Self {
            when: at.get(..19).unwrap_or(&at).replace('T', " "),
            label: label(&entry.event),
            event: entry.event,
            technical: entry.detail.starts_with(['{', '[']),
            detail: entry.detail.lines().map(text::one_line).collect::<Vec<_>>().join("\n"),
            parties: [entry.agent, person, repeats].into_iter().flatten().collect(),
            write_id: entry.write_id,
        }
    }
}
