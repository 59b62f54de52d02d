//! Types of device, as words name them and as `domain` and `device_class` give them.

use super::phrase::Phrase;
use super::{lexicon, words};
use crate::model::{Device, Kind, text};

bitflags::bitflags! {
    /// What a word can name. The lexicon's keys are these, in lower case.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(super) struct Type: u32 {
        const LIGHT = 1;
        /// Narrower than a light, where some lights are called lamps and others are not.
        const LAMP = 1 << 1;
        const FAN = 1 << 2;
        const SWITCH = 1 << 3;
        const COVER = 1 << 4;
        const BLIND = 1 << 5;
        const CURTAIN = 1 << 6;
        const AWNING = 1 << 7;
        const WINDOW = 1 << 8;
        const DOOR = 1 << 9;
        const GATE = 1 << 10;
        const GARAGE = 1 << 11;
        const LOCK = 1 << 12;
        const VALVE = 1 << 13;
        const ALARM = 1 << 14;
        const THERMOSTAT = 1 << 15;
        const SPEAKER = 1 << 16;
        const TV = 1 << 17;
        const PLAYER = 1 << 18;
        const VACUUM = 1 << 19;
        const HUMIDIFIER = 1 << 20;
        const SCENE = 1 << 21;
        const SCRIPT = 1 << 22;
        const SENSOR = 1 << 23;
        const TEMPERATURE = 1 << 24;
        const HUMIDITY = 1 << 25;
        const WATER = 1 << 26;
        const GAS = 1 << 27;

        const LIGHTS = Self::LIGHT.bits() | Self::LAMP.bits();
        const SHADING = Self::BLIND.bits() | Self::CURTAIN.bits();
        const COVERS = Self::SHADING.bits() | Self::AWNING.bits() | Self::WINDOW.bits()
            | Self::DOOR.bits() | Self::GATE.bits() | Self::GARAGE.bits();
    }
}

/// Domains in which nothing can be changed, but which are real all the same.
const READ_ONLY_DOMAINS: [&str; 12] = [
    "sensor",
    "binary_sensor",
    "button",
    "camera",
    "number",
    "select",
    "siren",
    "weather",
    "water_heater",
    "automation",
    "todo",
    "calendar",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    No,
    /// Another sort of the same kind: an awning for a garage door.
    Kin,
    /// What people also call so: a blind for a curtain, a door for its lock.
    Near,
    Yes,
}

impl Type {
    pub fn widened(self) -> Self {
        if self.intersects(Self::LIGHTS) { self | Self::LIGHTS } else { self }
    }

    pub fn fit(self, device: &Device) -> Fit {
        let none = Self::empty();
        let class = || Self::of_class(device.class.as_deref().unwrap_or_default());
        // Many covers and players have no class, and say what they are in their name.
        let sort = |among: Self| match device.class {
            Some(_) => class(),
            None if self.intersects(among) => Self::named_in(&device.name) & among,
            None => none,
        };
        let (yes, near, kin) = match device.kind() {
            Kind::Light => (Self::LIGHTS, none, none),
            Kind::Switch => (Self::SWITCH, none, none),
            Kind::Fan => (Self::FAN, none, none),
            Kind::Cover => {
                let sort = sort(Self::COVERS);
                let near = if sort.intersects(Self::SHADING) { Self::SHADING } else { none };
                (Self::COVER | sort, near, Self::COVERS)
            }
            Kind::Valve => {
                let sorts = Self::WATER | Self::GAS;
                let sort = sort(sorts);
                (Self::VALVE | sort, if sort.is_empty() { Self::WATER } else { none }, sorts)
            }
            Kind::Lock => (Self::LOCK, Self::DOOR, none),
            Kind::Alarm => (Self::ALARM, none, none),
            Kind::MediaPlayer => {
                let sorts = Self::SPEAKER | Self::TV;
                let sort = sort(sorts);
                (Self::PLAYER | sort, if sort.is_empty() { Self::SPEAKER } else { none }, sorts)
            }
            Kind::Vacuum => (Self::VACUUM, none, none),
            Kind::Humidifier => (Self::HUMIDIFIER, Self::HUMIDITY, none),
            Kind::Climate => (Self::THERMOSTAT, Self::TEMPERATURE, none),
            Kind::Scene => (Self::SCENE, none, none),
            Kind::Script => (Self::SCRIPT, none, none),
            Kind::ReadOnly if device.domain().ends_with("sensor") => {
                (Self::SENSOR | class(), none, none)
            }
            Kind::ReadOnly => (none, none, none),
        };
        let levels = [(yes, Fit::Yes), (near, Fit::Near), (kin, Fit::Kin)];
        levels.into_iter().find(|(types, _)| self.intersects(*types)).map_or(Fit::No, |it| it.1)
    }

