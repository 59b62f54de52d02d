use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::patch::Patched;
use super::*;
use crate::model::{Event, Extent, When};

fn berlin() -> TimeZone {
    TimeZone::get("Europe/Berlin").unwrap()
}

/// A calendar of VEVENTs, which "||" parts, with "|" between their lines.
fn calendar(head: &str, events: &str) -> String {
    let events = events.split("||").map(|lines| format!("BEGIN:VEVENT|{lines}|END:VEVENT|"));
    let events: String = events.collect();
    format!("BEGIN:VCALENDAR|{head}{events}END:VCALENDAR|").replace('|', "\r\n")
}

fn events(text: &str) -> Vec<Event> {
    let [start, end] = ["2030", "2032"]
        .map(|year| format!("{year}-01-01T00:00Z").parse::<Timestamp>().unwrap().as_second());
    let (all, window) = (parse(text, "", &mut Zones::default()).unwrap(), Window { start, end });
    let expand = |it| Series::occurrences(it, window, &berlin(), &mut Budget::default()).unwrap();
    let mut found: Vec<_> = all.iter().flat_map(expand).collect();
    found.sort_by_key(|it| it.span.start);
    found.into_iter().map(Occurrence::to_event).collect()
}

/// Starts in Berlin, as "03-04T10:00" or "03-04", with any title.
fn agenda(text: &str) -> String {
    let brief = |event: Event| {
        let start: String = event.when.shown(&berlin()).0.chars().skip(5).take(11).collect();
        start + &event.details.title
    };
    events(text).into_iter().map(brief).collect::<Vec<_>>().join(" ")
}

fn author(zone: &TimeZone) -> Author<'_> {
    Author { address: None, zone, now: Timestamp::UNIX_EPOCH, new_uid: "new" }
}

fn change(text: &str, nth: usize, extent: Extent, changes: Changes) -> Patched {
    update(text, &events(text)[nth], extent, &changes, &author(&berlin())).unwrap()
}

fn without(text: &str, nth: usize, extent: Extent) -> String {
    delete(text, &events(text)[nth], extent, &author(&berlin())).unwrap().text.unwrap()
}

fn to(start: &str) -> Changes {
    let when = match start.parse::<Timestamp>() {
        Ok(start) => When::Times { start, end: start + 1.hour() },
        Err(_) => {
            let start = start.parse().unwrap();
            When::Days { start, end: start + 1.day() }
        }
    };
    Changes { when: Some(when), ..Changes::default() }
}

