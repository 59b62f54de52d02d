//! The part of one calendar that has been asked for, kept in memory and in step with the server.
//!
//! A sync token (RFC 6578) says what changed. Without one, windows are asked for afresh.
//!
//! Servers misjudge which series fall in a window: they overlook added dates, a second rule, or a
//! move of all later occurrences. Asking for those by property costs Radicale 15 times as much as
//! a window, so a window is asked for with a wide margin.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use quick_xml::escape::escape;
use tokio::time::{Instant, timeout};
use url::Url;

use super::multistatus::{self, NAMESPACES, Response};
use super::{XML, discovery, folder};
use crate::adapters::site::{Answer, Ask, Site, unusable};
use crate::shelves::Fault;
use crate::shelves::calendar::ical::{self, DAY, Series, Window, Zones};
use crate::shelves::calendar::{Doubt, Reading};

const EVENT: &str = "<d:prop><d:getetag/><c:calendar-data/></d:prop>";
/// Past either of these, it is cheaper to start again.
const MAX_KEPT: usize = 20_000;
const MAX_CHANGES: usize = 500;
const MAX_WINDOWS: usize = 64;
/// On each side of a window: what is fetched with it, and what is asked for beyond that.
const NEARBY: i64 = 31 * DAY;
const MARGIN: i64 = 366 * DAY;
const TOKEN_WAIT: Duration = Duration::from_secs(2);
/// Before asking again for what a server did not give: a token, or a wide window.
const PAUSE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Replica {
    /// By the decoded name of their resource.
    events: HashMap<Box<str>, Box<[Arc<Series>]>>,
    /// All of `events` in one list, until they change.
    listed: Option<Arc<[Arc<Series>]>>,
    covered: Vec<Window>,
    token: Option<String>,
    no_token_until: Option<Instant>,
    narrow_until: Option<Instant>,
    checked: Option<(Instant, Timestamp)>,
}

impl Replica {
    pub fn doubt(&mut self) {
        self.checked = None;
    }

    pub async fn read(
        &mut self,
        site: &Site,
        url: &Url,
        window: Window,
        doubt: &Doubt,
    ) -> Result<Reading, Fault> {
        let is_covered = |replica: &Self| replica.covered.iter().any(|it| it.covers(window));
        if !is_covered(self) && (self.events.len() > MAX_KEPT || self.covered.len() > MAX_WINDOWS) {
            *self = Self::default();
        }
        let checked = match self.checked.filter(|(at, _)| doubt.spares(*at)) {
            Some(checked) => checked,
            None => {
                let began = (Instant::now(), Timestamp::now());
                if self.covered.is_empty() || !self.catch_up(site, url).await? {
                    self.start_again(site, url).await;
                }
                *self.checked.insert(began)
            }
        };
        if !is_covered(self) {
            self.fetch(site, url, window).await?;
        }
        let listed =
            self.listed.get_or_insert_with(|| self.events.values().flatten().cloned().collect());
        Ok(Reading { series: listed.clone(), fetched_at: checked.1 })
    }

    /// The token comes first: it must be older than all that is fetched under it.
    ///
    /// Radicale can work for a minute on a large calendar's first token, and takes no write
    /// meanwhile. So none is asked for by a first read or around a write, and no read waits long.
    async fn start_again(&mut self, site: &Site, url: &Url) {
        let is_wanted = self.checked.is_some() && self.no_token_until < Some(Instant::now());
        let Self { no_token_until, narrow_until, .. } = *self;
        *self = Self { no_token_until, narrow_until, ..Self::default() };
        if is_wanted {
            let asked = discovery::properties(site, url, "0", "<d:sync-token/>");
            let responses = timeout(TOKEN_WAIT, asked).await.into_iter().flatten().flatten();
            self.token = { responses }.find_map(|it| it.text("sync-token").map(str::to_owned));
            self.no_token_until = self.token.is_none().then(|| Instant::now() + PAUSE);
        }
    }

    /// Some servers give only so many events at a time.
    async fn fetch(&mut self, site: &Site, url: &Url, window: Window) -> Result<(), Fault> {
        if self.narrow_until < Some(Instant::now()) {
            let wide = self.fetch_around(site, url, window.widened(NEARBY), MARGIN).await;
            let Err(fault) = wide else { return Ok(()) };
            // A part of the answer may have been stored, without its text.
            (self.events, self.listed, self.covered) = Default::default();
            self.narrow_until = Some(Instant::now() + PAUSE);
            if !matches!(fault, Fault::Other(_)) {
                return Err(fault);
            }
        }
        // Whole days, so that a window which begins "now" is still covered a minute later.
        let whole = |instant: i64| instant - instant.rem_euclid(DAY);
        let window = Window { start: whole(window.start), end: whole(window.end) + DAY };
        // A server puts dates and floating times in a zone of its own choice.
        self.fetch_around(site, url, window, DAY).await
    }

