//! The tools that read devices.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Arguments, Kind, Tool, arguments, compact, schema};
use crate::access::Need;
use crate::crypto;
use crate::home::{Freshness, StateFilter, Target, View, meaning_of_on};
use crate::model::{self, Device, Limits, Property, Refusal, Values, local_time, text};

const DEFAULT_LIMIT: usize = 50;
const MAX_CLASSES: usize = 60;

pub(super) static LIST: Tool = Tool {
    name: "list_devices",
    summary: "List the home's devices, scenes and scripts with their states, optionally filtered.",
    needs: Need::ReadHome,
    schema: LazyLock::new(schema::of::<ListArguments>),
    example: r#"{"area": "Kitchen"}"#,
    kind: Kind::Read(list),
};

pub(super) static STATUS: Tool = Tool {
    name: "get_device_status",
    summary: "Live state, values, units and limits of a device, or of the devices in an area or of a type.",
    needs: Need::ReadHome,
    schema: LazyLock::new(|| schema::terse::<StatusArguments>(&["name"])),
    example: r#"{"name": "Thermostat"}"#,
    kind: Kind::Read(status),
};

#[derive(Deserialize, JsonSchema)]
struct ListArguments {
    #[serde(flatten)]
    target: Target,
    /// Such as on, open, unavailable
    state: Option<String>,
    /// Default 50
    #[schemars(range(min = 1, max = 50_000))]
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct StatusArguments {
    #[serde(flatten)]
    target: Target,
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Serialize)]
struct Page<T> {
    devices: Vec<T>,
    total: usize,
    complete: bool,
    next_cursor: Option<String>,
    #[serde(flatten)]
    freshness: Freshness,
    /// Names and titles are whatever someone typed, or a device said.
    content_trust: &'static str,
}

#[derive(Serialize)]
struct Summary<'a> {
    id: &'a str,
    name: &'a str,
    area: Option<&'a str>,
    state: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_means: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<&'a str>,
}

#[derive(Serialize)]
struct Details<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    floor: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    aliases: &'a [Box<str>],
    #[serde(skip_serializing_if = "Option::is_none")]
    device_class: Option<&'a str>,
    #[serde(flatten)]
    values: &'a Values,
    #[serde(skip_serializing_if = "Option::is_none")]
    limits: Option<&'a Limits>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    assumed_state: bool,
    last_changed: String,
}

fn list(view: &View, arguments: Arguments) -> Result<String, Refusal> {
    let ListArguments { target, state, limit, cursor } = arguments::parse(arguments)?;
    let found = view.find_all(&target)?;
    let (note, mut found) = (found.note(), found.devices);
    let hint = if found.is_empty() { types_on_offer(view, &target)? } else { None };
    let doubt = state.as_deref().and_then(|state| StateFilter::new(state).apply(&mut found));
    let row = |device| {
        // A thermostat's unit belongs to its values, not to its state.
        let unit = Device::kind(device)
            .eq(&model::Kind::ReadOnly)
            .then(|| device.values.text(Property::Unit));
        Summary { unit: unit.flatten(), ..summary(device) }
    };
    let mut page = page(view, &found, &(&target, &state), limit, cursor, row)?;
    page.freshness.warnings.extend(hint.or(note).into_iter().chain(doubt));
    Ok(compact(&page))
}

/// For a target that fits nothing. "No lamps" would be a wrong answer where the house has lights,
/// and "no leak" where a sensor of moisture is wet.
fn types_on_offer(view: &View, target: &Target) -> Result<Option<String>, Refusal> {
    let by_domain = Target { domain: target.domain.clone(), ..Target::default() };
    if !target.domain.is_empty() && view.find(&by_domain)?.is_empty() {
        let domains = text::listed(view.devices().map(Device::domain).collect::<BTreeSet<_>>());
        return Ok(Some(format!("No device has this domain. The domains here are: {domains}.")));
    }
    if target.device_class.is_empty() {
        return Ok(None);
    }
    let place =
        Target { area: target.area.clone(), floor: target.floor.clone(), ..Target::default() };
    let there = view.find(&place).unwrap_or_default();
    let types = there.iter().filter_map(|it| Some((it.class.as_deref()?, it.domain())));
    let types = types.collect::<BTreeSet<_>>().into_iter().take(MAX_CLASSES);
    let types =
        text::listed(types.map(|(class, domain)| format!("{} ({domain})", text::quoted(class))));
    let others = if types.is_empty() {
        "Try a name".into()
    } else {
        format!("The classes there are {types}")
    };
    Ok(Some(format!("No such device has this device_class, but it may have another. {others}.")))
}

fn status(view: &View, arguments: Arguments) -> Result<String, Refusal> {
    let StatusArguments { target, limit, cursor } = arguments::parse(arguments)?;
    let found = view.find_meant(&target)?;
    let row = |device| details(view, device);
    let mut page = page(view, &found.devices, &target, limit, cursor, row)?;
    page.freshness.warnings.extend(found.note());
    Ok(compact(&page))
}

/// What `get_device_status` says of one id.
pub fn device_status(view: &View, id: &str) -> Option<String> {
    page(view, &[view.device(id)?], &(), None, None, |device| details(view, device))
        .ok()
        .map(|page| compact(&page))
}

fn summary(device: &Device) -> Summary<'_> {
    Summary {
        id: &device.id,
        name: &device.name,
        area: device.area_name(),
        state: &device.state,
        on_means: meaning_of_on(device),
        unit: None,
    }
}

fn details<'a>(view: &View, device: &'a Device) -> Details<'a> {
    Details {
        summary: summary(device),
        floor: device.floor().map(|floor| &*floor.name),
        aliases: &device.aliases,
        device_class: device.class.as_deref(),
        values: &device.values,
        limits: device.limits.as_deref(),
        assumed_state: device.assumed_state,
        last_changed: local_time(device.changed_at, view.zone()),
    }
}

/// A cursor is the last id given out, so a page neither skips nor repeats when the house changes.
/// It ends in a check on that id and the `query`, which catches a garbled one.
fn page<'a, T>(
    view: &View,
    found: &[&'a Device],
    query: &impl Serialize,
    limit: Option<usize>,
    cursor: Option<String>,
    row: impl Fn(&'a Device) -> T,
) -> Result<Page<T>, Refusal> {
    let cursor_after =
        |id: &str| format!("{id}~{:.6}", crypto::encode(crypto::sha256(compact(&(id, query)))));
    let start = match cursor
        .as_deref()
        .map(|cursor| (cursor, cursor.split('~').next().unwrap_or_default()))
    {
        Some((cursor, id)) if cursor == cursor_after(id) => {
            found.partition_point(|device| *device.id <= *id)
        }
        Some(_) => {
            return Err(Refusal::invalid(
                "cursor is not from this query. Send the same filters with it, or leave it out.",
            ));
        }
        None => 0,
    };
    let rest = found.get(start..).unwrap_or_default();
    let (shown, more) = rest.split_at(rest.len().min(limit.unwrap_or(DEFAULT_LIMIT)));
    let freshness = view.freshness_of(shown);
    Ok(Page {
        devices: shown.iter().copied().map(row).collect(),
        total: found.len(),
        complete: more.is_empty() && !freshness.partial,
        next_cursor: shown.last().filter(|_| !more.is_empty()).map(|last| cursor_after(&last.id)),
        freshness,
        content_trust: "untrusted",
    })
}