#[test]
fn feeds_in_the_wild_are_read_as_they_are_meant() {
    for (what, events, expected) in [
        (
            "Exchange names a day by its midnight",
            "UID:a|DTSTART;VALUE=DATE:20300304|RRULE:FREQ=DAILY;COUNT=3|EXDATE:20300305T230000Z||\
             UID:a|RECURRENCE-ID;TZID=W. Europe Standard Time:20300305T000000|DTSTART;VALUE=DATE:20300309",
            "03-04 03-09",
        ),
        (
            "the highest SEQUENCE wins",
            "UID:a|SEQUENCE:2|DTSTART:20300305||UID:a|SEQUENCE:1|DTSTART:20300304",
            "03-05",
        ),
        ("one UID for two events", "UID:a|DTSTART:20300304||UID:a|DTSTART:20300305", "03-04 03-05"),
        (
            "midnight in New Zealand's summer",
            "DTSTART:20300304|RRULE:FREQ=DAILY;COUNT=4|EXDATE:20300305T110000Z",
            "03-04 03-05 03-07",
        ),
        (
            "midnight in Hawaii",
            "DTSTART:20300304|RRULE:FREQ=DAILY;COUNT=3|EXDATE:20300305T100000Z",
            "03-04 03-06",
        ),
        (
            "a line break that is not escaped",
            "DESCRIPTION:a|Begin: 19:30|End: 21:00|BEGIN: vrijdag|DTSTART:20300304",
            "03-04",
        ),
        (
            "UNTIL just before an hour that the clocks skip",
            "DTSTART;TZID=Europe/Berlin:20300330T023000|RRULE:FREQ=DAILY;UNTIL=20300331T012959Z",
            "03-30T02:30",
        ),
        ("no UID", "DTSTART:20300304|SUMMARY:a||DTSTART:20300304|SUMMARY:b", "03-04a 03-04b"),
        (
            "an override without its series",
            "UID:a|RECURRENCE-ID:20300304|DTSTART:20300305",
            "03-05",
        ),
        ("a Windows zone", "DTSTART;TZID=Eastern Standard Time:20300320T100000", "03-20T15:00"),
        (
            "its display name",
            "DTSTART;TZID=(UTC+00:00) Dublin, London:20300701T100000",
            "07-01T11:00",
        ),
        (
            "a prefix",
            "DTSTART;TZID=/mozilla.org/20050126_1/Asia/Tokyo:20300304T100000",
            "03-04T02:00",
        ),
        ("an offset", "DTSTART;TZID=GMT+0300:20300304T100000", "03-04T08:00"),
        ("padding", "DTSTART:20300304 |SUMMARY: a\0b  ", "03-04ab"),
        ("an end that cannot be read", "DTSTART:20300304|DTEND:later", "03-04"),
        ("small letters", "dtstart;tzid=europe/london:20300304t100000|summary:a", "03-04T11:00a"),
        (
            "a date that excludes a time",
            "DTSTART:20300304T100000|RRULE:FREQ=DAILY;COUNT=2;|EXDATE;VALUE=DATE:20300304",
            "03-05T10:00",
        ),
        (
            "an hour that the clocks skip",
            "DTSTART;TZID=Europe/Berlin:20300330T023000|RRULE:FREQ=DAILY;COUNT=3",
            "03-30T02:30 03-31T03:30 04-01T02:30",
        ),
        (
            "a position in the first week",
            "DTSTART:20300306|RRULE:FREQ=WEEKLY;BYDAY=MO,WE,FR;BYSETPOS=2;COUNT=2",
            "03-06 03-13",
        ),
    ] {
        assert_eq!(agenda(&calendar("", events)), expected, "{what}");
    }
}

#[test]
fn an_all_day_series_ends_on_the_day_that_until_means() {
    for until in [
        "04",
        "03T230000Z",
        "03T110000Z",
        "04T000000Z",
        "04T080000Z",
        "04T225959Z",
        "04T235959Z",
        "05T045900Z",
    ] {
        let text =
            calendar("", &format!("UID:a|DTSTART:20300303|RRULE:FREQ=DAILY;UNTIL=203003{until}"));
        assert_eq!(agenda(&text), "03-03 03-04", "{until}");
        let words = Rule::in_words(&events(&text)[0], &berlin()).unwrap();
        assert_eq!(words, "every day, until 4 Mar 2030", "{until}");
        let moved = change(&text, 0, Extent::Series, to("2030-03-10")).text.unwrap();
        assert_eq!(agenda(&moved), "03-10 03-11", "{until}");
    }
}

#[test]
fn yearly_rules_settle_what_a_loose_zone_name_means() {
    let yearly = "BEGIN:STANDARD|DTSTART:16010101T020000|TZOFFSETFROM:-0400|TZOFFSETTO:-0500|\
                  RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11|END:STANDARD|\
                  BEGIN:DAYLIGHT|DTSTART:16010101T020000|TZOFFSETFROM:-0500|TZOFFSETTO:-0400|\
                  RRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3|END:DAYLIGHT";
    let cut_short = "BEGIN:STANDARD|DTSTART:20291104T020000|TZOFFSETTO:-0500|END:STANDARD";
    for (id, parts, expected) in [
        ("EST", yearly, "07-04T16:00"),
        ("Eastern Standard Time (Mexico)", yearly, "07-04T17:00"),
        ("Eastern Standard Time", cut_short, "07-04T16:00"),
        ("America/Cancun", yearly, "07-04T17:00"),
    ] {
        let zone = format!("BEGIN:VTIMEZONE|TZID:{id}|{parts}|END:VTIMEZONE|");
        let text = calendar(&zone, &format!("DTSTART;TZID={id}:20300704T100000"));
        assert_eq!(agenda(&text), expected, "{id}");
    }
}

