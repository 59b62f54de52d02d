use jiff::tz::TimeZone;

use super::Timing;
use super::ical::{DAY, Window};
use super::times::{self, Typed};
use crate::fuzz;

const SPANS: [&str; 7] = [
    "2027-03-14 2027-03-20",
    "2027-03-28T02:30 2027-10-31T02:30:15",
    "2027-03-14T09:30+01:00 2031-12-31T23:59:60.5Z",
    "1600-01-01T09:30[Asia/Tokyo] 8999-12-31T23:30-03:30[America/St_Johns]",
    "Today tomorrow",
    "2027-10-30T22:00Z 01:30",
    "friday,9:30pm 10am,2027-03-14",
];

#[test]
fn typed_times_give_a_span_in_order_and_within_the_limit() {
    fuzz::text(3000, &SPANS, |typed, random| {
        let zone = TimeZone::get(random.pick(["Europe/Berlin", "Pacific/Apia"])).unwrap();
        let mut read = typed.split(' ').map(|word| Typed::parse("start", word, &zone).ok());
        let (Some(Some(start)), end) = (read.next(), read.next().flatten()) else { return };
        let written = match start {
            Typed::Day(day) => day.to_string(),
            Typed::Local(time) => time.to_string(),
            Typed::Instant(instant) => instant.to_string(),
            Typed::Placed(..) => typed.split(' ').next().unwrap().to_owned(),
        };
        let again = Typed::parse("start", &written, &zone).map(|it| it.instant(&zone));
        assert!(again.ok() == Some(start.instant(&zone)), "it reads otherwise");
        if let Ok(span) = times::window(start, end, 7, &zone) {
            assert!((1..1830 * DAY).contains(&(span.end - span.start)), "a span out of bounds");
        }
        let mut words = typed.split(' ');
        let (start, end) = (words.next(), words.next());
        let timed = |times, all_day, old| Timing::parse(times, all_day, &zone)?.when(old, &zone);
        let all_day = random.pick([None, Some(true), Some(false)]);
        let Ok(when) = timed((start, end), all_day, None) else { return };
        for when in timed((end, None), None, Some(when)).into_iter().chain([when]) {
            let span = Window::of(when, &zone);
            assert!(span.start <= span.end, "it ends before it starts");
            when.shown(&zone);
        }
    });
}
