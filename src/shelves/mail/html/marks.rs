//! Plain signs for formatting without which the text would say something else.

use scraper::ElementRef;

use super::css::Style;

/// Puts the text from `start` on between `~~`.
pub(super) fn strike(text: &mut String, start: usize) {
    let Some(run) = text.get(start..).filter(|run| !run.trim().is_empty()) else { return };
    let (from, to) = (text.len() - run.trim_start().len(), start + run.trim_end().len());
    text.insert_str(to, "~~");
    text.insert_str(from, "~~");
}

/// Keeps raised or lowered digits, from `start` on, out of the number before them. All else stays
/// joined, as in 1st and m2.
pub(super) fn part_digits(text: &mut String, start: usize, name: &str, style: &Style) {
    let Some((before, run)) = text.split_at_checked(start) else { return };
    let is_digit = |c: char| c.is_ascii_digit();
    if !before.ends_with(is_digit)
        || !run.strip_prefix(['-', '−']).unwrap_or(run).starts_with(is_digit)
    {
        return;
    }
    let sign = |place: &str| match place {
        "sup" | "super" | "top" | "text-top" => Some('^'),
        "sub" => Some('_'),
        _ => None,
    };
    if let Some(sign) = sign(name).or_else(|| style.get(&["vertical-align"], sign)) {
        text.insert(start, sign);
    }
}

/// How a list counts its items.
pub(super) struct Numbering {
    /// None for bullets, and for a list that counts down.
    next: Option<i32>,
    first_letter: Option<u8>,
}

impl Numbering {
    pub(super) fn of(list: ElementRef) -> Self {
        let counts = list.value().name() == "ol" && list.attr("reversed").is_none();
        let letters = list.attr("type").filter(|kind| kind.eq_ignore_ascii_case("a"));
        Self {
            next: counts.then(|| number(list, "start").unwrap_or(1)),
            first_letter: letters.and_then(|kind| kind.bytes().next()),
        }
    }

    /// What stands before this item.
    pub(super) fn take(&mut self, item: ElementRef) -> Option<String> {
        let own = self.next.map(|next| number(item, "value").unwrap_or(next))?;
        self.next = Some(own.saturating_add(1));
        Some(match (self.first_letter, u8::try_from(own)) {
            (Some(first), Ok(own @ 1..=26)) => format!("{}. ", char::from(first + own - 1)),
            _ => format!("{own}. "),
        })
    }
}

fn number(element: ElementRef, attribute: &str) -> Option<i32> {
    element.attr(attribute)?.trim().parse().ok()
}
