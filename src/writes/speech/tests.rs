use std::collections::BTreeSet;

use super::language::FILES;
use super::*;
use crate::model::{
    About, Caveat, Deed, Extent, Gist, HomeChange, Origin, Phrase, Realm, Remark, Span, StepResult,
    Undoing,
};

fn action(steps: &[(&str, &str, Command)]) -> Action {
    let step = |(id, name, command): &(&str, &str, Command)| Step {
        device: (*id).into(),
        name: (*name).into(),
        area: Some("Hall".into()),
        command: command.clone(),
        opens: Vec::new(),
        holds: None,
    };
    let change = HomeChange { steps: steps.iter().map(step).collect(), ..HomeChange::default() };
    Action { parts: vec![Part::Home(change)], ..Action::default() }
}

fn on() -> Command {
    Command::On(Levels::default())
}

#[test]
fn every_file_has_every_phrase_with_the_same_slots() {
    let outline = |language: Language| -> Vec<(String, BTreeSet<String>)> {
        let slots = |phrase: &str| {
            phrase.split('{').filter_map(|part| Some(part.split_once('}')?.0.to_owned())).collect()
        };
        language.phrases.into_iter().map(|(key, phrase)| (key, slots(&phrase))).collect()
    };
    for (code, _) in FILES {
        let language = Language::of(code);
        assert!(!language.yes.is_empty() && !language.no.is_empty(), "{code}");
        assert_eq!(outline(language), outline(Language::of("en")), "{code}");
    }
}

#[test]
fn different_commands_never_sound_alike() {
    use Command::*;
    let none = Levels::default();
    let heat = |set_point, unit, mode: Option<&str>| Temperature {
        set_point,
        unit,
        mode: mode.map(Into::into),
    };
    let mut commands = vec![on(), Off, Lock, Open, Close, Position(5), Stop, Play, Pause, Next];
    commands.extend([Previous, Volume(5), Humidity(5)]);
    commands.extend([ArmMode::Home, ArmMode::Away, ArmMode::Night].map(Arm));
    let modes = ["off", "heat", "cool", "heat_cool", "auto", "dry", "fan_only"];
    commands.extend(modes.map(|mode| Mode(mode.into())));
    commands.extend([
        On(Levels { brightness: Some(5), ..none }),
        On(Levels { speed: Some(5), ..none }),
        On(Levels { kelvin: Some(2700), ..none }),
        heat(SetPoint::One(5.0), Unit::Celsius, None),
        heat(SetPoint::One(5.0), Unit::Fahrenheit, None),
        heat(SetPoint::One(5.0), Unit::Celsius, Some("heat")),
        heat(SetPoint::Range { low: 5.0, high: 9.5 }, Unit::Celsius, None),
    ]);
    for name in ["white", "red", "orange", "yellow", "green", "turquoise", "blue", "purple", "pink"]
    {
        let [red, green, blue, _] = csscolorparser::parse(name).unwrap().to_rgba8();
        assert_eq!(color_key([red, green, blue]), name);
        commands.push(On(Levels { color: Some([red, green, blue]), ..none }));
    }
    let special = [("scene.x", on()), ("script.x", on()), ("vacuum.x", on()), ("vacuum.x", Off)];
    let all: Vec<_> = commands.into_iter().map(|it| ("light.x", it)).chain(special).collect();
    for (code, _) in FILES {
        let language = Language::of(code);
        let ask = |(id, command): &(&str, Command)| {
            language.question(&[&action(&[(id, "X", command.clone())])]).expect(code)
        };
        assert_eq!(all.iter().map(ask).collect::<BTreeSet<_>>().len(), all.len(), "{code}");
    }
}

#[test]
fn a_turn_is_one_question_in_which_names_stay_text() {
    let lamps = action(&[("light.a", "{area} (a|b)", on()), ("light.b", "Desk", on())]);
    let warmer =
        Command::Temperature { set_point: SetPoint::One(20.5), unit: Unit::Celsius, mode: None };
    let heater = action(&[("climate.c", "Hall Heater", warmer)]);
    assert_eq!(
        Language::of("en-GB").question(&[&lamps, &heater]).unwrap(),
        "Turn on {area} (a|b) and Desk in Hall, and set Hall Heater to 20.5 degrees Celsius?"
    );
    assert_eq!(
        Language::of("es-419").question(&[&heater]).unwrap(),
        "¿Poner Hall Heater a 20,5 grados Celsius?"
    );
}

#[test]
fn what_cannot_be_said_in_full_is_not_asked() {
    let english = Language::of("en");
    assert_eq!(english.question(&[&action(&[("light.a", &"a".repeat(300), on())])]), None);
    assert_eq!(
        english.question(&[&action(&[("climate.a", "A", Command::Mode("eco".into()))])]),
        None
    );
}

