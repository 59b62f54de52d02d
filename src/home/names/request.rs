//! One name and one place, with the type given beside them, resolved for one purpose.

use super::lexicon::Meaning;
use super::loose::{has_lock, unsure};
use super::phrase::Phrase;
use super::places::{Level, Mention};
use super::search::Search;
use super::types::{self, Fit, Given, Type};
use crate::home::{Target, View, Wish};
use crate::model::{Code, Device, Kind, Refusal, text};

/// What models write for an argument that they mean to leave out.
const PLACEHOLDERS: [&str; 3] = ["none", "n/a", "*"];

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    List,
    Read,
    Write(&'a Wish),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// Good enough to read or to switch, but not to open the house.
    Loose,
    /// The words leave no doubt, though they are not the device's own.
    Clear,
    Exact,
}

pub struct Found<'a> {
    /// In the order of their ids.
    pub devices: Vec<&'a Device>,
    /// If not, several devices are several readings of which one is meant.
    pub are_all_meant: bool,
    pub certainty: Certainty,
}

pub(super) struct Request<'a> {
    pub view: &'a View<'a>,
    pub purpose: Purpose<'a>,
    /// A device must be in each.
    pub within: Vec<Mention<'a>>,
    pub is_floor_unknown: bool,
    domains: Given,
    classes: Given,
    certainty: Certainty,
}

/// The target must hold no lists of names or places.
pub fn resolve<'a>(
    view: &'a View<'a>,
    target: &Target,
    purpose: Purpose<'a>,
) -> Result<Found<'a>, Refusal> {
    let mut request = Request {
        view,
        purpose,
        within: Vec::new(),
        is_floor_unknown: false,
        domains: Given::new(&target.domain),
        classes: Given::new(&target.device_class),
        certainty: Certainty::Exact,
    };
    let name = target.name.as_deref();
    let unknown_area = request.take_area(target)?;
    let unknown_floor = request.take_floor(target)?;
    let unknown = (unknown_area.map(|area| (area, Level::Area)))
        .or(unknown_floor.filter(|_| request.within.is_empty()).map(|it| (it, Level::Floor)));
    let mut found = match (name, unknown) {
        (Some(name), None) if request.is_no_name(name) => {
            Found { certainty: Certainty::Loose, ..request.unnamed()? }
        }
        (Some(name), _) => request.named(name)?,
        (None, Some((place, level))) => {
            request.named_after(place).ok_or_else(|| view.no_such_place(place, level))?
        }
        (None, None) => request.unnamed()?,
    };
    // An invented floor is forgiven. An unknown area may be a real room, with a namesake in it.
    let is_unbounded = found.are_all_meant && found.devices.len() > 1 && request.within.is_empty();
    let contradicted = |device: &&Device| {
        let area = unknown_area.filter(|area| name.is_some() && !is_in_name(area, device));
        let floor = unknown_floor.filter(|floor| is_unbounded || is_other_floor(floor, device));
        area.map(|area| (area, Level::Area)).or(floor.map(|floor| (floor, Level::Floor)))
    };
    if let Some((place, level)) = found.devices.iter().find_map(contradicted) {
        return Err(view.no_such_place(place, level).with_candidates(found.devices));
    }
    found.certainty = found.certainty.min(request.certainty);
    Ok(found)
}

impl<'a> Request<'a> {
    pub fn has_type(&self) -> bool {
        !self.domains.is_empty() || !self.classes.is_empty()
    }

    /// Whether a loose name may mean it at all. A real domain is binding, and an invented one is not.
    pub fn admits(&self, device: &Device) -> bool {
        let is_wanted = match self.purpose {
            Purpose::Write(wish) => wish.concerns(device.kind()),
            Purpose::List | Purpose::Read => true,
        };
        is_wanted && self.is_in_domain(device)
    }

