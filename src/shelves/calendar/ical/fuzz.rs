use jiff::tz::TimeZone;

use super::lines::{self, Component, Item, Line};
use super::patch::Patched;
use super::*;
use crate::fuzz::{self, Random};
use crate::model::{Event, Extent, When};

/// The year 2030.
const YEAR: Window = Window { start: 1_893_456_000, end: 1_924_992_000 };

const ZONE: &str = "BEGIN:VTIMEZONE|TZID:Own|BEGIN:STANDARD|DTSTART:19701025T030000|\
    TZOFFSETFROM:+0200|TZOFFSETTO:+0100|RRULE:FREQ=YEARLY;BYMONTH=10;BYDAY=-1SU|END:STANDARD|\
    BEGIN:DAYLIGHT|DTSTART:19700329T020000|TZOFFSETFROM:+0100|TZOFFSETTO:+0200|\
    RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=-1SU|RDATE:19450401T020000|END:DAYLIGHT|END:VTIMEZONE|";
const EVENTS: [&str; 8] = [
    "DTSTART:20300304T090000Z|DURATION:P1DT2H30M|SUMMARY:A\\, b\\nc| d|BEGIN:VALARM|\
     TRIGGER:-PT15M|END:VALARM|ATTENDEE;CN=\"Lee, A\";PARTSTAT=ACCEPTED:mailto:a@x.test",
    "DTSTART;VALUE=DATE:20300131|DTEND;VALUE=DATE:20300202|RRULE:FREQ=MONTHLY;INTERVAL=2;COUNT=5",
    "DTSTART;TZID=Europe/Berlin:20300317T023000|DTEND;TZID=Europe/Berlin:20300317T033000|\
     RRULE:FREQ=WEEKLY;BYDAY=SU,TU;WKST=SU;UNTIL=20300420T000000Z|\
     EXDATE;TZID=Europe/Berlin:20300324T023000||SEQUENCE:2|\
     RECURRENCE-ID;TZID=Europe/Berlin:20300402T023000|DTSTART:20300403T100000Z",
    "DTSTART;TZID=Own:20301020T023000|RRULE:FREQ=DAILY;INTERVAL=7;COUNT=3|\
     RDATE;VALUE=PERIOD:20301201T100000Z/PT2H,20301202T100000Z/20301202T110000Z",
    "DTSTART;TZID=\"W. Europe Standard Time\":20291231T180000|\
     RRULE:FREQ=MONTHLY;BYDAY=MO,TU,FR;BYSETPOS=-1|EXRULE:FREQ=YEARLY;BYMONTH=7;BYMONTHDAY=-2",
    "DTSTART:20300107T080000|RRULE:FREQ=WEEKLY;COUNT=6||\
     RECURRENCE-ID;RANGE=THISANDFUTURE:20300121T080000|DTSTART:20300122T090000|DURATION:PT1H",
    "DTSTART;TZID=(UTC+05:30) Chennai:20280229T070000|LAST-MODIFIED:20200101T000000Z|\
     RRULE:FREQ=YEARLY;BYWEEKNO=1,-1;BYDAY=WE;BYHOUR=7,19;BYMINUTE=5;BYSECOND=0",
    "DTSTART:20300601T000000Z|DTEND;VALUE=DATE:20300602|RRULE:FREQ=HOURLY;INTERVAL=5;BYYEARDAY=152,-213;COUNT=4",
];
const RULES: [&str; 5] = [
    "FREQ=WEEKLY;BYDAY=MO,WE;COUNT=10",
    "RRULE:FREQ=MONTHLY;INTERVAL=2;BYDAY=1MO,-1FR;UNTIL=20301201",
    "FREQ=YEARLY;BYMONTH=3;BYMONTHDAY=4,-1;BYSETPOS=1",
    "freq=daily;interval=9;until=20300601T000000Z;wkst=SU",
    "FREQ=YEARLY;BYWEEKNO=10;BYYEARDAY=63;BYHOUR=9;BYMINUTE=0;BYSECOND=0",
];

