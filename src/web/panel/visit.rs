//! Who is visiting, and in which roles.

use std::ops::Deref;
use std::sync::Arc;

use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, Method, StatusCode, header};

use super::fields::Fields;
use super::page::Stop;
use super::{CHANNEL, Panel, sessions};
use crate::access::OwnerScope;
use crate::audit::Remit;
use crate::config::{AgentSettings, ApproverSettings};
use crate::confirm::Approver;
use crate::http;
use crate::model::{Code, Realm, Refusal, text, wire_name};

/// A request from a known visitor. If it is a POST, its CSRF token was right.
pub struct Visit {
    pub(super) panel: Arc<Panel>,
    pub who: Visitor,
    pub fields: Fields,
    pub headers: HeaderMap,
    /// The session's cookie or, under ingress, the user's id.
    pub claim: String,
}

/// A visit by someone who manages the gate.
pub struct Managing {
    visit: Visit,
    pub scope: OwnerScope,
}

/// Deciding and managing are separate roles. Under ingress a visitor may have neither.
pub struct Visitor {
    pub name: String,
    pub approver: Option<Approver>,
    pub manager: Option<OwnerScope>,
    /// Why Home Assistant could not say whether they are an administrator.
    pub doubt: Option<String>,
}

impl FromRequest<Arc<Panel>> for Visit {
    type Rejection = Stop;

    async fn from_request(request: Request, panel: &Arc<Panel>) -> Result<Self, Stop> {
        let (headers, fields, posted) = read(request).await?;
        let claim = if panel.is_ingress() {
            let user = headers.get("x-remote-user-id").and_then(|id| id.to_str().ok());
            user.filter(|id| !id.is_empty()).map(str::to_owned).ok_or_else(|| {
                Stop::forbidden("Home Assistant did not say who you are. Sign in to it again.")
            })?
        } else {
            sessions::cookie(&headers).ok_or(Stop::SignIn)?
        };
        let who = panel.identify(&claim).await.ok_or(Stop::SignIn)?;
        if posted {
            panel.check_csrf(&claim, &fields)?;
        }
        Ok(Self { panel: panel.clone(), who, fields, headers, claim })
    }
}

impl FromRequest<Arc<Panel>> for Managing {
    type Rejection = Stop;

    async fn from_request(request: Request, panel: &Arc<Panel>) -> Result<Self, Stop> {
        let visit = Visit::from_request(request, panel).await?;
        Ok(Self { scope: visit.manager()?.clone(), visit })
    }
}

impl Deref for Managing {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}

/// The flag says whether the fields came from a POST.
pub async fn read(request: Request) -> Result<(HeaderMap, Fields, bool), Stop> {
    let (head, body) = request.into_parts();
    let posted = head.method == Method::POST;
    let fields = match posted {
        true => Fields::parse(&http::read_body(body).await?),
        false => Fields::parse(head.uri.query().unwrap_or_default().as_bytes()),
    };
    Ok((head.headers, fields, posted))
}

impl Panel {
    /// Roles are looked up for each request, so a change to a person holds at once.
    pub(super) async fn identify(&self, claim: &str) -> Option<Visitor> {
        if !self.is_ingress() {
            let approver = self.approvers.resume(self.sessions.token_hash(claim)?, CHANNEL)?;
            return Some(Visitor {
                name: approver.name().to_owned(),
                manager: approver.person().and_then(OwnerScope::of_approver),
                approver: Some(approver),
                doubt: None,
            });
        }
        let users = self.users().await;
        let user = users.iter().flatten().find(|user| user.id == claim);
        let approver = self.approvers.as_ha_user(claim, CHANNEL);
        let name = approver.as_ref().map(Approver::name).or(user.map(|user| user.name.as_str()));
        Some(Visitor {
            name: text::one_line(name.unwrap_or_default()),
            manager: OwnerScope::of_ha_user(user.is_some_and(|user| user.is_admin)),
            approver,
            doubt: users.err(),
        })
    }

