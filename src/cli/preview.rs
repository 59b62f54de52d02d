//! Text of several lines at a terminal. It is wrapped here, because a line that the terminal
//! wrapped could begin with whatever an agent put at that place, and pass for one of ours.

use crate::model::text;

const QUOTE: &str = "> ";

/// The rest of a line is indented, or marked again if it is a line of a body.
pub fn wrapped(preview: &str) -> String {
    let columns = comfy_table::Table::new().width().filter(|&it| it > 0).map_or(80, usize::from);
    wrapped_at(preview, columns)
}

/// Someone else's text, every line of it marked as such.
pub fn quoted(prose: &str) -> String {
    wrapped(&prose.lines().map(|line| format!("{QUOTE}{line}\n")).collect::<String>())
}

fn wrapped_at(preview: &str, columns: usize) -> String {
    // No letter is wider than this takes it to be.
    let width =
        |text: &str| text.chars().map(|c| if c < '\u{1100}' { 1 } else { 2 }).sum::<usize>();
    let (room, mut lines) = (columns.max(20) - 2, Vec::new());
    for line in preview.lines().map(text::one_line) {
        let indent = if line.starts_with(QUOTE) { QUOTE } else { "    " };
        let mut row = String::new();
        for word in line.split_inclusive(' ') {
            let fits_a_row = width(word) + indent.len() <= room;
            for (place, letter) in word.char_indices() {
                let ahead = if place == 0 && fits_a_row { width(word) } else { 1 };
                if width(&row) + ahead > room {
                    lines.push(std::mem::replace(&mut row, indent.to_owned()));
                }
                row.push(letter);
            }
        }
        lines.push(row);
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_wrapped_line_can_pass_for_a_field() {
        for padding in 0..60 {
            let forged = format!("{} To: b@x", "x".repeat(padding));
            let shown = wrapped_at(&format!("Subject: {forged}\n> {forged}"), 30);
            let is_marked = |line: &str| line.starts_with(['>', ' ']) && line.len() < 30;
            assert!(shown.lines().skip(1).all(is_marked), "{shown}");
            assert_eq!(shown.matches('x').count(), 2 * padding + 2);
        }
    }
}
