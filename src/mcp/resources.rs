//! Devices as MCP resources, and word of their changes.

use std::sync::{Arc, OnceLock};

use rmcp::ErrorData;
use rmcp::model::*;
use rmcp::service::{Peer, RoleServer, SubscriptionContext};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::access::{Caller, Scope};
use crate::home::{Mirror, Subscription, View};
use crate::tools;

const PREFIX: &str = "hearthgate://device/";
const JSON: &str = "application/json";
const PAGE: usize = 200;
/// Devices that one session or stream may watch.
const MAX_WATCHED: usize = 1000;

pub(super) fn template() -> ResourceTemplate {
    ResourceTemplate::new(format!("{PREFIX}{{id}}"), "device")
        .with_description("A device's live status, by its id")
        .with_mime_type(JSON)
}

/// The cursor is the last URI of the page before.
pub(super) fn list(view: &View, cursor: Option<String>) -> Result<ListResourcesResult, ErrorData> {
    let after = cursor.as_deref().map_or(Some(""), |uri| uri.strip_prefix(PREFIX));
    let after = after
        .ok_or_else(|| ErrorData::invalid_params("The cursor is not one of this list.", None))?;
    let mut rest = view.devices().skip_while(|device| *device.id <= *after);
    let page = rest.by_ref().take(PAGE).map(|device| {
        Resource::new(uri(&device.id), &*device.id).with_title(&*device.name).with_mime_type(JSON)
    });
    let mut result = ListResourcesResult::with_all_items(page.collect());
    result.next_cursor = rest.next().and(result.resources.last()).map(|last| last.uri.clone());
    Ok(result)
}

pub(super) fn read(view: &View, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let status = uri.strip_prefix(PREFIX).and_then(|id| tools::device_status(view, id));
    let status = status.ok_or_else(|| not_found(view, uri))?;
    Ok(ReadResourceResult::new(vec![ResourceContents::text(status, uri).with_mime_type(JSON)]))
}

/// Accepts any device's URI, known or not: the answer must not tell which are hidden.
pub(super) fn accepted(requested: &SubscriptionFilter) -> SubscriptionFilter {
    let devices = |uris: &Vec<String>| {
        uris.iter().filter(|uri| uri.starts_with(PREFIX)).take(MAX_WATCHED).cloned().collect()
    };
    let mut accepted = SubscriptionFilter::default();
    accepted.resource_subscriptions = requested.resource_subscriptions.as_ref().map(devices);
    accepted
}

/// Runs until the client leaves or the agent is revoked.
pub(super) async fn listen(mirror: Arc<Mirror>, scope: &Scope, context: &SubscriptionContext) {
    let subscription = Subscription::new(mirror, scope.caller().clone());
    let uris = context.accepted().resource_subscriptions.iter().flatten();
    uris.filter_map(|uri| uri.strip_prefix(PREFIX)).for_each(|id| subscription.add(scope, id));
    let notify = |uri| async move { context.sink().notify_resource_updated(uri).await.is_ok() };
    tokio::select! {
        () = context.cancelled() => {}
        () = announce(&subscription, notify) => {}
    }
}

/// A session's `resources/subscribe` list, for revisions before 2026-07-28.
pub(super) struct Subscriptions {
    mirror: Arc<Mirror>,
    subscription: Arc<Subscription>,
    announcer: OnceLock<AbortOnDropHandle<()>>,
}

impl Subscriptions {
    pub fn new(mirror: Arc<Mirror>, caller: Caller) -> Self {
        Self {
            subscription: Arc::new(Subscription::new(mirror.clone(), caller)),
            mirror,
            announcer: OnceLock::new(),
        }
    }

    pub fn add(&self, scope: &Scope, uri: &str, peer: Peer<RoleServer>) -> Result<(), ErrorData> {
        let view = self.mirror.view(scope);
        let id = uri
            .strip_prefix(PREFIX)
            .filter(|id| view.device(id).is_some())
            .ok_or_else(|| not_found(&view, uri))?;
        drop(view);
        if self.subscription.count() >= MAX_WATCHED {
            return Err(ErrorData::invalid_request(
                format!("A session can watch {MAX_WATCHED} devices."),
                None,
            ));
        }
        self.subscription.add(scope, id);
        let subscription = self.subscription.clone();
        let announcer = async move {
            let peer = &peer;
            let notify = |uri| async move {
                peer.notify_resource_updated(ResourceUpdatedNotificationParam::new(uri))
                    .await
                    .is_ok()
            };
            announce(&subscription, notify).await;
        };
        self.announcer.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(announcer)));
        Ok(())
    }

    pub fn remove(&self, uri: &str) {
        self.subscription.remove(uri.strip_prefix(PREFIX).unwrap_or_default());
    }
}

async fn announce<Sent: Future<Output = bool>>(
    subscription: &Subscription,
    notify: impl Fn(String) -> Sent,
) {
    while let Some(changed) = subscription.changed().await {
        for id in changed {
            if !notify(uri(&id)).await {
                return;
            }
        }
    }
}

fn uri(id: &str) -> String {
    format!("{PREFIX}{id}")
}

fn not_found(view: &View, uri: &str) -> ErrorData {
    let refusal = view.miss("No such resource.".into());
    match refusal.retryable {
        true => ErrorData::internal_error(refusal.message, None),
        false => ErrorData::resource_not_found(refusal.message, Some(json!({ "uri": uri }))),
    }
}
