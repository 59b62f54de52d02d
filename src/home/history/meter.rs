//! What a meter counted, across its resets, by the rules of Home Assistant's own statistics.

use crate::model::history::{Meter, Past};

/// A rising meter that keeps this much of its reading has only wavered.
const DIP: f64 = 0.9;

/// `None` if it is no meter.
pub(super) fn used(past: &Past) -> Option<f64> {
    let hours = match past.hours.split_last() {
        // Single readings tell more exactly of an hour that they cut short.
        Some((last, whole @ [_, ..])) if last.share() < 1.0 && !past.samples.is_empty() => whole,
        _ => &past.hours,
    };
    let (mut used, mut before, mut cycle) = (None, None, None);
    for (hour, count) in hours.iter().filter_map(|hour| Some((hour, hour.count?))) {
        *used.get_or_insert(0.0) += count.used * hour.share();
        let runs_to_its_end = hour.during.end.as_second() % 3600 == 0;
        before = Some(count.last_reading).filter(|_| runs_to_its_end);
    }
    let Some(meter) = past.meter else { return used };
    for sample in &past.samples {
        let reading = sample.number().filter(|&it| it >= 0.0 || meter == Meter::Net);
        let Some(reading) = reading else { continue };
        let from = before.replace(reading).unwrap_or(reading);
        let is_reset = match (meter, &sample.last_reset) {
            (Meter::Rising, _) => reading < DIP * from,
            (Meter::Net, now) => cycle.replace(now).is_some_and(|it| it != now && now.is_some()),
        };
        *used.get_or_insert(0.0) += if is_reset { reading } else { reading - from };
    }
    used
}