fn calendars() -> [String; 8] {
    EVENTS.map(|events| {
        let zone = if events.contains("=Own") { ZONE } else { "X-WR-TIMEZONE:Asia/Tokyo|" };
        let events = events.split("||").map(|it| format!("BEGIN:VEVENT|UID:u|{it}|END:VEVENT|"));
        let events: String = events.collect();
        format!("BEGIN:VCALENDAR|{zone}{events}END:VCALENDAR|").replace('|', "\r\n")
    })
}

fn household(random: &mut Random) -> TimeZone {
    TimeZone::get(random.pick(["Europe/Berlin", "America/Santiago", "Pacific/Kiritimati"])).unwrap()
}

fn author(zone: &TimeZone) -> Author<'_> {
    Author { address: Some("me@x.test"), zone, now: stamp::timestamp(YEAR.start), new_uid: "new" }
}

/// `None` if a rule gives too much.
fn events(text: &str, window: Window, zone: &TimeZone) -> Option<Vec<Event>> {
    let (mut found, mut budget) = (Vec::new(), Budget::default());
    for series in parse(text, "", &mut Zones::default()).unwrap_or_default() {
        let some = series.occurrences(window, zone, &mut budget).ok()?;
        found.extend(some.into_iter().map(Occurrence::to_event));
    }
    Some(found)
}

fn spans<'a>(events: impl IntoIterator<Item = &'a Event>, zone: &TimeZone) -> Vec<(i64, i64)> {
    let windows = events.into_iter().map(|event| Window::of(event.when, zone));
    let mut spans: Vec<_> = windows.map(|it| (it.start, it.end)).collect();
    spans.sort_unstable();
    spans
}

#[test]
fn a_shorter_span_shows_just_its_part_of_a_longer_one() {
    fuzz::bytes(300, &calendars(), |bytes, random| {
        let (text, zone) = (decode(bytes).0, household(random));
        let Some(all) = events(&text, YEAR, &zone) else { return };
        let times = spans(&all, &zone);
        assert!(times.iter().all(|(start, end)| start <= end), "it ends before it starts");
        let edges = times.iter().flat_map(|it| [it.0, it.1 - 1]).chain([YEAR.start + 99 * DAY]);
        let start = random.pick(edges).clamp(YEAR.start, YEAR.end - 1);
        let part = Window { start, end: YEAR.end.min(start + random.pick([1, DAY, 40 * DAY])) };
        let shown = all.iter().filter(|it| part.shows(Window::of(it.when, &zone)));
        let found = events(&text, part, &zone).unwrap();
        assert_eq!(spans(&found, &zone), spans(shown, &zone), "the part differs");
    });
}

#[test]
fn an_edit_reaches_only_what_it_names() {
    fuzz::text(300, &calendars(), |text, random| {
        let zone = household(random);
        let Some(all) = events(text, YEAR, &zone).filter(|it| !it.is_empty()) else { return };
        let (event, author) = (random.pick(&all), author(&zone));
        Rule::in_words(event, &zone);
        let after = |patched: Patched| {
            let texts = [patched.text, patched.split_off].into_iter().flatten();
            texts
                .map(|it| events(&it, YEAR, &zone))
                .collect::<Option<Vec<_>>>()
                .map(|it| it.concat())
        };
        let extent = random.pick([Extent::One, Extent::Following, Extent::Series]);
        let renaming = Changes { title: Some("New".into()), ..Changes::default() };
        if let Some(left) = update(text, event, extent, &renaming, &author).ok().and_then(after) {
            assert_eq!(spans(&left, &zone), spans(&all, &zone), "a title moved it: {extent:?}");
            assert!(left.iter().any(|it| it.details.title == "New"), "no new title: {extent:?}");
        }
        if let Some(left) = delete(text, event, Extent::One, &author).ok().and_then(after) {
            let others = all.iter().filter(|it| *it != event);
            assert_eq!(spans(&left, &zone), spans(others, &zone), "another one is gone or came");
        }
        let start = stamp::timestamp(YEAR.start + 3600 * random.below(8000) as i64);
        let when = Some(When::Times { start, end: start });
        let moved = update(text, event, extent, &Changes { when, ..Changes::default() }, &author);
        if let Some(latest) = moved.ok().and_then(|it| it.text) {
            let restored = events(&restore(text, &latest, &author), YEAR, &zone).unwrap();
            assert_eq!(spans(&restored, &zone), spans(&all, &zone), "an undo is not as before");
        }
    });
}

