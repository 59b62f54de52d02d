//! What devices did: asks their sources, within a scope, and sums up the answers.
//!
//! A busy sensor has megabytes of history, so each request is read and summed up on a thread of its
//! own. Nothing of it is kept.

mod meter;
mod numbers;
mod report;
mod states;

use std::sync::Arc;
use std::time::Duration;

use futures::future::{self, BoxFuture};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout_at};

use super::{Home, Source, Target, View};
use crate::access::Scope;
use crate::model::history::{Interval, Past, Sample};
use crate::model::{Code, Device, Refusal, text};
pub use report::Report;
use report::Style;

const MAX_DEVICES: usize = 10;
/// How far back the last change is looked for, when no span was asked for and the day lacks it.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(90 * 24);
/// Longer than a recorder holds changes back before it saves them.
const UNSAVED: SignedDuration = SignedDuration::from_secs(30);

/// A hub has few database connections, and needs them itself.
static READERS: Semaphore = Semaphore::const_new(2);

/// A source's record of the past, open for one request.
pub trait Archive: Send + Sync {
    /// An empty answer means that nothing was recorded; an error, that it could not be told.
    fn read<'a>(
        &'a self,
        device: &'a Device,
        span: Interval,
    ) -> BoxFuture<'a, Result<Past, Refusal>>;
}

pub type Opened = Result<Box<dyn Archive>, Refusal>;

#[derive(Clone, Copy)]
pub struct Inquiry {
    pub span: Interval,
    /// No span was asked for, so a state that began before it is followed further back.
    pub is_open_ended: bool,
    pub patience: Duration,
}

/// A device in scope, and who would know its past.
type Subject = (Device, Result<Arc<dyn Source>, Refusal>);

impl Home {
    /// Also gives what a target that was not exact was taken to mean. Fails if no device could be
    /// looked up.
    pub async fn history(
        &self,
        scope: &Scope,
        target: &Target,
        inquiry: Inquiry,
    ) -> Result<(Vec<Report>, Option<String>), Refusal> {
        let here = self.here(scope, [target.name.as_deref(), target.area.as_deref()]).await;
        let (subjects, note) = {
            let view = self.mirror.view(scope).heard_in(here);
            let found = view.find_meant(target)?;
            (self.subjects(&view, &found.devices)?, found.note())
        };
        let style = Style::new(self.mirror.zone(), subjects.len());
        let deadline = Instant::now() + inquiry.patience;
        let turn = timeout_at(deadline, READERS.acquire()).await.map_err(|_| too_slow())?;
        let (mut answer, answered) = oneshot::channel();
        let work = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let reports = runtime.block_on(async {
                tokio::select! {
                    reports = look_up(subjects, inquiry, &style, deadline) => Some(reports),
                    () = answer.closed() => None,
                }
            });
            runtime.shutdown_background();
            drop(turn);
            std::io::Result::Ok(reports.map(|reports| answer.send(reports).is_ok()))
        };
        // If it cannot start, the channel closes.
        let _ = std::thread::Builder::new().name("history".into()).spawn(work);
        let interrupted =
            |_| Refusal::new(Code::Unavailable, "The read was interrupted. Try again.");
        Ok((answered.await.map_err(interrupted)??, note))
    }

    fn subjects(&self, view: &View, found: &[&Device]) -> Result<Vec<Subject>, Refusal> {
        if found.len() > MAX_DEVICES {
            let message = format!(
                "This fits {} devices, and history takes at most {MAX_DEVICES}. Give a name, or an area with a domain or device_class.",
                found.len()
            );
            return Err(
                Refusal::new(Code::Ambiguous, message).with_candidates(found.iter().copied())
            );
        }
        let house = &view.house;
        let source_of = |device: &Device| {
            // While a direct source stands in for the hub, the past is still the hub's.
            let number = match house.merge.own_ids.contains_key(&device.id) {
                true => house.sources.iter().position(|source| !source.is_direct),
                false => house.entry(&device.id).map(|entry| entry.source),
            };
            let state = number.and_then(|number| house.sources.get(number));
            match state.filter(|state| !state.is_direct).and_then(|hub| hub.outage()) {
                Some(outage) => Err(Refusal::new(Code::SourceUnavailable, outage)),
                None => number.and_then(|it| self.sources.get(it)).cloned().ok_or_else(not_kept),
            }
        };
        Ok(found.iter().map(|&device| (device.clone(), source_of(device))).collect())
    }
}