    pub(super) fn check_csrf(&self, claim: &str, fields: &Fields) -> Result<(), Stop> {
        if self.sessions.accepts_csrf(claim, fields.text("csrf")) {
            return Ok(());
        }
        self.audit.refuse(None, "panel form", Code::Forbidden);
        let message = "This form is out of date, or came from another site. Nothing was done.";
        Err(Stop::Problem(StatusCode::FORBIDDEN, message.into()))
    }
}

impl Visitor {
    pub fn person(&self) -> Option<&ApproverSettings> {
        self.approver.as_ref()?.person()
    }

    pub fn has_role(&self) -> bool {
        self.approver.is_some() || self.manager.is_some()
    }
}

impl Visit {
    pub fn approver(&self) -> Result<Approver, Refusal> {
        self.who.approver.clone().ok_or_else(|| self.refuse("Only an approver can do this."))
    }

    pub fn manager(&self) -> Result<&OwnerScope, Refusal> {
        self.who.manager.as_ref().ok_or_else(|| match self.panel.is_ingress() {
            true => self.refuse("Only an administrator of Home Assistant can do this."),
            false => self.refuse("Only an owner can do this."),
        })
    }

    pub fn any_role(&self) -> Result<(), Refusal> {
        if self.who.has_role() { Ok(()) } else { self.approver().map(drop) }
    }

    /// What they may read of the audit log and of outcomes.
    pub fn remit(&self) -> Remit {
        let manages = self.who.manager.is_some();
        let Some(person) = self.who.person() else { return Remit { manages, ..Remit::default() } };
        let decides_all = |agent: &AgentSettings| {
            let realms = Some(agent.realms()).filter(|realms| !realms.is_empty());
            let realms = realms.unwrap_or_else(|| vec![Realm::Family]);
            realms.into_iter().all(|realm| person.decides(&agent.name, realm))
        };
        let agents = self.panel.agents.list().into_iter().map(|agent| agent.settings);
        Remit {
            realms: person.realms.clone(),
            agents: person.agents.clone(),
            whole_agents: agents.filter(decides_all).map(|agent| agent.name).collect(),
            manages,
        }
    }

    /// An owner hands on only their own realms. That goes for the token and the settings of whoever
    /// has another realm too: with either, the owner could read what that one reads.
    pub fn may_hand_on(&self, realms: &[Realm]) -> Result<(), Refusal> {
        match realms.iter().find(|realm| !self.realms_to_hand_on().contains(realm)) {
            None => Ok(()),
            Some(realm) => Err(self.refuse(&format!(
                "You do not have the {} realm, so you cannot give it, or change an agent or person who has it.",
                wire_name(realm)
            ))),
        }
    }

    /// Under ingress there is no settings file, so the administrator gives out the first of each.
    pub fn realms_to_hand_on(&self) -> &[Realm] {
        match self.panel.is_ingress() {
            true => &Realm::ALL,
            false => self.who.person().map_or(&[], |person| &person.realms),
        }
    }

    /// Where agents reach the gate. The address in this browser is the best guess, unless it is
    /// Home Assistant's, or works on this machine alone.
    pub fn base_url(&self) -> String {
        let http = &self.panel.http;
        let is_local =
            |host: &str| ["localhost", "127.", "[::1]"].iter().any(|start| host.starts_with(start));
        let host = self.headers.get(header::HOST).and_then(|host| host.to_str().ok());
        match host.filter(|_| http.public_url.is_none() && !self.panel.is_ingress()) {
            Some(host) if !(is_local(host) && http.listen.ip().is_unspecified()) => {
                let scheme = if self.panel.is_secure(&self.headers) { "https" } else { "http" };
                format!("{scheme}://{host}")
            }
            _ => http.base_url(),
        }
    }

    fn refuse(&self, why: &str) -> Refusal {
        self.panel.audit.refuse(None, "panel role", Code::Forbidden);
        Refusal::new(Code::Forbidden, why)
    }
}