#[test]
fn an_outline_reads_back_from_its_own_text() {
    fuzz::text(200, &calendars(), |text, _| {
        let is_in_our_era = |it: &Outline| (1..9999).contains(&it.master.day().year());
        let Some(first) = Outline::read(text).filter(is_in_our_era) else { return };
        let _ = (first.last_day(), first.rule_parts(), first.exclusions().count());
        let again = Outline::read(&first.text()).expect("its own text");
        assert_eq!(again.occurrences(YEAR), first.occurrences(YEAR), "other occurrences");
    });
}

#[test]
fn a_rule_that_is_taken_gives_its_first_day() {
    fuzz::text(200, &RULES, |rule, random| {
        let zone = household(random);
        let start = jiff::civil::date(2030, 3, 4).at(9, 0, 0, 0);
        let start = zone.to_timestamp(start).unwrap();
        let when = When::Times { start, end: start };
        let changes = Changes { rule: Some(rule.into()), ..Changes::default() };
        let Ok(text) = create(&changes, when, &author(&zone)) else { return };
        let first = Window { start: start.as_second(), end: start.as_second() + 1 };
        let found = events(&text, first, &zone).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.when)), [when], "it is not there");
        assert!(Rule::in_words(&found[0], &zone).is_some(), "its rule has no words");
    });
}

#[test]
fn any_text_stays_one_value() {
    fuzz::text(1000, &["a, b; c\\n\nd", &"é🔑 ".repeat(30), "x\r\nEND:VEVENT"], |text, _| {
        let written = Component::new("VEVENT", [Line::with_text("SUMMARY", text)]).written();
        assert!(written.split("\r\n").all(|line| line.len() <= 75), "a line is too long");
        let mut read = Vec::new();
        lines::walk(&written, |item| read.push(item));
        let [Item::Child(event)] = &read[..] else { panic!("it broke out") };
        assert_eq!(event.items.len(), 1, "it made a line");
        let is_kept = |c: &char| matches!(c, '\t' | '\n') || !c.is_control();
        let meant: String = text.chars().filter(is_kept).collect();
        assert_eq!(event.text("SUMMARY").trim(), meant.trim(), "it reads as other text");
    });
}

#[test]
fn a_task_that_is_ticked_off_keeps_its_text() {
    let todos = [
        "SUMMARY:Milk|DUE;VALUE=DATE:20300304|STATUS:NEEDS-ACTION|DESCRIPTION:Oat\\, 2",
        "SUMMARY:Tax|DUE;TZID=Europe/Berlin:20300304T100000|COMPLETED:20300101T000000Z",
        "SUMMARY:Bins|DTSTART:20300101T070000Z|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=3",
    ];
    let whole = |it| format!("BEGIN:VCALENDAR|BEGIN:VTODO|UID:u|{it}|END:VTODO|END:VCALENDAR|");
    fuzz::text(500, &todos.map(|it| whole(it).replace('|', "\r\n")), |text, random| {
        let zone = household(random);
        let read = |text: &str| todo::read(text, "key", &mut Zones::default(), &zone);
        let Some(task) = read(text) else { return };
        let Ok(marked) = todo::mark(text, !task.done, &author(&zone)) else { return };
        let after = read(&marked).expect("a marked task");
        assert!(task.repeats || after.done != task.done, "it is not marked");
        assert_eq!((after.title, after.notes), (task.title, task.notes), "its text changed");
    });
}