    /// The area of the satellite that heard the request.
    pub fn here(&self) -> Result<Mention<'a>, Refusal> {
        let Some(area) = &self.view.here else {
            let message = "It is not known which room the user is in. Ask, and give it as area.";
            return Err(Refusal::new(Code::Ambiguous, message));
        };
        let miss = || self.view.miss("No device is in the room that the user is in.".into());
        let mut here = self.view.places_called(&area.named.name, Level::Area).ok_or_else(miss)?;
        here.places.retain(|place| place.named.name == area.named.name);
        Ok(here)
    }

    pub fn devices_in(
        &self,
        places: &[Mention<'a>],
        keep: impl Fn(&Device) -> bool,
    ) -> Vec<&'a Device> {
        let keep = |device: &&Device| places.iter().all(|it| it.holds(device)) && keep(device);
        match places.first() {
            Some(place) => place.devices(self.view).into_iter().filter(keep).collect(),
            None => self.view.devices().filter(keep).collect(),
        }
    }

    /// Of several devices, those that can do what is wished, if any can.
    pub fn keep_suited(&self, devices: &mut Vec<&Device>) {
        if let Purpose::Write(wish) = self.purpose {
            types::keep_best(devices, |it| if wish.suits(it.kind()) { Fit::Yes } else { Fit::No });
        }
    }

    /// Picks among devices that were found by name. A type that none of them has is taken to be
    /// invented if the name was whole. Returns whether any is left.
    pub fn narrow_named(&self, devices: &mut Vec<&Device>, is_whole: bool) -> bool {
        self.keep_suited(devices);
        let fit = self.narrow_by_class(devices);
        !devices.is_empty() && (is_whole || fit >= Fit::Kin)
    }

    /// Keeps those that best fit the class, and any domain that is not a real one.
    pub fn narrow_by_class(&self, devices: &mut Vec<&Device>) -> Fit {
        let loose_domains = Some(&self.domains).filter(|given| !given.has_real_domain());
        let mut worst = Fit::Yes;
        let given = [loose_domains, Some(&self.classes)].into_iter().flatten();
        for given in given.filter(|given| !given.is_empty()) {
            if devices.iter().any(|device| given.has(device)) {
                devices.retain(|device| given.has(device));
            } else {
                let types = given.types();
                let fit = |device: &Device| match (types.fit(device), device.kind()) {
                    (fit, Kind::ReadOnly) => fit,
                    (fit, _) if !self.domains.is_just_domain_of(device) => fit,
                    // Its domain was given, and the class may be one that this domain never has.
                    (fit, Kind::Cover | Kind::Valve | Kind::MediaPlayer) => fit.max(Fit::Kin),
                    // A switch can be a heater or a pump, and only its name tells.
                    (fit, Kind::Switch) if given.is_in_name_of(device) => fit.max(Fit::Near),
                    (fit, Kind::Switch) => fit.max(Fit::Kin),
                    (fit, _) if device.class.is_some() => fit.max(Fit::Kin),
                    (fit, _) => fit.max(Fit::Near),
                };
                worst = worst.min(types::keep_best(devices, fit));
            }
        }
        worst
    }

    /// Only beside a place and a type, so that it never reaches the whole home.
    fn is_no_name(&self, name: &str) -> bool {
        is_placeholder(name)
            && self.has_type()
            && !self.within.is_empty()
            && self.view.called(name).is_empty()
    }

    fn is_in_domain(&self, device: &Device) -> bool {
        self.domains.is_empty()
            || self.domains.has_domain_of(device)
            || !self.domains.has_real_domain()
    }

    /// Gives the area back if it is not known. People call a floor an area too.
    fn take_area<'t>(&mut self, target: &'t Target) -> Result<Option<&'t str>, Refusal> {
        let Some(area) = target.area.as_deref() else { return Ok(None) };
        if self.add_place(area, &[Level::Area, Level::Floor])? {
            return Ok(None);
        }
        self.certainty = if target.name.is_some() { Certainty::Clear } else { Certainty::Loose };
        let is_anywhere = (target.name.is_some() || self.has_type()) && means_anywhere(area);
        let is_unsaid = is_placeholder(area) || area.eq_ignore_ascii_case("unknown");
        if is_unsaid && target.name.as_deref().is_some_and(|it| !self.view.called(it).is_empty()) {
            return Ok(None);
        }
        Ok((!is_anywhere).then_some(area))
    }

    /// Gives the floor back if it is not known, and matters.
    fn take_floor<'t>(&mut self, target: &'t Target) -> Result<Option<&'t str>, Refusal> {
        let Some(floor) = target.floor.as_deref() else { return Ok(None) };
        // An area is on one floor, so beside it only a floor's exact name is worth heeding.
        let is_redundant = matches!(&*self.within, [only] if only.is_one_area())
            && self.view.places_called(floor, Level::Floor).is_none();
        let levels: &[_] =
            if target.area.is_some() { &[Level::Floor] } else { &[Level::Floor, Level::Area] };
        if !is_redundant && self.add_place(floor, levels)? {
            return Ok(None);
        }
        self.certainty = self.certainty.min(Certainty::Clear);
        self.is_floor_unknown = !is_redundant;
        Ok(self.is_floor_unknown.then_some(floor))
    }

    /// Returns whether the place is known.
    fn add_place(&mut self, typed: &str, levels: &[Level]) -> Result<bool, Refusal> {
        let view = self.view;
        if let Some(place) = levels.iter().find_map(|&level| view.places_called(typed, level)) {
            self.within.push(place);
            return Ok(true);
        }
        let search = Search::new(view, typed);
        let needed = search.phrase.mask(|word| !word.is_idle());
        let here = search.here();
        let mut mentions = search.mentions();
        mentions.retain(|it| it.places.iter().all(|place| levels.contains(&place.level)));
        let rest = mentions.iter().fold(needed, |rest, mention| rest & !mention.words);
        let room = search.phrase.mask(|word| word.is(Meaning::Room));
        if here != 0 && needed & !here == 0 {
            mentions = vec![self.here()?];
        } else if rest != 0 {
            // "Utility Room" is likely the Utility, but a garden room is not the Garden.
            match &mut *mentions {
                [only] if rest & !room == 0 && only.is_one_area() => only.doubt(),
                _ => return Ok(false),
            }
        }
        let is_clear = mentions.iter().all(|mention| mention.is_whole && !mention.is_mistyped);
        self.certainty =
            self.certainty.min(if is_clear { Certainty::Clear } else { Certainty::Loose });
        let is_known = !mentions.is_empty();
        self.within.extend(mentions);
        Ok(is_known)
    }

    fn named(&self, name: &str) -> Result<Found<'a>, Refusal> {
        let called = self.view.called_by_all(name)?;
        if let Some(found) = self.exactly(name, &called) {
            return Ok(found);
        }
        let search = Search::new(self.view, name);
        // An id is never meant loosely: the device that had it may be gone.
        let loose = if is_id(name) { None } else { self.loosely(&search)? };
        if let Some(found) = loose {
            // A source that has never answered may have a device of this very name.
            if found.certainty == Certainty::Loose && self.view.freshness().partial {
                return Err(self.view.miss(String::new()).with_candidates(found.devices));
            }
            self.within.iter().try_for_each(|place| place.settle(&found.devices))?;
            return Ok(found);
        }
        if called.is_empty() {
            let there = if self.within.is_empty() && !self.has_type() { "" } else { "such " };
            let message = format!(
                "No {there}device is called {}. Ask the user whether a candidate is meant, or use list_devices.",
                text::quoted(name)
            );
            return Err(self.view.miss(message).with_candidates(search.suggestions()));
        }
        let devices = self.placed(&called);
        if devices.is_empty() {
            let message = "A device has this name, but not the area, floor, domain or device_class given. \
                           If a candidate is meant, call again with its id alone.";
            return Err(Refusal::new(Code::NotFound, message).with_candidates(called));
        }
        Ok(Found { devices, are_all_meant: false, certainty: Certainty::Exact })
    }

    /// `None` if those that have this name are not what the rest of the request is about.
    fn exactly(&self, name: &str, called: &[&'a Device]) -> Option<Found<'a>> {
        let mut devices = self.placed(called);
        // A door's sensor may be called "Front Door", and its lock "Front Door Lock".
        if let Purpose::Write(wish) = self.purpose {
            devices.retain(|device| wish.concerns(device.kind()));
        }
        self.keep_suited(&mut devices);
        let has_class = |device: &&Device| self.classes.is_empty() || self.classes.has(device);
        let certainty =
            if devices.iter().any(has_class) { Certainty::Exact } else { Certainty::Clear };
        // A speaker may be called "Bedroom". With the class "blind", that is the room.
        let is_room = self.narrow_by_class(&mut devices) == Fit::No
            && self.view.places_called(name, Level::Area).is_some();
        (!devices.is_empty() && !is_room).then_some(Found {
            devices,
            are_all_meant: false,
            certainty,
        })
    }

    /// Those that are of the domain and in the places given. One on no floor is on no other floor.
    fn placed(&self, devices: &[&'a Device]) -> Vec<&'a Device> {
        let is_in = |mention: &Mention, device: &Device| {
            mention.holds(device)
                || device.floor().is_none()
                    && device.area.is_some()
                    && mention.places.iter().all(|place| place.level == Level::Floor)
                    && devices.iter().all(|other| !mention.holds(other))
        };
        let fits = |device: &&Device| {
            self.is_in_domain(device) && self.within.iter().all(|mention| is_in(mention, device))
        };
        devices.iter().copied().filter(fits).collect()
    }

    /// "The vacuum downstairs", where that is no floor but part of the vacuum's name.
    fn named_after(&self, place: &str) -> Option<Found<'a>> {
        let found =
            self.has_type().then(|| self.loosely(&Search::new(self.view, place)))?.ok()??;
        let says_more =
            Phrase::of(place).words.iter().any(|it| !it.is_idle() && it.types.is_empty());
        (found.devices.len() == 1 && says_more).then_some(found)
    }

    fn unnamed(&self) -> Result<Found<'a>, Refusal> {
        let is_bound = self.domains.has_real_domain();
        let mut devices =
            self.devices_in(&self.within, |it| !is_bound || self.domains.has_domain_of(it));
        let mut certainty = Certainty::Exact;
        if self.has_type() {
            let is_exact = |device: &&Device| {
                [&self.domains, &self.classes].iter().all(|it| it.is_empty() || it.has(device))
            };
            let exact: Vec<_> = devices.iter().copied().filter(is_exact).collect();
            let suits = |device: &&Device| match self.purpose {
                Purpose::Write(wish) => wish.suits(device.kind()),
                Purpose::List | Purpose::Read => true,
            };
            if exact.iter().any(suits) {
                devices = exact;
            } else {
                devices.retain(suits);
                let said = self.classes.types() | self.domains.types();
                let may_be_lock = !is_bound && said.contains(Type::DOOR) && has_lock(&devices);
                match self.narrow_by_class(&mut devices) {
                    Fit::Yes | Fit::Near if may_be_lock => certainty = Certainty::Loose,
                    Fit::Yes | Fit::Near if devices.len() == 1 => certainty = Certainty::Clear,
                    Fit::Yes | Fit::Near => certainty = Certainty::Loose,
                    Fit::Kin if !matches!(self.purpose, Purpose::List) => {
                        return Err(unsure(devices));
                    }
                    Fit::Kin | Fit::No => devices = exact,
                }
            }
        }
        self.within.iter().try_for_each(|place| place.settle(&devices))?;
        Ok(Found { devices, are_all_meant: true, certainty })
    }
}

/// Tells whether a device is outside a place that the target names.
pub fn outside_of<'a>(view: &'a View<'a>, target: &Target) -> impl Fn(&Device) -> bool + use<'a> {
    let parts = [&target.name, &target.area, &target.floor].into_iter().flatten();
    let places: Vec<_> = parts.flat_map(|typed| Search::new(view, typed).mentions()).collect();
    move |device| places.iter().any(|place| !place.holds(device))
}

/// Whether the words say "here" or "this room".
pub fn says_here(typed: &str) -> bool {
    Phrase::of(typed).here() != 0
}

fn is_placeholder(typed: &str) -> bool {
    PLACEHOLDERS.iter().any(|it| typed.trim().eq_ignore_ascii_case(it))
}

fn means_anywhere(typed: &str) -> bool {
    let words = Phrase::of(typed).words;
    words.iter().any(|word| word.is(Meaning::Home) || word.is(Meaning::All))
        && words.iter().all(|word| word.is_idle() || word.is(Meaning::Home))
}

fn is_in_name(area: &str, device: &Device) -> bool {
    let area = Phrase::of(area);
    let needed = area.mask(|word| !word.is_idle());
    needed != 0 && device.names().any(|name| needed & !area.align(&Phrase::of(name)).used == 0)
}

/// Whether a floor that the home does not have is, all the same, plainly not this device's.
fn is_other_floor(typed: &str, device: &Device) -> bool {
    let mut floor = Phrase::of(typed);
    if device.floor().is_some_and(|own| floor.opposes(&Phrase::of(&own.name))) {
        return true;
    }
    floor.words.retain(|word| !word.is_number());
    floor.opposes(&Phrase::of(&device.name))
}

fn is_id(name: &str) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    name.split_once('.').is_some_and(|(domain, rest)| {
        is_plain(rest) && Given::new(&[domain.to_owned()]).has_real_domain()
    })
}
