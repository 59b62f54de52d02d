//! A series of numbers, as its extremes, its mean and a few points.

use serde_json::{Map, Value, json};

use super::report::Style;
use crate::model::history::{Hour, Interval};

/// A time for which the figures are known: an hour of statistics, or as long as one reading held.
pub(super) type Stretch = Hour;

/// Empty if there is no reading. `stretches` are in order, and lie within `span`.
pub(super) fn summary(stretches: &[Stretch], span: Interval, style: &Style) -> Map<String, Value> {
    let lowest = stretches.iter().min_by(|a, b| a.min.total_cmp(&b.min));
    let highest = stretches.iter().rev().max_by(|a, b| a.max.total_cmp(&b.max));
    let (Some(lowest), Some(highest), Some(first), Some(last)) =
        (lowest, highest, stretches.first(), stretches.last())
    else {
        return Map::new();
    };
    let known = Interval { start: first.during.start, end: last.during.end };
    let count = style.rows.min(12).min(stretches.len()) as i32;
    let width = known.end.duration_since(known.start) / count;
    let points = (0..count).filter_map(|place| {
        let start = known.start + width * place;
        let mean = mean(stretches, Interval { start, end: start + width })?;
        Some(json!({ "from": style.time(start), "mean": rounded(mean) }))
    });
    let facts = [
        ("min", rounded(lowest.min).into()),
        ("min_at", style.time(lowest.during.start).into()),
        ("max", rounded(highest.max).into()),
        ("max_at", style.time(highest.during.start).into()),
        ("mean", mean(stretches, span).map(rounded).into()),
        ("first", rounded(first.mean).into()),
        ("last", rounded(last.mean).into()),
        ("points", points.collect()),
    ];
    facts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// Weighted by time: a sensor reports most often while its value moves.
fn mean(stretches: &[Stretch], span: Interval) -> Option<f64> {
    let (mut sum, mut seconds) = (0.0, 0.0);
    for stretch in stretches {
        let share = stretch.during.within(span).map_or(0.0, Interval::seconds);
        sum += stretch.mean * share;
        seconds += share;
    }
    (seconds > 0.0).then(|| sum / seconds)
}

/// To two decimals, or to three digits of a small number.
pub(super) fn rounded(number: f64) -> f64 {
    let decimals = (2.0 - number.abs().log10().floor()).clamp(2.0, 12.0);
    let scale = 10f64.powf(decimals);
    Some((number * scale).round() / scale).filter(|it| it.is_finite()).unwrap_or(number)
}
