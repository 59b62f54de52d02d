//! Areas and floors: those that a request gives, and those that a name mentions.

use std::collections::BTreeSet;

use super::lexicon::Meaning;
use super::phrase::{Mask, Phrase, Word};
use super::search::Search;
use super::words::{self, Script};
use crate::home::View;
use crate::home::index::Postings;
use crate::model::{Code, Device, Named, Refusal, text};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Level {
    Area,
    Floor,
}

#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub named: &'a Named,
    pub level: Level,
    /// The words leave out something that tells it from others, such as its number.
    pub is_doubtful: bool,
}

/// Some words of a phrase, and the places that they fit equally well.
#[derive(Clone)]
pub(super) struct Mention<'a> {
    pub words: Mask,
    pub places: Vec<Place<'a>>,
    pub is_whole: bool,
    pub is_mistyped: bool,
}

impl Level {
    pub fn of(self, device: &Device) -> Option<&Named> {
        match self {
            Self::Area => device.area.as_ref().map(|area| &area.named),
            Self::Floor => device.floor(),
        }
    }

    fn postings<'a>(self, view: &'a View) -> &'a Postings {
        match self {
            Self::Area => &view.house.index.areas,
            Self::Floor => &view.house.index.floors,
        }
    }
}

impl Place<'_> {
    pub fn holds(&self, device: &Device) -> bool {
        self.level.of(device).is_some_and(|own| own.name == self.named.name)
    }
}

impl<'a> Mention<'a> {
    pub fn exactly(places: Vec<Place<'a>>) -> Self {
        Self { words: 0, places, is_whole: true, is_mistyped: false }
    }

    pub fn holds(&self, device: &Device) -> bool {
        self.places.iter().any(|place| place.holds(device))
    }

    pub fn is_one_area(&self) -> bool {
        self.is_whole && matches!(*self.places, [only] if only.level == Level::Area)
    }

    /// Leaves it good only for confirming a device's exact name.
    pub fn doubt(&mut self) {
        self.is_whole = false;
        self.places.iter_mut().for_each(|place| place.is_doubtful = true);
    }

    pub fn surely_holds(&self, device: &Device) -> bool {
        self.places.iter().any(|place| !place.is_doubtful && place.holds(device))
    }

    /// In the order of their ids.
    pub fn devices(&self, view: &'a View) -> Vec<&'a Device> {
        let slots = self.places.iter().flat_map(|it| it.level.postings(view).get(it.named.key()));
        let mut found: Vec<_> = slots.filter_map(|&slot| view.at(slot)).collect();
        found.retain(|device| self.holds(device));
        found.sort_unstable_by_key(|device| &device.id);
        found.dedup_by_key(|device| &device.id);
        found
    }

    /// Asks, unless these devices are all in one of the places and that one is certain.
    pub fn settle(&self, devices: &[&Device]) -> Result<(), Refusal> {
        let is_used = |place: &&Place| devices.iter().any(|device| place.holds(device));
        let used: Vec<_> = self.places.iter().filter(is_used).collect();
        if used.len() <= 1 && used.iter().all(|place| !place.is_doubtful) {
            return Ok(());
        }
        let names: BTreeSet<_> = used.iter().map(|place| &place.named.name).collect();
        let names = text::listed(names.iter().take(8).map(|name| text::quoted(name)));
        let message = format!("This may mean {names}. Ask the user which place is meant.");
        Err(Refusal::new(Code::Ambiguous, message).with_candidates(devices.iter().copied()))
    }
}

impl View<'_> {
    /// The devices in the area or on the floor that has exactly this name or alias.
    pub fn in_place(&self, name: &str) -> Vec<&Device> {
        let place = self.places_called(name, Level::Area);
        let place = place.or_else(|| self.places_called(name, Level::Floor));
        place.map(|place| place.devices(self)).unwrap_or_default()
    }

    /// Two places can answer to one word. The one that has it as its name wins.
    pub(super) fn places_called(&self, typed: &str, level: Level) -> Option<Mention<'_>> {
        let key = text::fold(typed);
        let occupants = level.postings(self).get(&key).iter().filter_map(|&slot| self.at(slot));
        let mut places: Vec<Place> = Vec::new();
        for named in occupants.filter_map(|device| level.of(device)) {
            if places.iter().all(|known| known.named.name != named.name) {
                places.push(Place { named, level, is_doubtful: false });
            }
        }
        if places.iter().any(|place| place.named.key() == key) {
            places.retain(|place| place.named.key() == key);
        }
        (!places.is_empty()).then(|| Mention::exactly(places))
    }

    pub(super) fn no_such_place(&self, typed: &str, level: Level) -> Refusal {
        let key = text::fold(typed).chars().take(64).collect::<String>();
        let occupant = |(own, slots): (&str, &[_])| {
            let named = level.of(slots.iter().find_map(|&slot| self.at(slot))?)?;
            (named.key() == own).then(|| (strsim::jaro_winkler(&key, own), &named.name))
        };
        let mut known: Vec<_> = level.postings(self).iter().filter_map(occupant).collect();
        known.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        let what = if level == Level::Area { "area" } else { "floor" };
        let hint = match text::listed(known.iter().take(8).map(|(_, name)| text::quoted(name))) {
            nearest if nearest.is_empty() => format!("Leave {what} out."),
            nearest => format!("The nearest are {nearest}."),
        };
        self.miss(format!("No {what} is called {}. {hint}", text::quoted(typed)))
    }
}