    pub fn named_in(name: &str) -> Self {
        Phrase::of(name).words.iter().map(|word| word.types).collect()
    }

    fn of_class(class: &str) -> Self {
        match class {
            "blind" | "shade" | "shutter" => Self::BLIND,
            "curtain" => Self::CURTAIN,
            "awning" => Self::AWNING,
            "window" => Self::WINDOW,
            "door" => Self::DOOR,
            "gate" => Self::GATE,
            "garage" | "garage_door" => Self::GARAGE | Self::DOOR,
            "speaker" | "receiver" => Self::SPEAKER,
            "tv" => Self::TV,
            "temperature" => Self::TEMPERATURE,
            "humidity" => Self::HUMIDITY,
            "water" => Self::WATER,
            "gas" => Self::GAS,
            _ => Self::empty(),
        }
    }
}

/// The words given as `domain`, or those given as `device_class`. Any one of them suffices.
pub(super) struct Given(Vec<String>);

impl Given {
    pub fn new(words: &[String]) -> Self {
        Self(words.iter().map(|word| text::fold(word).replace(' ', "_")).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_real_domain(&self) -> bool {
        self.singulars()
            .any(|word| Kind::of(word) != Kind::ReadOnly || READ_ONLY_DOMAINS.contains(&word))
    }

    pub fn is_just_domain_of(&self, device: &Device) -> bool {
        self.0.len() == 1 && self.has_domain_of(device)
    }

    pub fn has_domain_of(&self, device: &Device) -> bool {
        self.singulars().any(|word| word == device.domain())
    }

    /// Models give a domain as the class, and a class as the domain.
    pub fn has(&self, device: &Device) -> bool {
        self.has_domain_of(device)
            || self.singulars().any(|word| Some(word) == device.class.as_deref())
    }

    pub fn is_in_name_of(&self, device: &Device) -> bool {
        let joined = |name| format!("_{}_", text::fold(name).replace(' ', "_"));
        let mut names = device.names().map(joined);
        names.any(|name| self.singulars().any(|word| name.contains(&format!("_{word}_"))))
    }

    /// What they mean as everyday words. Of "garage_door", the first word says the most.
    pub fn types(&self) -> Type {
        let first_type = |word: &String| {
            let is_type = |word: &String| !lexicon::entries(word).is_empty();
            words::split(word).into_iter().find(is_type).map(|word| Type::named_in(&word))
        };
        self.0.iter().filter_map(first_type).collect()
    }

    fn singulars(&self) -> impl Iterator<Item = &str> {
        let forms = |word| [Some(word), str::strip_suffix(word, 's'), word.strip_suffix("es")];
        self.0.iter().map(String::as_str).flat_map(forms).flatten()
    }
}

/// Keeps the devices that fit best, and says how well that is.
pub(super) fn keep_best(devices: &mut Vec<&Device>, fit: impl Fn(&Device) -> Fit) -> Fit {
    let fits: Vec<_> = devices.iter().map(|device| fit(device)).collect();
    let best = fits.iter().copied().max().unwrap_or(Fit::No);
    let mut fits = fits.into_iter();
    devices.retain(|_| fits.next() == Some(best));
    best
}
