//! An action in words. The words come from the action alone, never from the agent.

use super::{Action, ArmMode, Command, Kind, Levels, Opening, SetPoint, Step, text};

#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    Agent,
    /// Is also told the names of devices outside the agent's scope.
    Approver,
    /// The audit log: as an approver, but with no mail body.
    Record,
}

impl Action {
    pub fn preview(&self, reader: Reader) -> String {
        if let Some(errand) = &self.errand {
            return errand.preview(reader).text();
        }
        let mut sentences: Vec<String> = self.steps.chunk_by(Step::is_like).map(sentence).collect();
        for warning in self.steps.iter().flat_map(|step| warnings(step, reader)) {
            if !sentences.contains(&warning) {
                sentences.push(warning);
            }
        }
        if !self.left_out.is_empty() {
            let names = text::listed(&self.left_out);
            sentences.push(format!("Left out, as unavailable or unable to do this: {names}."));
        }
        sentences.join(" ")
    }

    /// For a receipt, which the agent reads and the disk keeps.
    pub fn summary(&self) -> String {
        self.preview(if self.errand.is_some() { Reader::Record } else { Reader::Agent })
    }
}

/// One sentence for steps that differ only in their device.
fn sentence(steps: &[Step]) -> String {
    let Some(step) = steps.first() else { return String::new() };
    let mut it = text::listed(steps.iter().map(|step| &step.name));
    if let Some(area) = &step.area
        && !steps.iter().all(|step| step.name.contains(area))
    {
        it = format!("{it} in {area}");
    }
    let words = match (&step.command, Kind::of(&step.device)) {
        (Command::On(_), Kind::Scene) => format!("Set the scene {it}"),
        (Command::On(_), Kind::Script) => format!("Run the script {it}"),
        (Command::On(_), Kind::Vacuum) => format!("Start {it}"),
        (Command::On(levels), _) => format!("Turn on {it}{}", level_words(levels)),
        (Command::Off, Kind::Script) => format!("Stop the script {it}"),
        (Command::Off, Kind::Vacuum) => format!("Send {it} back to the dock"),
        (Command::Off, _) => format!("Turn off {it}"),
        (Command::Lock, _) => format!("Lock {it}"),
        (Command::Unlock, _) => format!("Unlock {it}"),
        (Command::Open, Kind::Lock) => format!("Unlock and open {it}"),
        (Command::Open, _) => format!("Open {it}"),
        (Command::Close, _) => format!("Close {it}"),
        (Command::Position(percent), _) => format!("Move {it} to {percent}% open"),
        (Command::Stop, _) => format!("Stop {it}"),
        (Command::Arm(ArmMode::Home), _) => format!("Arm {it} in home mode"),
        (Command::Arm(ArmMode::Away), _) => format!("Arm {it} in away mode"),
        (Command::Arm(ArmMode::Night), _) => format!("Arm {it} in night mode"),
        (Command::Disarm, _) => format!("Disarm {it}"),
        (Command::Play, _) => format!("Play on {it}"),
        (Command::Pause, _) => format!("Pause {it}"),
        (Command::Next, _) => format!("Skip to the next track on {it}"),
        (Command::Previous, _) => format!("Go back a track on {it}"),
        (Command::Volume(percent), _) => format!("Set the volume of {it} to {percent}%"),
        (Command::Humidity(percent), _) => format!("Set {it} to {percent}% humidity"),
        (Command::Mode(mode), _) => format!("Set {it} to {}", mode_words(mode)),
        (Command::Temperature { set_point, unit, mode }, _) => {
            let degrees = match set_point {
                SetPoint::One(degrees) => degrees.to_string(),
                SetPoint::Range { low, high } => format!("between {low} and {high}"),
            };
            let mode = mode.as_deref().map(|mode| format!(", in {}", mode_words(mode)));
            format!("Set {it} to {degrees} {}{}", unit.symbol(), mode.unwrap_or_default())
        }
    };
    words + "."
}

fn mode_words(mode: &str) -> String {
    format!("{} mode", text::fold(mode))
}

fn level_words(levels: &Levels) -> String {
    let words = [
        levels.brightness.map(|percent| format!(" at {percent}% brightness")),
        levels.speed.map(|percent| format!(" at {percent}% speed")),
        levels.color.map(|[red, green, blue]| {
            let color = csscolorparser::Color::from_rgba8(red, green, blue, 255);
            match color.name() {
                Some(name) => format!(" in {name}"),
                None => format!(" in the colour #{red:02x}{green:02x}{blue:02x}"),
            }
        }),
        levels.kelvin.map(|kelvin| format!(" in white of {kelvin} K")),
    ];
    words.into_iter().flatten().collect()
}

fn warnings(step: &Step, reader: Reader) -> impl Iterator<Item = String> {
    let name = &step.name;
    step.opens.iter().filter_map(move |opening| match opening {
        Opening::Itself
            if matches!(step.command, Command::Unlock | Command::Open | Command::Disarm) =>
        {
            None
        }
        Opening::Itself if matches!(step.command, Command::Arm(_)) => {
            Some(format!("This disarms part of {name}."))
        }
        Opening::Itself => Some(format!("This may open {name}.")),
        Opening::Member { in_scope: false, .. } if reader == Reader::Agent => {
            Some("This may unlock or open something else.".to_owned())
        }
        Opening::Member { name, kind: Kind::Lock, .. } => Some(format!("This may unlock {name}.")),
        Opening::Member { name, kind: Kind::Alarm, .. } => Some(format!("This may disarm {name}.")),
        Opening::Member { name, .. } => Some(format!("This may open {name}.")),
        Opening::Unreadable => Some(format!(
            "Not all that {name} does can be checked, so it may unlock or open something."
        )),
    })
}