    async fn fetch_around(
        &mut self,
        site: &Site,
        url: &Url,
        mut window: Window,
        margin: i64,
    ) -> Result<(), Fault> {
        let (start, end) = window.widened(margin).timestamps();
        let [start, end] = [start, end].map(|it| it.strftime("%Y%m%dT%H%M%SZ").to_string());
        let mut answer =
            query(site, url, &format!(r#"<c:time-range start="{start}" end="{end}"/>"#)).await?;
        // One event that the server cannot expand fails every query by time.
        if matches!(answer.status.as_u16(), 400 | 500) {
            answer = query(site, url, "").await?;
            window = Window { start: i64::MIN, end: i64::MAX };
        }
        let bare = self.store(url, answer).await?;
        self.fetch_each(site, url, &bare).await?;
        for touching in self
            .covered
            .extract_if(.., |it| it.start <= window.end && window.start <= it.end)
            .collect::<Vec<_>>()
        {
            window = Window {
                start: window.start.min(touching.start),
                end: window.end.max(touching.end),
            };
        }
        self.covered.push(window);
        Ok(())
    }

    /// Whether it could be brought up to date.
    async fn catch_up(&mut self, site: &Site, url: &Url) -> Result<bool, Fault> {
        let Some(token) = &self.token else { return Ok(false) };
        let body = format!(
            "<d:sync-collection {NAMESPACES}><d:sync-token>{}</d:sync-token><d:sync-level>1</d:sync-level>\
             <d:prop><d:getetag/></d:prop></d:sync-collection>",
            escape(token)
        );
        let answer = report(site, url, "0", &body).await?;
        // Each server has its own status for a token that it no longer knows.
        if !answer.status.is_success() {
            return Ok(false);
        }
        let (mut changed, mut is_whole) = (Vec::new(), true);
        let token = multistatus::read(answer, |it| match it.status {
            _ if is_collection(&it, url) => is_whole &= it.status != Some(507),
            Some(404) => self.put(&it, None),
            _ => changed.push(it.url.path().to_owned()),
        })
        .await?;
        if !is_whole || changed.len() > MAX_CHANGES {
            return Ok(false);
        }
        self.fetch_each(site, url, &changed).await?;
        self.token = token;
        Ok(true)
    }

    async fn fetch_each(&mut self, site: &Site, url: &Url, paths: &[String]) -> Result<(), Fault> {
        for paths in paths.chunks(100) {
            let hrefs: String =
                paths.iter().map(|path| format!("<d:href>{}</d:href>", escape(path))).collect();
            let body =
                format!("<c:calendar-multiget {NAMESPACES}>{EVENT}{hrefs}</c:calendar-multiget>");
            self.store(url, report(site, url, "1", &body).await?).await?;
        }
        Ok(())
    }

    /// Gives the paths of the events that came without their text.
    async fn store(&mut self, url: &Url, answer: Answer) -> Result<Vec<String>, Fault> {
        let (mut zones, mut bare, mut is_whole) = (Zones::default(), Vec::new(), true);
        multistatus::read(answer, |it| match it.text("calendar-data") {
            _ if is_collection(&it, url) => is_whole &= it.status != Some(507),
            _ if it.status == Some(404) => self.put(&it, None),
            text => {
                bare.extend(text.is_none().then(|| it.url.path().to_owned()));
                let series = text.and_then(|text| ical::parse(text, it.segment(), &mut zones));
                self.put(
                    &it,
                    series.or_else(|| Some(vec![Series::flawed("cannot be read", true)])),
                );
            }
        })
        .await?;
        if !is_whole {
            return Err(unusable("The server cuts its answer short. Ask for a shorter span"));
        }
        Ok(bare)
    }

    fn put(&mut self, it: &Response, series: Option<Vec<Series>>) {
        let name: Box<str> = percent_decode_str(it.segment()).decode_utf8_lossy().into();
        self.listed = None;
        match series {
            Some(series) => self.events.insert(name, series.into_iter().map(Arc::new).collect()),
            None => self.events.remove(&name),
        };
    }
}

pub fn is_collection(it: &Response, calendar: &Url) -> bool {
    it.url.path().ends_with('/') || folder(&it.url) == calendar.as_str()
}

async fn query(site: &Site, url: &Url, range: &str) -> Result<Answer, Fault> {
    let events = format!(r#"<c:comp-filter name="VEVENT">{range}</c:comp-filter>"#);
    let filter =
        format!(r#"<c:filter><c:comp-filter name="VCALENDAR">{events}</c:comp-filter></c:filter>"#);
    let body = format!("<c:calendar-query {NAMESPACES}>{EVENT}{filter}</c:calendar-query>");
    report(site, url, "1", &body).await
}

pub async fn report(site: &Site, url: &Url, depth: &str, body: &str) -> Result<Answer, Fault> {
    site.read(url, Ask { method: "REPORT", headers: &[XML, ("depth", depth)], body }, false).await
}