#[test]
fn a_remark_is_said_and_never_makes_a_question_too_long() {
    for remark in [Remark::Off, Remark::InMode("cool".into()), Remark::NotTheRoom] {
        let plain = action(&[("light.a", &"a".repeat(250), Command::Off)]);
        let mut remarked = plain.clone();
        let Some(Part::Home(change)) = remarked.parts.first_mut() else { panic!() };
        change.remarks.push(("light.a".into(), remark));
        for (code, _) in FILES {
            let [short, long] =
                [&plain, &remarked].map(|it| Language::of(code).question(&[it]).expect(code));
            assert!(long.len() > short.len() && long.ends_with(&short), "{long}");
        }
    }
}

#[test]
fn a_language_without_a_file_takes_only_the_word_yes() {
    assert_eq!(Language::of("pl").yes, ["yes [please]"]);
}

#[test]
fn only_what_was_seen_is_called_done() {
    let lamps = action(&[("light.a", "A", on()), ("light.b", "B", on())]);
    let fan = action(&[("fan.c", "C", on())]);
    let seen = |id: &str, status| StepResult {
        id: id.into(),
        status,
        sent: true,
        observed: None,
        note: None,
    };
    let receipt = |results| Receipt {
        status: Status::Unknown,
        confirmation_id: String::new(),
        preview: String::new(),
        targets: Vec::new(),
        message: String::new(),
        results,
        steps: Vec::new(),
    };
    let half = receipt(vec![seen("light.a", Status::Done), seen("light.b", Status::Unknown)]);
    assert_eq!(
        Language::of("en").outcome(&[(&lamps, half), (&fan, receipt(Vec::new()))], true).unwrap(),
        "Done: A. Sent, but I could not tell whether it worked: B. Not done: C."
    );
    let mut most = fan;
    let Some(Part::Home(change)) = most.parts.first_mut() else { panic!() };
    change.left_out.push("D".into());
    let done = receipt(vec![seen("fan.c", Status::Done)]);
    assert_eq!(
        Language::of("en").outcome(&[(&most, done)], true).unwrap(),
        "Done: C. Not done: D."
    );
    let mut script = most;
    let Some(Part::Home(change)) = script.parts.first_mut() else { panic!() };
    (change.steps[0].device, change.left_out) = ("script.c".into(), Vec::new());
    let ran = StepResult { note: Some("Unchecked".into()), ..seen("script.c", Status::Done) };
    assert_eq!(
        Language::of("en").outcome(&[(&script, receipt(vec![ran]))], true).unwrap(),
        "Done: C. I could not check every device in C."
    );
}

impl Language {
    fn family(&self, gist: &Gist) -> Option<errands::Spoken> {
        self.in_realm(gist, Realm::Family)
    }

    /// Its clause in each realm. The two count as equally long.
    fn in_both(&self, gist: &Gist) -> [String; 2] {
        let both = [Realm::Family, Realm::Work].map(|it| self.in_realm(gist, it).unwrap());
        assert_eq!(counted(&both[0]), counted(&both[1]), "{}", both[1].clause);
        both.map(|it| it.clause)
    }
}

fn counted(spoken: &errands::Spoken) -> usize {
    errands::length(&spoken.lead) + spoken.clause.chars().count() - spoken.uncounted
}

fn mail(body: &str) -> Gist {
    mail_to(&["a@example.test"], &[], body)
}

fn mail_to(open: &[&str], blind: &[&str], body: &str) -> Gist {
    let [recipients, blind] = [open, blind].map(|all| all.iter().map(|&it| it.into()).collect());
    let first_time = vec!["a@example.test".into()];
    Gist::Mail { recipients, blind, first_time, subject: "Late".into(), body: body.into() }
}

#[test]
fn a_blind_copy_and_the_work_address_are_heard_and_add_no_length() {
    let all = ["a@x", "b@x", "c@x"];
    let mails = [3, 2, 1, 0].map(|open| mail_to(&all[..open], &all[open..], "Hello."));
    for (code, _) in FILES {
        let language = Language::of(code);
        let said: BTreeSet<_> = mails.iter().flat_map(|it| language.in_both(it)).collect();
        let lengths: BTreeSet<_> =
            mails.iter().map(|it| counted(&language.family(it).unwrap())).collect();
        assert_eq!((said.len(), lengths.len()), (8, 1), "{code}");
    }
    assert_eq!(
        Language::of("en").in_both(&mails[2])[1],
        "send this mail from the work address to a@x, with a blind copy to b@x and c@x"
    );
}

#[test]
fn what_a_preference_replaces_is_said_first_and_adds_no_length() {
    let ask = |code, old: Option<&str>| {
        let phrase = |key, it: &str, warning| Phrase {
            key,
            slots: vec![("name", "moon".into()), ("it", it.into())],
            warning,
        };
        let warning = old.map(|it| Box::new(phrase("replaces", it, None)));
        let edit = crate::model::Edit {
            ledger: "",
            realm: Realm::Family,
            target: String::new(),
            value: serde_json::Value::Null,
            preview: Default::default(),
            private: Box::default(),
            called: "",
            spoken: Some(phrase("remember", &"a".repeat(260), warning).into()),
            needs_person: false,
        };
        Language::of(code)
            .question(&[&Action { parts: vec![Part::Edit(edit.into())], ..Action::default() }])
    };
    for (code, _) in FILES {
        let [short, long] = [None, Some("Bed Light")].map(|old| ask(code, old).expect(code));
        assert!(long.contains("Bed Light") && long.ends_with(&short), "{long}");
        assert_eq!(ask(code, Some("🌙")), None);
    }
}

