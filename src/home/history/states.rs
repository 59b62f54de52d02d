//! A series of states, as its last changes and the time spent in each.
//!
//! A door that is closed, then unavailable, then closed has not been closed again. So a change is
//! always from one known state to another.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::report::Style;
use crate::model::history::{Interval, Past, Sample};

/// As long as one state held, gaps included.
struct Spell<'a> {
    state: &'a str,
    start: Timestamp,
    /// Without its gaps.
    seconds: f64,
    began: Began,
}

#[derive(Clone, Copy, PartialEq)]
enum Began {
    /// It is the first that is known, and no change.
    Earlier,
    AsSeen,
    InAGap,
}

#[derive(Default)]
struct Tally {
    seconds: f64,
    times: usize,
    last_began: Option<Timestamp>,
}

pub(super) fn summary(past: &Past, span: Interval, style: &Style) -> Map<String, Value> {
    let spells = spells(past, span, state);
    let count = spells.iter().filter(|spell| spell.began != Began::Earlier).count();
    let (states, others) = totals(&spells, style);
    let facts = [
        Some(("change_count", count.into())),
        Some(("changes", newest(&spells, style).into())),
        Some(("states", states.into())),
        (others > 0).then(|| ("other_states", others.into())),
    ];
    facts.into_iter().flatten().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// The time spent heating, idle and so on. `None` if the device does not say.
pub(super) fn activity(past: &Past, span: Interval, style: &Style) -> Option<Vec<Value>> {
    fn doing(sample: &Sample) -> Option<&str> {
        // Some report none while they are off.
        let state = state(sample)?;
        sample.activity.as_deref().or((state == "off").then_some(state))
    }
    let says = past.samples.iter().any(|sample| sample.activity.is_some());
    says.then(|| totals(&spells(past, span, doing), style).0)
}

/// The longest states, and how many more there are.
fn totals(spells: &[Spell], style: &Style) -> (Vec<Value>, usize) {
    let mut tallies: HashMap<&str, Tally> = HashMap::new();
    for spell in spells.iter().filter(|spell| !is_use(spell.state)) {
        let tally = tallies.entry(spell.state).or_default();
        tally.seconds += spell.seconds;
        if spell.began != Began::Earlier {
            (tally.times, tally.last_began) = (tally.times + 1, Some(spell.start));
        }
    }
    let mut tallies: Vec<_> = tallies.into_iter().collect();
    tallies.sort_by(|(a, one), (b, other)| other.seconds.total_cmp(&one.seconds).then(a.cmp(b)));
    let shown = (style.rows / 2).max(4);
    let states = tallies.iter().take(shown).map(|(state, tally)| {
        json!({
            "state": style.state(state),
            "total": Style::length(tally.seconds),
            "times": tally.times,
            "last_began": tally.last_began.map(|at| style.time(at)),
        })
    });
    (states.collect(), tallies.len().saturating_sub(shown))
}

/// The last few, newest first.
pub(super) fn changes(past: &Past, span: Interval, style: &Style) -> Vec<Value> {
    newest(&spells(past, span, state), style)
}

fn newest(spells: &[Spell], style: &Style) -> Vec<Value> {
    let changes = spells.iter().rev().filter(|spell| spell.began != Began::Earlier);
    let row = |spell: &Spell| {
        let when = if spell.began == Began::InAGap { "seen_after_gap_at" } else { "at" };
        json!({ when: style.time(spell.start), "to": style.state(spell.state) })
    };
    changes.take(style.rows).map(row).collect()
}

fn state(sample: &Sample) -> Option<&str> {
    sample.is_known().then_some(&*sample.state)
}

fn spells(past: &Past, span: Interval, of: fn(&Sample) -> Option<&str>) -> Vec<Spell<'_>> {
    let (mut spells, mut after_gap) = (Vec::<Spell>::new(), false);
    for (during, sample) in past.held(span) {
        let Some(state) = of(sample) else {
            after_gap = true;
            continue;
        };
        let (start, seconds) = (during.start, during.seconds());
        // A scene is `unknown` until its first use, and then holds the time of that.
        let used_now = state
            .parse::<Timestamp>()
            .is_ok_and(|used| start > span.start && used.duration_since(start).abs().as_secs() < 2);
        match spells.last_mut() {
            Some(last) if last.state == state => last.seconds += seconds,
            last => {
                let began = match last {
                    _ if used_now => Began::AsSeen,
                    None => Began::Earlier,
                    Some(_) if after_gap => Began::InAGap,
                    Some(_) => Began::AsSeen,
                };
                spells.push(Spell { state, start, seconds, began });
            }
        }
        after_gap = false;
    }
    spells
}

fn is_use(state: &str) -> bool {
    state.parse::<Timestamp>().is_ok()
}