async fn look_up(
    subjects: Vec<Subject>,
    inquiry: Inquiry,
    style: &Style,
    deadline: Instant,
) -> Result<Vec<Report>, Refusal> {
    let mut archives: Vec<(Arc<dyn Source>, Opened)> = Vec::new();
    let (mut reports, mut refusals) = (Vec::new(), Vec::new());
    for (device, source) in subjects {
        let read = async {
            let source = source?;
            let is_its = |(known, _): &&(Arc<dyn Source>, Opened)| Arc::ptr_eq(known, &source);
            if !archives.iter().any(|known| is_its(&known)) {
                archives.push((source.clone(), source.archive().await));
            }
            let (_, archive) = archives.iter().find(is_its).ok_or_else(not_kept)?;
            report_on(&device, archive.as_deref().map_err(Clone::clone)?, inquiry, style).await
        };
        let report = timeout_at(deadline, read).await.unwrap_or_else(|_| Err(too_slow()));
        reports.push(report.unwrap_or_else(|refusal| {
            let report = Report::blind(&device, &refusal.message, style);
            refusals.push(refusal);
            report
        }));
    }
    if refusals.len() < reports.len() {
        return Ok(reports);
    }
    let first = refusals.into_iter().next().unwrap_or_else(not_kept);
    Err(Refusal { message: format!("Could not look. {}", first.message), ..first })
}

async fn report_on(
    device: &Device,
    archive: &dyn Archive,
    Inquiry { span, is_open_ended, .. }: Inquiry,
    style: &Style,
) -> Result<Report, Refusal> {
    let mut past = archive.read(device, span).await?;
    add_unsaved(&mut past, device, span);
    let mut report = Report::new(device, &past, span, style);
    if is_open_ended && past.cut_at.is_none() && report.lacks_a_beginning() {
        let before = Interval { start: span.start - LOOK_BACK, end: span.start };
        report.add_earlier(&archive.read(device, before).await?, before, style);
    }
    Ok(report)
}

/// The mirror knows a change before the recorder has saved it.
fn add_unsaved(past: &mut Past, device: &Device, span: Interval) {
    let Some(last) = past.samples.last().filter(|_| device.changed_at < span.end) else { return };
    let (at, slack) = (device.changed_at.max(span.start), SignedDuration::from_millis(1));
    let is_missing = last.state != device.state && at + slack >= last.at;
    if device.changed_at > last.at + slack && Timestamp::now().duration_since(at) < UNSAVED {
        past.doubts.push("It changed a moment ago. The last few seconds may be missing.".into());
    } else if is_missing {
        past.doubts.push("Its last change was not recorded, so others may be missing too.".into());
    }
    if is_missing {
        let unsaved = Sample { at: at.max(last.at), state: device.state.clone(), ..last.clone() };
        past.samples.push(unsaved);
    }
}

/// For a source that has no archive.
pub(super) fn no_archive<'a>() -> BoxFuture<'a, Opened> {
    Box::pin(future::ready(Err(not_kept())))
}

fn not_kept() -> Refusal {
    let message = "This device is not in Home Assistant, and nothing else keeps a history.";
    Refusal::new(Code::Unsupported, message)
}

fn too_slow() -> Refusal {
    let message = "The recorder did not answer in time. Try a shorter span or fewer devices.";
    Refusal::new(Code::SourceUnavailable, message)
}

/// A state as a report shows it. Some sensors hold whole sentences.
fn shortened(state: &str) -> String {
    text::one_line(&text::shortened(state, 60))
}
