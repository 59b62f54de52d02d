//! Reading and writing the definition of a time zone.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use super::lines::{Component, Item, Line};
use super::rule::{Budget, Rule, WEEKDAYS};
use super::stamp::{self, Clock, DAY, Stamp};

const YEAR: i64 = 365 * DAY;
/// A definition is followed from 1900 to 2200.
const FIRST: i64 = -70 * YEAR;
const LAST: i64 = 230 * YEAR;
const YEARS_WRITTEN: i64 = 12;

/// "+0100", "-05:30" or "+2", in seconds.
pub fn offset(value: &str) -> Option<i32> {
    let (sign, digits) = value.trim().split_at_checked(1)?;
    let digits = digits.replace(':', "");
    let number = i32::try_from(digits.parse::<u32>().ok()?).ok()?;
    let hms =
        number.checked_mul([10_000, 100, 1].get(digits.len().checked_sub(1)? / 2).copied()?)?;
    let seconds = hms / 10_000 * 3600 + hms / 100 % 100 * 60 + hms % 100;
    match sign {
        "+" => Some(seconds),
        "-" => Some(-seconds),
        _ => None,
    }
}

pub fn read(definition: &Component, budget: &mut Budget) -> Option<TimeZone> {
    let mut changes = BTreeMap::new();
    for observance in definition.children() {
        let to = offset(observance.first("TZOFFSETTO")?.value())?;
        let from =
            observance.first("TZOFFSETFROM").and_then(|line| offset(line.value())).unwrap_or(to);
        let stamp = |value| Stamp::parse(value, || Clock::Utc).map(|stamp| stamp.wall);
        let start = stamp(observance.first("DTSTART")?.value())?;
        let mut onsets = vec![start];
        onsets.extend(
            observance.all("RDATE").flat_map(|line| line.value().split(',')).filter_map(stamp),
        );
        for line in observance.all("RRULE") {
            let rule = Rule::parse(line.value()).ok()?;
            let last = rule.last(|instant| instant + i64::from(from)).min(LAST);
            onsets.extend(rule.walls(start, FIRST..=last, budget).ok()?);
        }
        changes.extend(onsets.into_iter().map(|onset| (onset - i64::from(from), (from, to))));
    }
    TimeZone::tzif("custom", &tzif(&changes)?).ok()
}

/// The changes in the form that jiff reads (RFC 8536), so that every zone is the same type.
fn tzif(changes: &BTreeMap<i64, (i32, i32)>) -> Option<Vec<u8>> {
    let mut offsets = vec![changes.values().next()?.0];
    let mut kinds = Vec::new();
    for (_, to) in changes.values() {
        if !offsets.contains(to) {
            offsets.push(*to);
        }
        kinds.push(u8::try_from(offsets.iter().position(|offset| offset == to)?).ok()?);
    }
    let mut out = Vec::new();
    // The first block, with 32-bit times, must be there and is not read.
    for (times, types) in [(0, 1), (changes.len(), offsets.len())] {
        out.extend(b"TZif2");
        out.extend([0; 15]);
        out.extend([0, 0, 0, times as u32, types as u32, 4].map(u32::to_be_bytes).concat());
        out.extend(changes.keys().take(times).flat_map(|at| at.to_be_bytes()));
        out.extend(kinds.iter().take(times));
        for offset in offsets.iter().take(types) {
            out.extend(offset.to_be_bytes().into_iter().chain([0, 0]));
        }
        out.extend(b"LMT\0");
    }
    out.extend(b"\n\n");
    Some(out)
}

/// A definition that holds from a year before the instant `from`.
pub fn write(id: &str, zone: &TimeZone, from: i64) -> Component {
    let since = stamp::timestamp(from - YEAR);
    let mut before = zone.to_offset(since).seconds();
    let mut items = vec![Item::Line(Line::new("TZID", id))];
    items.push(Item::Child(observance((false, before, before), 0)));
    let mut onsets = BTreeMap::<_, Vec<i64>>::new();
    let end = from + YEARS_WRITTEN * YEAR;
    for change in zone.following(since).take_while(|change| change.timestamp().as_second() < end) {
        let kind = (change.dst().is_dst(), before, change.offset().seconds());
        onsets.entry(kind).or_default().push(change.timestamp().as_second() + i64::from(before));
        before = kind.2;
    }
    for (kind, walls) in onsets {
        let Some((&first, rest)) = walls.split_first() else { continue };
        let mut part = observance(kind, first);
        let day = stamp::civil(first).date();
        let weekday = WEEKDAYS.iter().find(|(_, it)| *it == day.weekday()).map_or("", |it| it.0);
        let yearly = [-1, (day.day() + 6) / 7]
            .map(|nth| format!("FREQ=YEARLY;BYMONTH={};BYDAY={nth}{weekday}", day.month()));
        let fits = |rule: &&String| {
            let span = first..=end + i64::from(kind.1);
            Rule::parse(rule).is_ok_and(|rule| {
                rule.walls(first, span, &mut Budget::default()).is_ok_and(|made| made == walls)
            })
        };
        match yearly.iter().find(fits) {
            Some(rule) => part.add(Line::new("RRULE", rule)),
            None => rest.iter().for_each(|&wall| part.add(local("RDATE", wall))),
        }
        items.push(Item::Child(part));
    }
    Component { name: "VTIMEZONE".into(), items }
}

fn observance((summer, from, to): (bool, i32, i32), start: i64) -> Component {
    let offset = |name, seconds: i32| {
        let (sign, minutes) = (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
        Line::new(name, &format!("{sign}{:02}{:02}", minutes / 60, minutes % 60))
    };
    let lines = [local("DTSTART", start), offset("TZOFFSETFROM", from), offset("TZOFFSETTO", to)];
    Component::new(if summer { "DAYLIGHT" } else { "STANDARD" }, lines)
}

fn local(name: &str, wall: i64) -> Line {
    Line::new(name, Clock::Utc.value(wall).trim_end_matches('Z'))
}
