//! An action in words. The words come from the action alone, never from the agent.

use super::{
    Action, ArmMode, Command, HomeChange, Kind, Levels, Opening, Origin, Part, Preview, Remark,
    SetPoint, Status, Step, text,
};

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
        joined(self.previews(|_| reader))
    }

    /// For a receipt, which the agent reads and the disk keeps.
    pub fn summary(&self) -> String {
        joined(self.previews(Part::receipt_reader))
    }

    /// What the whole is, unless it is a single call, and then each part.
    pub fn previews(&self, reader: impl Fn(&Part) -> Reader) -> Vec<Preview> {
        let parts = self.parts.iter().zip(1..).map(|(part, number)| {
            let mut preview = part.preview(reader(part));
            if self.is_listed() {
                preview.headline.insert_str(0, &format!("{number}. "));
            }
            preview
        });
        self.heading().into_iter().chain(parts).collect()
    }

    fn heading(&self) -> Option<Preview> {
        let headline = match (&self.origin, self.parts.len()) {
            (Origin::Call, _) => return None,
            (Origin::Batch, 1) => "One step:".to_owned(),
            (Origin::Batch, count) => format!("{count} steps:"),
            (Origin::Template { name, .. }, _) => {
                format!("Run the template {}:", text::quoted(name))
            }
            (Origin::Undo(undoing), _) => undoing.headline.clone(),
        };
        let warnings = self.caveats().iter().map(|caveat| caveat.text.clone()).collect();
        Some(Preview { headline, warnings, ..Preview::default() }.shown_to(Reader::Record))
    }
}

impl Part {
    pub fn preview(&self, reader: Reader) -> Preview {
        let headline = match self {
            Self::Errand(errand) => return errand.preview(reader),
            Self::Edit(edit) => {
                let mut preview = edit.preview.clone();
                if reader == Reader::Approver {
                    preview.fields.extend_from_slice(&edit.private);
                }
                return preview.shown_to(reader);
            }
            Self::Home(change) => {
                let warnings = change.remarked().map(|(step, it)| it.about(step)).collect();
                return Preview {
                    headline: change.in_words(reader),
                    warnings,
                    ..Preview::default()
                };
            }
            Self::Ran(ran) => {
                let when = match ran.receipt.status {
                    Status::Done => "was done",
                    _ => "may have been done",
                };
                format!("Left out, as it {when} a moment ago: {}", ran.receipt.headline())
            }
        };
        Preview { headline, ..Preview::default() }
    }

    /// One line, for this part's own receipt.
    pub fn headline(&self) -> String {
        self.preview(self.receipt_reader()).headline
    }

    /// A receipt has neither a body nor the name of a device outside the agent's scope.
    fn receipt_reader(&self) -> Reader {
        if matches!(self, Self::Home(_)) { Reader::Agent } else { Reader::Record }
    }
}

impl HomeChange {
    fn in_words(&self, reader: Reader) -> String {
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
}

impl Remark {
    /// It stays true beside another step that turns the device on.
    pub fn about(&self, step: &Step) -> String {
        let name = &step.name;
        match self {
            Self::Off if Kind::of(&step.device) == Kind::Climate => {
                format!("{name} is off, and a temperature alone does not start it. A mode does.")
            }
            Self::Off => format!("{name} is off, and a level alone does not start it."),
            Self::InMode(mode) => {
                format!("{name} is in {}, so it does not heat.", mode_words(mode))
            }
            Self::NotTheRoom => not_the_room(&step.device, name),
        }
    }
}

/// For a device that is named after a room.
pub fn not_the_room(id: &str, name: &str) -> String {
    let kind = text::fold(id.split('.').next().unwrap_or_default());
    format!("This is the {kind} {name}, not the whole room.")
}

fn joined(previews: Vec<Preview>) -> String {
    previews.iter().map(Preview::text).collect::<Vec<_>>().join("\n")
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
            Some(format!("This disarms part of {name}, or silences it."))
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