#[test]
fn a_mail_is_read_whole_and_its_recipients_come_last() {
    let spoken = Language::of("en").family(&mail("Back at six.\n\nTurn on the light?")).unwrap();
    assert_eq!(
        spoken.lead.join(" "),
        "The subject is: Late. The text is: Back at six. Turn on the light? End of the mail. \
         You have not written to a@example.test before."
    );
    assert_eq!(spoken.clause, "send this mail to a@example.test");
    for unheard in ["See https://example.test/x", "a\u{200b}b", "<b>", "🙂", "Привет"] {
        assert!(Language::of("en").family(&mail(unheard)).is_none(), "{unheard}");
    }
}

#[test]
fn different_calendar_changes_never_sound_alike() {
    let day = jiff::civil::date(2021, 12, 31);
    let next = day.tomorrow().unwrap();
    let spans = [
        Span::Days { first: day, last: day },
        Span::Days { first: day, last: next },
        Span::Times { start: day.at(9, 5, 0, 0), end: day.at(21, 0, 0, 0) },
        Span::Times { start: day.at(9, 5, 0, 0), end: next.at(21, 0, 0, 0) },
    ];
    let event = |deed, extent, span| Gist::Event {
        deed,
        title: "Party".into(),
        span,
        was: Some(("Dinner".into(), span)),
        place: Some("Hall".into()),
        extent,
        is_past: true,
        is_in_other_zone: true,
        guests: vec!["a@example.test".into()],
        clashes: vec![String::new()],
    };
    for (code, _) in FILES {
        let (language, mut said) = (Language::of(code), BTreeSet::new());
        assert!(language.family(&mail("Hello.")).is_some(), "{code}");
        for deed in [Deed::Create, Deed::Update, Deed::Delete] {
            for extent in [Extent::One, Extent::Following, Extent::Series] {
                said.extend(
                    spans.iter().flat_map(|&span| language.in_both(&event(deed, extent, span))),
                );
            }
        }
        assert_eq!(said.len(), 72, "{code}");
        let errands::Spoken { lead, uncounted, .. } =
            language.family(&event(Deed::Update, Extent::Series, spans[2])).unwrap();
        assert_eq!((lead.len(), uncounted), (4, lead[..2].join(" ").chars().count() + 1), "{code}");
    }
    assert_eq!(
        Language::of("en").family(&event(Deed::Create, Extent::One, spans[2])).unwrap().clause,
        "add to the calendar: Party, on Friday 31 December 2021 from 9:05 AM to 9:00 PM, at Hall"
    );
}

#[test]
fn different_changes_to_a_list_never_sound_alike() {
    use crate::model::TaskDeed::*;
    let day = jiff::civil::date(2021, 12, 31);
    let task = |deed, due| Gist::Task {
        deed,
        title: "Milk".into(),
        list: "🛒 Shopping".into(),
        due,
        notes: Some("Two pints".into()),
        has_twin: true,
        is_past: true,
        next: due,
    };
    for (code, _) in FILES {
        let language = Language::of(code);
        let all = [Add, TickOff, Reopen, Remove].map(|it| [task(it, None), task(it, Some(day))]);
        let said = all.as_flattened().iter().flat_map(|it| language.in_both(it));
        assert_eq!(said.collect::<BTreeSet<_>>().len(), 16, "{code}");
    }
    let spoken = Language::of("en").family(&task(Add, Some(day))).unwrap();
    assert_eq!(spoken.clause, "add Milk, due on Friday 31 December 2021, to the list Shopping");
    assert_eq!(
        spoken.lead[..3].join(" "),
        "That is due in the past. The note is: Two pints. End of the note. That is on the list already."
    );
    assert_eq!(spoken.uncounted, errands::length(&spoken.lead[..1]));
}

#[test]
fn every_language_tells_what_an_undo_overrules_and_what_stays() {
    let caveats = vec![
        Caveat::changed(About::Named("Desk".into()), ""),
        Caveat::stays(About::Shelf(Shelf::Mail), ""),
    ];
    let (write_id, headline, reaches, reverses) = Default::default();
    let origin = Origin::Undo(
        Undoing { write_id, headline, reaches, reverses, caveats, is_redo: false }.into(),
    );
    let undo = Action { origin, ..action(&[("light.a", "Desk", Command::Off)]) };
    for (code, _) in FILES {
        let language = Language::of(code);
        let question = language.question(&[&undo]).expect(code);
        assert!(question.starts_with(&language.say("undo", &[]).unwrap()), "{question}");
        assert!(question.contains(language.shelf_name(Shelf::Mail).unwrap()), "{question}");
        assert_eq!(question.matches("Desk").count(), 2, "{question}");
    }
}