impl<'a> Search<'a> {
    /// The places that the words name. Of two readings of the same words, the worse is dropped.
    pub fn mentions(&self) -> Vec<Mention<'a>> {
        let telling = self.phrase.mask(|word| !word.is_generic() && !word.is(Meaning::Here));
        // A floor may be called just that: "Étage", "Piętro".
        let storey = self.phrase.mask(|word| word.is(Meaning::Floor));
        let mut all = Vec::new();
        for level in [Level::Area, Level::Floor] {
            for (key, slots) in level.postings(self.view).iter() {
                let is_bare = storey != 0 && level == Level::Floor && !key.contains(' ');
                let telling = if is_bare { telling | storey } else { telling };
                // Every occupant has the words of its place, so any one will do for a first look.
                let shared = slots.first().map_or(0, |&slot| self.hits(slot) & telling);
                let may_be_in_key = |(_, word): (_, &Word)| {
                    let initial = words::initial(&word.text);
                    !initial.is_ascii_alphabetic()
                        || word.meaning.is_some()
                        || !key.is_ascii()
                        || key.split(|c: char| !c.is_alphabetic()).any(|own| {
                            // A key has lost the apostrophe of "l'atelier".
                            own.starts_with(initial)
                                || own.starts_with(['l', 'd']) && own.contains(initial)
                        })
                };
                if !self.phrase.each(shared).any(may_be_in_key) || self.has_other_number(key) {
                    continue;
                }
                let mut places: Vec<_> =
                    slots.iter().filter_map(|&slot| level.of(self.view.at(slot)?)).collect();
                places.sort_unstable_by_key(|named| &named.name);
                places.dedup_by_key(|named| &named.name);
                all.extend(places.into_iter().filter_map(|named| self.mention(key, named, level)));
            }
        }
        let is_beaten = |(mention, rank): &&(Mention, _)| {
            all.iter().any(|(other, other_rank)| match other.words == mention.words {
                true => other_rank < rank,
                false => other.words & mention.words == mention.words && other.is_whole,
            })
        };
        let mut best: Vec<Mention> = Vec::new();
        for (mention, _) in all.iter().filter(|it| !is_beaten(it)) {
            match best.iter_mut().find(|other| other.words == mention.words) {
                Some(same) => {
                    let is_new = |place: &&Place| {
                        same.places.iter().all(|known| known.named.name != place.named.name)
                    };
                    same.places.extend(mention.places.iter().find(is_new));
                }
                None => best.push(mention.clone()),
            }
        }
        best.sort_unstable_by_key(|mention| mention.words);
        best
    }

    /// Whether digits were typed, and this text has a number that is not among them.
    pub fn has_other_number(&self, text: &str) -> bool {
        let typed = || self.phrase.words.iter().filter(|it| Script::of(&it.text) == Script::Digit);
        let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|it| !it.is_empty());
        typed().next().is_some()
            && numbers
                .map(|number| number.trim_start_matches('0'))
                .any(|number| typed().all(|word| word.text.trim_start_matches('0') != number))
    }

    /// With its rank among the readings of the same words.
    fn mention(
        &self,
        key: &str,
        named: &'a Named,
        level: Level,
    ) -> Option<(Mention<'a>, (bool, u8, Level))> {
        let mut own = Phrase::of(if key == named.key() { &named.name } else { key }).into_name();
        // A place can be called "Den".
        if own.words.iter().all(Word::is_idle) {
            own.words.iter_mut().for_each(|word| word.meaning = None);
        }
        let found = self.phrase.align(&own);
        let is_whole = found.missing == 0;
        let said = own.mask(|word| !word.is_idle() && !word.is_generic()) & !found.missing;
        let names_it = |(_, word): (_, &Word)| {
            word.types.is_empty() && !word.is_label() && !word.is(Meaning::Home)
        };
        if !is_whole && !own.each(said).any(names_it) {
            return None;
        }
        // A master bedroom is a bedroom, but a garden shed is no garden, nor is an "abri de jardin".
        let unsaid = found.missing & !own.mask(Word::is_generic);
        let tells_apart =
            own.mask(|word| word.is_label() || word.meaning.is_some() && !word.is(Meaning::Home));
        let is_doubtful = unsaid != 0
            && (unsaid > said || unsaid & tells_apart != 0 || own.words.iter().any(Word::is_idle));
        let mut words = found.used & self.phrase.mask(|word| !word.is_idle());
        if words == 0 {
            words = found.used;
        }
        if level == Level::Floor {
            words |= self.phrase.mask(|word| word.is(Meaning::Floor)) & (words << 1 | words >> 1);
        }
        let places = vec![Place { named, level, is_doubtful }];
        let mention = Mention { words, places, is_whole, is_mistyped: found.is_mistyped };
        Some((mention, (!is_whole, found.cost, level)))
    }
}
