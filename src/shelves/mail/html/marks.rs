//! Plain signs for formatting without which the text would say something else.

use scraper::ElementRef;

use super::css::Style;

const MAX_SPAN: i32 = 16;
/// Rows can nest inside MathML, which would make a look at all of them quadratic.
const SAMPLE_ROWS: usize = 20;

/// Puts the text from `start` on between `~~`.
pub(super) fn strike(text: &mut String, start: usize) {
    let Some(run) = text.get(start..).filter(|run| !run.trim().is_empty()) else { return };
    let (from, to) = (text.len() - run.trim_start().len(), start + run.trim_end().len());
    text.insert_str(to, "~~");
    text.insert_str(from, "~~");
}

/// Puts `> ` before each line from `start` on.
pub(super) fn quote(text: &mut String, start: usize) {
    let Some(run) = cut(text, start) else { return };
    for line in run.trim().split_inclusive('\n') {
        text.extend([if line.trim().is_empty() { "" } else { "> " }, line]);
    }
}

/// Whether a table sets out data in rows and columns. Most only lay out the page.
pub(super) fn is_grid(table: ElementRef) -> bool {
    let all =
        |name| table.descendent_elements().skip(1).filter(move |it| it.value().name() == name);
    let has_text = |cell: &ElementRef| cell.text().any(|text| !text.trim().is_empty());
    table.attr("role") != Some("presentation")
        && all("table").next().is_none()
        && all("tr").nth(1).is_some()
        && all("tr")
            .take(SAMPLE_ROWS)
            .any(|row| row.child_elements().filter(has_text).nth(1).is_some())
}

/// Ends a grid's cell, which began at `start`, with a bar for each of its columns.
pub(super) fn end_cell(text: &mut String, start: usize, cell: ElementRef) {
    let Some(run) = cut(text, start) else { return };
    let bars = (0..number(cell, "colspan").unwrap_or(1).clamp(1, MAX_SPAN)).map(|_| "|");
    for piece in [run.trim()].into_iter().chain(bars).filter(|piece| !piece.is_empty()) {
        text.extend([if text.ends_with('\n') { "" } else { " " }, piece]);
    }
}

/// Takes the last bar off a grid's row, and all of them off an empty one.
pub(super) fn end_row(text: &mut String, start: usize) {
    let Some(run) = cut(text, start) else { return };
    if run.contains(|c: char| c != '|' && !c.is_whitespace()) {
        *text += run.trim_end().strip_suffix('|').unwrap_or(&run);
    }
}

fn cut(text: &mut String, start: usize) -> Option<String> {
    text.is_char_boundary(start).then(|| text.split_off(start))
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
