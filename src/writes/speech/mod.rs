//! Questions and announcements, worded for the ear. The words come from stored actions and
//! receipts, never from the agent. Whatever has no phrase gives `None`, and so is not asked aloud.

mod errands;
mod language;
mod parts;
#[cfg(test)]
mod tests;

pub use language::Language;

use crate::model::{
    Action, ArmMode, Command, Kind, Levels, Part, Receipt, SetPoint, Shelf, Status, Step, Unit,
};

/// In characters: some twenty seconds of speech. Nobody can say yes to more than that and mean it.
const LONGEST_QUESTION: usize = 300;
/// Prose is easier to follow than a list of devices.
const LONGEST_ERRAND: usize = 450;
/// An announcement counts its devices when there are more than this.
const NAMES_SAID: usize = 4;

impl Language {
    /// One question that names every step of every action.
    pub fn question(&self, actions: &[&Action]) -> Option<String> {
        let (mut sentences, mut clauses, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        let (mut longest, mut uncounted) = (LONGEST_QUESTION, 0);
        for action in actions {
            // With two, it could not be heard which text goes to whom.
            if action.errands().filter(|errand| errand.shelf() == Shelf::Mail).count() > 1 {
                return None;
            }
            sentences.extend(self.lead(action)?);
        }
        let parts: Vec<&Part> = actions.iter().flat_map(|action| &action.parts).collect();
        for run in parts.chunk_by(|a, b| matches!((a, b), (Part::Home(_), Part::Home(_)))) {
            let steps: Vec<&Step> = run.iter().flat_map(|part| part.steps()).collect();
            for alike in steps.chunk_by(|a, b| a.is_like(b)) {
                clauses.push(self.clause(alike)?);
            }
            for part in run {
                let spoken = match part {
                    Part::Home(change) => {
                        left_out.extend(change.left_out.iter().map(String::as_str));
                        continue;
                    }
                    Part::Ran(_) => {
                        sentences.push(self.about("ran_before", &[self.part_name(part)?])?);
                        continue;
                    }
                    Part::Errand(errand) => {
                        longest = LONGEST_ERRAND;
                        self.errand(errand)?
                    }
                    Part::Edit(edit) => self.edit(edit)?,
                };
                sentences.extend(spoken.lead);
                clauses.push(spoken.clause);
                uncounted += spoken.uncounted;
            }
        }
        if !left_out.is_empty() {
            sentences.push(self.about("left_out", &left_out)?);
        }
        // These must not cost a write its spoken yes.
        for remark in parts.iter().flat_map(|part| self.remarks(part)) {
            uncounted += remark.chars().count() + 1;
            sentences.push(remark);
        }
        sentences
            .push(self.say("question", &[("it", &capitalised(&self.list("then", &clauses)?))])?);
        Some(sentences.join(" ")).filter(|question| question.chars().count() <= longest + uncounted)
    }

    /// What was observed. A write that never ran has no results. Only the reply to an answer may
    /// leave out the names: at any other time, "Done." could be heard as being about another write.
    pub fn outcome(&self, writes: &[(&Action, Receipt)], is_reply: bool) -> Option<String> {
        let (mut devices, mut unchecked) = (Vec::<(Option<Status>, &str)>::new(), Vec::new());
        for (action, receipt) in writes {
            for (place, part) in action.parts.iter().enumerate() {
                let results = receipt.results_of(place);
                let status = |step: &Step| results.iter().find(|result| result.id == step.device);
                devices.extend(
                    each_device(part).map(|step| (status(step).map(|it| it.status), &*step.name)),
                );
                let is_unchecked = |step: &&Step| {
                    Kind::of(&step.device) == Kind::Script
                        && status(step)
                            .is_some_and(|it| it.status == Status::Done && it.note.is_some())
                };
                unchecked.extend(each_device(part).filter(is_unchecked).map(|step| &*step.name));
                devices.extend(part.left_out().iter().map(|name| (None, name.as_str())));
                let name = self.part_name(part).filter(|_| !matches!(part, Part::Ran(_)));
                devices.extend(name.map(|name| (results.first().map(|it| it.status), name)));
            }
        }
        let all = |wanted| is_reply && devices.iter().all(|(status, _)| *status == wanted);
        if all(None) {
            return self.say("not_done", &[]);
        } else if all(Some(Status::Done)) && unchecked.is_empty() {
            return self.say("done", &[]);
        }
        let groups = [
            (Some(Status::Done), "some_done"),
            (Some(Status::Failed), "some_failed"),
            (Some(Status::Unknown), "some_unknown"),
            (None, "some_not_done"),
        ];
        let sentences = groups.into_iter().filter_map(|(wanted, key)| {
            let group = devices.iter().filter(|(status, _)| *status == wanted);
            self.about(key, &group.map(|(_, name)| *name).collect::<Vec<_>>())
        });
        Some(Vec::from_iter(sentences.chain(self.about("unchecked", &unchecked))).join(" "))
    }

    /// Says where these must be approved, since it cannot be here.
    pub fn referral(&self, actions: &[&Action], on_phone: bool) -> Option<String> {
        let mut names: Vec<&str> = Vec::new();
        for part in actions.iter().flat_map(|action| &action.parts) {
            names.extend(each_device(part).map(|step| &*step.name));
            names.extend(self.part_name(part).filter(|_| !matches!(part, Part::Ran(_))));
        }
        names.dedup();
        self.about(if on_phone { "on_phone" } else { "elsewhere" }, &names)
    }

    pub fn unclear(&self) -> Option<String> {
        self.say("unclear", &[])
    }

    pub fn too_late(&self) -> Option<String> {
        self.say("too_late", &[])
    }

    fn about(&self, key: &str, names: &[&str]) -> Option<String> {
        let it = match names.len() {
            ..=NAMES_SAID => self.list("and", names),
            count => self.say("devices", &[("count", &count.to_string())]),
        };
        self.say(key, &[("it", &it?)])
    }

    /// For steps that differ only in their device.
    fn clause(&self, steps: &[&Step]) -> Option<String> {
        let step = steps.first()?;
        let mut it = self.list("and", &steps.iter().map(|step| &step.name).collect::<Vec<_>>())?;
        if let Some(area) = &step.area
            && !steps.iter().all(|step| step.name.contains(area))
        {
            it = self.say("in_area", &[("it", &it), ("area", area)])?;
        }
        let plain = |key| self.say(key, &[("it", &it)]);
        let with = |key, slot, value: &str| self.say(key, &[("it", &it), (slot, value)]);
        match (&step.command, Kind::of(&step.device)) {
            (Command::On(_), Kind::Scene) => plain("scene"),
            (Command::On(_), Kind::Script) => plain("run_script"),
            (Command::On(_), Kind::Vacuum) => plain("start"),
            (Command::On(levels), _) => with("on", "levels", &self.levels(levels)?),
            (Command::Off, Kind::Script) | (Command::Stop, _) => plain("stop"),
            (Command::Off, Kind::Vacuum) => plain("dock"),
            (Command::Off, _) => plain("off"),
            (Command::Lock, _) => plain("lock"),
            // Always openings, which no voice approves.
            (Command::Unlock | Command::Disarm, _) | (Command::Open, Kind::Lock) => None,
            (Command::Open, _) => plain("open"),
            (Command::Close, _) => plain("close"),
            (Command::Position(percent), _) => with("position", "value", &percent.to_string()),
            (Command::Arm(ArmMode::Home), _) => plain("arm_home"),
            (Command::Arm(ArmMode::Away), _) => plain("arm_away"),
            (Command::Arm(ArmMode::Night), _) => plain("arm_night"),
            (Command::Play, _) => plain("play"),
            (Command::Pause, _) => plain("pause"),
            (Command::Next, _) => plain("next"),
            (Command::Previous, _) => plain("previous"),
            (Command::Volume(percent), _) => with("volume", "value", &percent.to_string()),
            (Command::Humidity(percent), _) => with("humidity", "value", &percent.to_string()),
            (Command::Mode(mode), _) => with("mode", "mode", &self.mode(mode)?),
            (Command::Temperature { set_point, unit, mode }, _) => {
                self.temperature(&it, *set_point, *unit, mode.as_deref())
            }
        }
    }

    fn levels(&self, levels: &Levels) -> Option<String> {
        let color = levels.color.map(|rgb| self.phrases.get(color_key(rgb)).cloned());
        let values = [
            ("at_brightness", levels.brightness.map(|percent| Some(percent.to_string()))),
            ("at_speed", levels.speed.map(|percent| Some(percent.to_string()))),
            ("in_color", color),
            ("in_kelvin", levels.kelvin.map(|kelvin| Some(kelvin.to_string()))),
        ];
        let given = values.into_iter().filter_map(|(key, value)| Some((key, value?)));
        given
            .map(|(key, value)| Some(format!(" {}", self.say(key, &[("value", &value?)])?)))
            .collect()
    }

    fn temperature(
        &self,
        it: &str,
        to: SetPoint,
        unit: Unit,
        mode: Option<&str>,
    ) -> Option<String> {
        let levels = match mode {
            Some(mode) => format!(" {}", self.say("in_mode", &[("mode", &self.mode(mode)?)])?),
            None => String::new(),
        };
        let (key, low, high) = match to {
            SetPoint::One(degrees) => ("temperature", degrees, degrees),
            SetPoint::Range { low, high } => ("temperature_range", low, high),
        };
        let (low, high) = (self.number(low)?, self.number(high)?);
        let unit = if unit == Unit::Celsius { "Celsius" } else { "Fahrenheit" };
        let degrees = [("value", &*low), ("low", &low), ("high", &high)];
        self.say(key, &[degrees, [("it", it), ("unit", unit), ("levels", &levels)]].concat())
    }

    fn mode(&self, mode: &str) -> Option<String> {
        self.say(&format!("mode_{mode}"), &[])
    }
}

/// The first step of each device.
fn each_device(part: &Part) -> impl Iterator<Item = &Step> {
    part.steps().chunk_by(|a, b| a.device == b.device).filter_map(<[Step]>::first)
}

/// The nearest of the few colours that every language has a plain word for.
fn color_key([red, green, blue]: [u8; 3]) -> &'static str {
    let [hue, saturation, ..] = csscolorparser::Color::from_rgba8(red, green, blue, 255).to_hsva();
    match hue as u16 {
        _ if saturation < 0.15 => "white",
        0..15 | 345.. if saturation < 0.5 => "pink",
        0..15 | 345.. => "red",
        15..45 => "orange",
        45..70 => "yellow",
        70..160 => "green",
        160..190 => "turquoise",
        190..260 => "blue",
        260..310 => "purple",
        310..345 => "pink",
    }
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
