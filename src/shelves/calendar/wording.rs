//! Days and times of day in words. A model seldom knows the date, and cannot count on to a weekday.

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, ToSpan};

use super::Typed;
use crate::model::text;

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Which way a weekday lies that is named with no "last" or "next".
#[derive(Clone, Copy, PartialEq)]
pub enum Facing {
    Ahead,
    Back,
}

/// "friday", "tomorrow at 3pm", "9:30 on Monday".
pub(super) fn dated(typed: &str, today: Date, facing: Facing) -> Option<Typed> {
    let lower = typed.to_lowercase();
    let words = lower.split([' ', ',']).filter(|word| !matches!(*word, "" | "at" | "on"));
    let words: Vec<_> = words.take(5).collect();
    let timed = |day_words: &[&str], time: &[&str]| {
        Some(Typed::Local(day(day_words, today, facing)?.to_datetime(clock(&time.concat())?)))
    };
    day(&words, today, facing).map(Typed::Day).or_else(|| {
        let mut cuts = (1..words.len()).map(|at| words.split_at(at));
        cuts.find_map(|(head, tail)| timed(head, tail).or_else(|| timed(tail, head)))
    })
}

/// Whether a time that was read names a weekday, and leaves open of which week.
pub fn is_bare_weekday(typed: &str) -> bool {
    let lower = typed.to_lowercase();
    let has = |word: &&str| lower.contains(*word);
    WEEKDAYS.iter().any(has) && !["this", "next", "last"].iter().any(has)
}

fn day(words: &[&str], today: Date, facing: Facing) -> Option<Date> {
    let (which, name) = match *words {
        [name] => ("", name),
        [which, name] => (which, name),
        _ => return None,
    };
    let own = today.weekday().to_monday_zero_offset();
    let place = WEEKDAYS.iter().position(|it| *it == name).map(|place| place as i8);
    let days = match (which, name, place) {
        ("", "yesterday", _) => -1,
        ("", "today", _) => 0,
        ("", "tomorrow", _) => 1,
        ("", _, None) if name.len() == 10 => return name.parse().ok(),
        ("" | "this", _, Some(place)) if facing == Facing::Ahead => (place - own).rem_euclid(7),
        ("" | "this", _, Some(place)) => -(own - place).rem_euclid(7),
        // On a Monday, "next Friday" is this week's to some people and next week's to others.
        ("next", _, Some(place)) if place <= own => place - own + 7,
        ("last", _, Some(place)) if place >= own => place - own - 7,
        _ => return None,
    };
    Some(today.saturating_add(days.days()))
}

/// "9:30", "21:00", "9 pm" or "noon". A bare number is none.
pub fn clock(typed: &str) -> Option<Time> {
    let typed = typed.to_lowercase().replace(' ', "");
    if typed == "noon" {
        return Time::new(12, 0, 0, 0).ok();
    }
    let half = |(suffix, hours)| Some((typed.strip_suffix(suffix)?, Some(hours)));
    let (digits, half) =
        [("am", 0), ("pm", 12)].into_iter().find_map(half).unwrap_or((typed.as_str(), None));
    let (hour, rest) = digits.split_once(':').or(half.map(|_| (digits, "00")))?;
    let hour: u8 = hour.parse().ok().filter(|_| !hour.starts_with('+'))?;
    let hour = match half {
        Some(half) => (1..=12).contains(&hour).then_some(hour % 12 + half)?,
        None => hour,
    };
    // The parser would take an offset, and drop it.
    let is_plain = rest.chars().all(|c| c.is_ascii_digit() || c == ':');
    format!("{hour:02}:{rest}").parse().ok().filter(|_| is_plain)
}

/// "-8h", "90 minutes ago", "last 2 weeks".
pub(super) fn ago(typed: &str) -> Option<SignedDuration> {
    let typed = typed.to_lowercase();
    let typed = typed.trim_start_matches("now").trim_start_matches("last").trim_end_matches("ago");
    let typed = typed.trim().trim_start_matches(['-', '−']);
    let (count, unit) = typed.split_at(typed.find(char::is_alphabetic)?);
    let seconds = match unit.trim_end_matches('s') {
        "m" | "min" | "minute" => 60.0,
        "h" | "hr" | "hour" => 3600.0,
        "d" | "day" => 86_400.0,
        "w" | "week" => 7.0 * 86_400.0,
        "month" => 30.0 * 86_400.0,
        "y" | "year" => 365.0 * 86_400.0,
        _ => return None,
    };
    let count = if count.is_empty() { 1.0 } else { text::number(count)? };
    (0.0..1e10)
        .contains(&(count * seconds))
        .then(|| SignedDuration::from_secs((count * seconds) as i64))
}
