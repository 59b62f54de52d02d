//! Plain text whose lines were broken only for the journey (RFC 3676).

/// With those lines joined. `deletes_space` is DelSp: the space before a break is not the writer's.
pub(super) fn joined(text: &str, deletes_space: bool) -> String {
    let mut whole = String::with_capacity(text.len());
    // The quote marks of the line before, if it goes on.
    let mut open = None;
    for line in text.lines() {
        let (marks, rest) = line.split_at(line.len() - line.trim_start_matches('>').len());
        let words = rest.strip_prefix(' ').unwrap_or(rest);
        let is_signature = words == "-- ";
        if open == Some(marks) && !is_signature {
            whole.truncate(whole.len() - 1 - usize::from(deletes_space));
            whole += words;
        } else {
            whole += if marks.is_empty() { words } else { line };
        }
        whole.push('\n');
        open = (words.ends_with(' ') && !is_signature).then_some(marks);
    }
    whole
}
