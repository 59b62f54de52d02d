//! Signing in with an approver's token, where Home Assistant does not do it for us.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::page::{Answer, Frame, Stop, go_to};
use super::sessions::{cookie, set_cookie};
use super::visit::{self, Visit};
use super::{CHANNEL, Panel};
use crate::crypto::{self, Digest};
use crate::http::Peer;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    frame: Frame,
}

pub(super) async fn show(State(panel): State<Arc<Panel>>, request: Request) -> Answer {
    let (headers, fields, _) = visit::read(request).await?;
    let code_hash = crypto::sha256(fields.text("code"));
    Ok(match panel.http.demo_link.filter(|link| link.code_hash == code_hash) {
        Some(link) => panel.admit(link.token_hash, &headers),
        None => panel.form(Frame::bare("Sign in"), &headers),
    })
}

pub(super) async fn submit(
    State(panel): State<Arc<Panel>>,
    Extension(Peer(peer)): Extension<Peer>,
    request: Request,
) -> Answer {
    let (headers, fields, _) = visit::read(request).await?;
    let again = |status, why: &str| {
        Ok(panel.form(Frame::bare("Sign in").stopped(status, why.into()), &headers))
    };
    if !panel.sessions.may_try(peer.ip()) {
        return again(StatusCode::TOO_MANY_REQUESTS, "Too many tries. Wait a minute.");
    }
    if cookie(&headers).is_none_or(|claim| panel.check_csrf(&claim, &fields).is_err()) {
        return again(
            StatusCode::FORBIDDEN,
            "This form was out of date, or cookies are off. Try again.",
        );
    }
    let token = fields.text("token");
    match panel.approvers.sign_in(token, CHANNEL) {
        Ok(_) => Ok(panel.admit(crypto::sha256(token), &headers)),
        Err(refusal) => again(StatusCode::FORBIDDEN, &refusal.message),
    }
}

pub(super) async fn sign_out(visit: Visit) -> impl IntoResponse {
    visit.panel.sessions.end(&visit.claim);
    (set_cookie("", visit.panel.is_secure(&visit.headers)), Stop::SignIn)
}

impl Panel {
    /// Whether the browser speaks HTTPS, to us or to a proxy in front.
    pub(super) fn is_secure(&self, headers: &HeaderMap) -> bool {
        let origin = headers.get(header::ORIGIN);
        self.http.cert_file.is_some()
            || origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https:"))
    }

    /// The form's CSRF token needs a cookie to be tied to. Signing in replaces that cookie.
    fn form(&self, mut frame: Frame, headers: &HeaderMap) -> Response {
        let known = cookie(headers);
        let claim = known.clone().unwrap_or_else(crypto::random_token);
        frame.csrf = self.sessions.csrf(&claim);
        let new = known.is_none().then(|| set_cookie(&claim, self.is_secure(headers)));
        (new, frame.render(|frame| SignIn { frame })).into_response()
    }

    fn admit(&self, token_hash: Digest, headers: &HeaderMap) -> Response {
        cookie(headers).inspect(|old| self.sessions.end(old));
        let session = self.sessions.begin(token_hash);
        (set_cookie(&session, self.is_secure(headers)), go_to("./")).into_response()
    }
}
