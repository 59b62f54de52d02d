//! What every page shares: its frame, its rendering, and the ways in which a request stops short.

use std::collections::HashSet;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use jiff::Timestamp;
use url::form_urlencoded;

use super::fields::Fields;
use super::visit::Visit;
use crate::http::Failure;
use crate::model::{Refusal, text};
use crate::store::StoreError;

pub type Answer = Result<Response, Stop>;

pub enum Stop {
    SignIn,
    Problem(StatusCode, String),
}

/// What surrounds a page's own content. The default has no menu.
#[derive(Default)]
pub struct Frame {
    pub title: String,
    /// The menu entry that this page is under.
    pub section: &'static str,
    pub menu: Vec<(&'static str, &'static str)>,
    pub visitor: String,
    pub csrf: String,
    pub signs_out: bool,
    pub paused: bool,
    /// What the last form did.
    pub said: Option<&'static str>,
    pub problem: Option<String>,
    status: StatusCode,
}

/// One checkbox, radio button or option.
pub struct Choice {
    pub value: String,
    pub label: String,
    pub chosen: bool,
}

/// Links to the pages before and after one page of a list.
pub struct Pager {
    pub previous: Option<String>,
    pub next: Option<String>,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem {
    frame: Frame,
}

impl Visit {
    pub fn frame(&self, section: &'static str, title: &str) -> Frame {
        let mut menu = Vec::new();
        if self.panel.is_full() && self.who.has_role() {
            menu.push(("./", "Requests"));
            if self.who.manager.is_some() {
                menu.extend([
                    ("agents", "Agents"),
                    ("devices", "Devices"),
                    ("accounts", "Accounts"),
                    ("templates", "Templates"),
                    ("approvers", "Approvers"),
                    ("connections", "Connections"),
                ]);
            }
            menu.extend(self.who.approver.as_ref().map(|_| ("memory", "Memory")));
            menu.push(("standing", "Standing yes"));
            menu.push(("audit", "Audit log"));
        }
        Frame {
            title: text::one_line(title),
            section,
            menu,
            visitor: self.who.name.clone(),
            csrf: self.panel.sessions.csrf(&self.claim),
            signs_out: !self.panel.is_ingress(),
            paused: *self.panel.writes.book.changes().borrow(),
            said: said(self.fields.text("said")),
            ..Frame::default()
        }
    }
}

impl Frame {
    pub fn bare(title: &str) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// The same page, saying why its form was refused.
    pub fn refusing(self, refusal: Option<Refusal>) -> Self {
        match refusal.map(Failure::from) {
            Some(Failure(status, refusal)) => self.stopped(status, refusal.message),
            None => self,
        }
    }

    pub fn stopped(self, status: StatusCode, why: String) -> Self {
        Self { status, problem: Some(why), said: None, ..self }
    }

    /// Call it as `frame.render(|frame| Page { frame, … })`.
    pub fn render<T: Template>(self, page: impl FnOnce(Self) -> T) -> Response {
        let status = self.status;
        match page(self).render() {
            Ok(html) => (status, Html(html)).into_response(),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        }
    }
}

/// A link can only pick one of these, so it cannot put its own words on a page.
fn said(key: &str) -> Option<&'static str> {
    Some(match key {
        "saved" => "Saved.",
        "revoked" => "The agent's token is ended, and its connections are closed.",
        "removed" => "The approver is removed.",
        "account_added" => "It works, and agents of its realm can now read it.",
        "account_removed" => {
            "The account is removed, with its password and all that was read from it."
        }
        "template_removed" => "The template is deleted.",
        "forgotten" => "It is forgotten.",
        "standing_revoked" => "The standing yes is revoked. Those changes are asked again.",
        "paired" => "The bridge is paired.",
        "unpaired" => "The bridge is removed.",
        "sent" => "Home Assistant took the test. Look at the phone to see that it arrived.",
        "whole" => "The chain is whole: no row was altered or removed.",
        _ => return None,
    })
}

pub fn go_to(relative: &str) -> Response {
    Redirect::to(relative).into_response()
}

pub fn link(page: &str, query: &[(&str, &str)]) -> String {
    format!(
        "{page}?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish()
    )
}

/// `known` is values and their labels. A chosen value that is no longer known stays on the list,
/// so that saving the form does not drop it.
pub fn choices(
    known: impl IntoIterator<Item = (String, String)>,
    chosen: &[String],
) -> Vec<Choice> {
    let is_chosen: HashSet<_> = chosen.iter().collect();
    let choice = |(value, label): (String, String)| Choice {
        chosen: is_chosen.contains(&value),
        label: text::one_line(&label),
        value,
    };
    let mut all: Vec<_> = known.into_iter().map(choice).collect();
    let mut listed: HashSet<_> = all.iter().map(|it| it.value.clone()).collect();
    let unknown = chosen.iter().filter(|&value| listed.insert(value.clone()));
    all.extend(unknown.map(|value| choice((value.clone(), value.clone()))));
    all
}

impl Pager {
    pub fn new(page: &str, fields: &Fields, more: bool) -> Self {
        let (filters, now) = (fields.filters(), fields.page());
        let to = |number| format!("{page}?page={number}&{filters}");
        Self { previous: (now > 1).then(|| to(now - 1)), next: more.then(|| to(now + 1)) }
    }
}

pub fn ago(then: Timestamp) -> String {
    match Timestamp::now().duration_since(then).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

impl Stop {
    pub fn forbidden(why: &str) -> Self {
        Self::Problem(StatusCode::FORBIDDEN, why.to_owned())
    }
}

impl From<Failure> for Stop {
    fn from(Failure(status, refusal): Failure) -> Self {
        Self::Problem(status, refusal.message)
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Failure::from(refusal).into()
    }
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Refusal::from(error).into()
    }
}

impl IntoResponse for Stop {
    fn into_response(self) -> Response {
        match self {
            Self::SignIn => go_to("sign-in"),
            Self::Problem(status, why) => Frame::bare("That did not work")
                .stopped(status, why)
                .render(|frame| Problem { frame }),
        }
    }
}
