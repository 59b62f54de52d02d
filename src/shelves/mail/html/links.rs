//! Where a page's links lead, as a list below its text.

use crate::model::text;

const MAX_LINKS: usize = 50;
const MAX_LINK: usize = 500;
/// Enough of a longer one to show its host.
const BEGINNING: usize = 60;

#[derive(Default)]
pub(super) struct Links {
    worded: Vec<String>,
    /// Most are logos, so they come last.
    pictured: Vec<String>,
}

impl Links {
    /// A link without words is a picture. One whose words say where it leads is not listed.
    pub(super) fn add(&mut self, words: &str, target: &str) {
        let Ok(url) = url::Url::parse(target) else { return };
        let (list, label) = match words {
            "" => (&mut self.pictured, "(picture)"),
            _ => (&mut self.worded, words),
        };
        let entry = match url.as_str() {
            whole if whole.len() <= MAX_LINK => format!("{label}: {whole}"),
            long => format!("{label}: {} (too long to give)", text::shortened(long, BEGINNING)),
        };
        if matches!(url.scheme(), "http" | "https" | "mailto")
            && label != target.trim_start_matches("mailto:")
            && list.len() <= MAX_LINKS
            && !list.contains(&entry)
        {
            list.push(entry);
        }
    }

    pub(super) fn below(self, text: &str) -> String {
        let mut all = [self.worded, self.pictured].concat();
        if all.is_empty() {
            return text.to_owned();
        }
        if all.len() > MAX_LINKS {
            all.truncate(MAX_LINKS);
            all.push("(more links are left out)".to_owned());
        }
        let gap = if text.is_empty() { "" } else { "\n\n" };
        format!("{text}{gap}Links:\n{}", all.join("\n"))
    }
}