#[test]
fn what_cannot_be_read_is_marked_and_costs_nothing_else() {
    let events = "UID:a|DTSTART:soon||UID:b|DTSTART:20300304|RRULE:FREQ=OFTEN||\
                  UID:c|DTSTART;TZID=Nowhere:20300305T100000||UID:d|DTSTART:20300306";
    let text = calendar("", events);
    let all = parse(&text, "", &mut Zones::default()).unwrap();
    let hides: Vec<_> = all.iter().map(|it| it.flaw.as_ref().map(|flaw| flaw.hides)).collect();
    assert_eq!(hides, [Some(true), Some(true), Some(false), None]);
    assert_eq!(agenda(&text), "03-04 03-05T10:00 03-06");
}

#[test]
fn a_line_may_be_folded_inside_a_character() {
    let (text, damaged) = decode(b"SUMMARY:K\xc3\r\n \xbcche\r\n");
    assert_eq!((&*text, damaged), ("SUMMARY:Küche\r\n", false));
}

#[test]
fn a_written_zone_reads_back_as_the_zone_that_it_is() {
    let from: Timestamp = "2030-03-04T00:00Z".parse().unwrap();
    for name in ["Europe/Berlin", "Australia/Lord_Howe", "Asia/Kolkata", "America/Santiago"] {
        let zone = TimeZone::get(name).unwrap();
        let written = vtimezone::write("Own", &zone, from.as_second());
        let read = vtimezone::read(&written, &mut Budget::default()).unwrap();
        for at in from.series(7.hours()).take(10_000) {
            assert_eq!(read.to_offset(at), zone.to_offset(at), "{name} at {at}");
        }
    }
}

#[test]
fn an_edit_keeps_every_other_line_as_it_was() {
    let own = "UID:a|DTSTART:20300304T100000Z|DURATION:PT1H|GEO:1.5;2.5|URL:geo:1.5,2.5|\
               X-A;b=\"c,d\",e:fol| ded\\q|SUMMARY:Old|DTSTAMP:20200101T000000Z";
    let text = calendar("X-WR-CALNAME:Own|", own);
    let title = Changes { title: Some("New".into()), ..Changes::default() };
    let revised = "19700101T000000Z\r\nSEQUENCE:1\r\nLAST-MODIFIED:19700101T000000Z";
    let expected = text.replace("Old", "New").replace("20200101T000000Z", revised);
    assert_eq!(change(&text, 0, Extent::One, title).text.unwrap(), expected);
}

#[test]
fn a_series_moves_with_its_end_and_its_exceptions() {
    let weekly = "UID:a|DTSTART;TZID=Europe/Berlin:20300322T100000|DURATION:PT1H|\
                  RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR,SU;UNTIL=20300407T080000Z|EXDATE:20300324T090000Z";
    let text = calendar("", weekly);
    assert_eq!(agenda(&text), "03-22T10:00 04-05T10:00 04-07T10:00");
    for (start, expected) in [
        ("2030-04-06T23:30+02:00", "03-23T23:30 04-06T23:30 04-08T23:30"),
        ("2030-04-04", "03-21 04-04 04-06"),
    ] {
        assert_eq!(agenda(&change(&text, 1, Extent::Series, to(start)).text.unwrap()), expected);
    }
    let split = change(&text, 1, Extent::Following, to("2030-04-05T08:00+02:00"));
    assert_eq!(agenda(&split.text.unwrap()), "03-22T10:00");
    assert_eq!(agenda(&split.split_off.unwrap()), "04-05T08:00 04-07T08:00");
}

#[test]
fn a_series_of_added_dates_can_be_split() {
    let text = calendar("", "UID:a|DTSTART;VALUE=DATE:20300304|RDATE;VALUE=DATE:20300309,20300320");
    let split = change(&text, 1, Extent::Following, to("2030-03-10"));
    assert_eq!(
        [agenda(&split.text.unwrap()), agenda(&split.split_off.unwrap())],
        ["03-04", "03-10 03-21"]
    );
}

#[test]
fn an_event_at_the_second_half_past_two_stays_there() {
    let text = calendar("", "UID:a|DTSTART;TZID=Europe/Berlin:20300304T100000");
    let changes = to("2030-10-27T02:30+01:00");
    let moved = change(&text, 0, Extent::One, changes.clone()).text.unwrap();
    assert_eq!(Some(events(&moved)[0].when), changes.when);
}

#[test]
fn a_start_that_is_left_alone_keeps_no_rule() {
    let text = calendar("", "UID:a|DTSTART:20300304T090000Z|RRULE:FREQ=WEEKLY;BYDAY=TU,TH;COUNT=6");
    let left = without(&text, 1, Extent::Following);
    assert_eq!((&*agenda(&left), left.contains("RRULE")), ("03-04T10:00", false));
}

