//! `/metrics`, for Prometheus. It has a token of its own, which opens nothing else.

use std::fmt;
use std::sync::Arc;

use axum::http::{HeaderMap, header};
use axum::{Router, routing::get};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::Parts;
use crate::crypto::{self, Digest};
use crate::home::Health;
use crate::http::{self, Failure};
use crate::meters::{self, BUCKETS};
use crate::model::{Code, Refusal, wire_name};
use crate::shelves::State;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Sample = (Vec<(&'static str, String)>, u64);

struct Gate(Parts);

pub(super) fn routes(parts: &Parts, token_hash: Digest) -> Router {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Gate(parts.clone())));
    let (registry, audit) = (Arc::new(registry), parts.audit.clone());
    let scrape = move |headers: HeaderMap| async move {
        if http::bearer(&headers).map(crypto::sha256) != Some(token_hash) {
            audit.refuse(None, "metrics", Code::Unauthorized);
            return Err(Failure::from(Refusal::new(
                Code::Unauthorized,
                "Send the metrics token as a bearer token.",
            )));
        }
        let mut page = String::new();
        text::encode(&mut page, &registry)
            .map_err(|_| Refusal::new(Code::Unavailable, "The metrics could not be written."))?;
        Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], page))
    };
    Router::new().route("/metrics", get(scrape))
}

impl Collector for Gate {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let (parts, counts, (resident, files)) = (&self.0, meters::counts(), meters::footprint());
        let bare =
            |value: Option<u64>| value.into_iter().map(|value| (Vec::new(), value)).collect();
        let calls = counts.calls.iter().flat_map(|(&tool, calls)| {
            let labels = move |outcome| vec![("tool", tool.into()), ("outcome", outcome)];
            calls.by_outcome().map(move |(outcome, count)| (labels(outcome), count))
        });
        let events =
            counts.events.iter().map(|(event, &count)| (vec![("event", event.clone())], count));
        let sources = parts.tools.home.mirror.health().into_iter();
        let sources = sources
            .map(|(name, health)| (vec![("source", name.into())], (health == Health::Live).into()));
        // An account's name is letters, digits, `-` and `_`, so it needs no escaping.
        let accounts =
            parts.accounts.list().into_iter().filter(|it| it.state != State::Untried).map(|it| {
                (
                    vec![("account", it.name), ("provider", wire_name(&it.provider))],
                    (it.state == State::Working).into(),
                )
            });
        let waiting = parts.writes.book.unspent().len() as u64;
        let version = vec![(vec![("version", env!("CARGO_PKG_VERSION").into())], 1)];
        let families: [(&str, &str, bool, Vec<Sample>); 12] = [
            ("hearthgate_tool_calls", "Tool calls, by outcome", true, calls.collect()),
            ("hearthgate_audit_events", "Events for the audit log", true, events.collect()),
            (
                "hearthgate_log_warnings",
                "Warnings and errors logged",
                true,
                bare(Some(counts.logged.values().sum())),
            ),
            (
                "hearthgate_source_up",
                "Whether a source of devices is live",
                false,
                sources.collect(),
            ),
            (
                "hearthgate_account_up",
                "Whether an account's last use worked",
                false,
                accounts.collect(),
            ),
            (
                "hearthgate_writes_waiting",
                "Proposals that have not run",
                false,
                bare(Some(waiting)),
            ),
            (
                "hearthgate_writes_paused",
                "Whether all writes are paused",
                false,
                bare(Some(parts.writes.book.not_paused().is_err().into())),
            ),
            (
                "hearthgate_storage_up",
                "Whether the state folder's last use worked",
                false,
                bare(Some(parts.store.trouble().borrow().is_none().into())),
            ),
            ("hearthgate_version", "The running release", false, version),
            (
                "hearthgate_uptime_seconds",
                "Time since the start",
                false,
                bare(Some(meters::BEGAN.elapsed().as_secs())),
            ),
            ("process_resident_memory_bytes", "Resident memory", false, bare(resident)),
            ("process_open_fds", "Open files and sockets", false, bare(files)),
        ];
        for (name, help, only_grows, samples) in families {
            let kind = if only_grows { MetricType::Counter } else { MetricType::Gauge };
            let mut family = out.encode_descriptor(name, help, None, kind)?;
            for (labels, value) in samples {
                let mut sample = family.encode_family(&labels)?;
                match only_grows {
                    true => sample.encode_counter::<NoLabelSet, _, u64>(&value, None)?,
                    false => sample.encode_gauge(&(value as i64))?,
                }
            }
        }
        let mut times = out.encode_descriptor(
            "hearthgate_tool_seconds",
            "Time to answer a tool call",
            None,
            MetricType::Histogram,
        )?;
        for (tool, calls) in counts.calls {
            let buckets: Vec<_> = BUCKETS.into_iter().zip(calls.by_time).collect();
            times.encode_family(&vec![("tool", tool.to_owned())])?.encode_histogram::<NoLabelSet>(
                calls.seconds,
                calls.by_time.iter().sum(),
                &buckets,
                None,
            )?;
        }
        Ok(())
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Gate")
    }
}