#[test]
fn an_occurrence_in_a_skipped_hour_is_named_by_its_usual_time() {
    for count in [3, 6] {
        let daily = format!(
            "UID:a|DTSTART;TZID=Europe/Berlin:20300329T023000|RRULE:FREQ=DAILY;COUNT={count}"
        );
        let text = calendar("", &daily);
        let left = without(&text, 2, Extent::Following);
        assert_eq!(agenda(&left), "03-29T02:30 03-30T02:30");
        let moved = change(&left, 0, Extent::Series, to("2030-03-29T05:00+01:00")).text.unwrap();
        assert_eq!(agenda(&moved), "03-29T05:00 03-30T05:00");
        assert!(
            without(&text, 2, Extent::One).contains("EXDATE;TZID=Europe/Berlin:20300331T023000")
        );
    }
}

#[test]
fn a_series_can_be_split_among_dates_before_its_start() {
    for rest in ["RDATE:20300305", "RRULE:FREQ=DAILY;COUNT=2"] {
        let text = calendar("", &format!("UID:a|DTSTART:20300304|RDATE:20300101,20300202|{rest}"));
        assert_eq!(agenda(&without(&text, 1, Extent::Following)), "01-01");
        assert_eq!(agenda(&without(&text, 2, Extent::Following)), "01-01 02-02");
    }
    let text = calendar("", "UID:a|DTSTART:20300304|RDATE:20300101,20300202");
    let split = change(&text, 1, Extent::Following, to("2030-02-03"));
    assert_eq!(agenda(&split.split_off.unwrap()), "02-03 03-05");
}

#[test]
fn a_new_rule_takes_the_place_of_added_dates() {
    let text = calendar("", "UID:a|DTSTART:20300107|RDATE:20300121,20300207,20300902");
    let rule = Changes { rule: Some("FREQ=MONTHLY;COUNT=3".into()), ..Changes::default() };
    let Patched { text, dropped, .. } = change(&text, 0, Extent::Series, rule);
    assert_eq!((&*agenda(&text.unwrap()), dropped), ("01-07 02-07 03-07", 2));
}

#[test]
fn outlooks_own_properties_stay_only_while_they_hold() {
    let own = "UID:a|DTSTART;VALUE=DATE:20300304|RRULE:FREQ=DAILY;COUNT=2|\
               X-MICROSOFT-CDO-ALLDAYEVENT:TRUE|X-MICROSOFT-CDO-BUSYSTATUS:OOF";
    for (start, free, kept) in [("2030-03-05", false, 2), ("2030-03-05T10:00Z", true, 0)] {
        let changes = Changes { free: Some(free), ..to(start) };
        let text = change(&calendar("", own), 0, Extent::Series, changes).text.unwrap();
        assert_eq!(text.matches("X-MICROSOFT").count(), kept, "{text}");
    }
}

#[test]
fn a_flight_keeps_its_length_when_its_series_is_split() {
    let flight = "UID:a|DTSTART;TZID=Europe/Berlin:20300304T130000|\
                  DTEND;TZID=America/New_York:20300304T151500|RRULE:FREQ=WEEKLY;COUNT=6";
    let text = calendar("", flight);
    let title = Changes { title: Some("New".into()), ..Changes::default() };
    let rest = change(&text, 1, Extent::Following, title).split_off.unwrap();
    let times = |text| events(text).into_iter().map(|it| it.when);
    assert!(times(&rest).eq(times(&text).skip(1)));
}

#[test]
fn an_alarm_before_the_end_is_no_reminder_before_the_start() {
    let own = "UID:a|DTSTART:20300304T100000Z|DURATION:PT1H|BEGIN:VALARM|TRIGGER;RELATED=END:-PT10M|END:VALARM";
    let text = calendar("", own);
    assert!(events(&text)[0].details.reminders.is_empty());
    let reminder = Changes { reminder: Some(10), ..Changes::default() };
    let text = change(&text, 0, Extent::One, reminder).text.unwrap();
    assert_eq!(
        (&*events(&text)[0].details.reminders, text.matches("TRIGGER").count()),
        (&[10][..], 2)
    );
}
