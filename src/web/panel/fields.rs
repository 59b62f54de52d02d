//! The fields of a form or a query.

use url::form_urlencoded;

#[derive(Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// Trimmed, and empty if it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.values(name).next().unwrap_or_default()
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        self.values(name).next().map(str::to_owned)
    }

    pub fn has(&self, name: &str) -> bool {
        self.values(name).next().is_some()
    }

    /// The ticked boxes of one name.
    pub fn all(&self, name: &str) -> Vec<String> {
        self.values(name).map(str::to_owned).collect()
    }

    /// A typed list, split at commas and white space.
    pub fn words(&self, name: &str) -> Vec<String> {
        let words = self.text(name).split(|c: char| c == ',' || c.is_whitespace());
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    }

    /// Counted from 1.
    pub fn page(&self) -> u32 {
        self.text("page").parse().unwrap_or(1).clamp(1, 1_000_000)
    }

    /// These fields as a query, less the page.
    pub fn filters(&self) -> String {
        let kept = self.0.iter().filter(|(name, value)| {
            !value.is_empty() && !matches!(name.as_str(), "page" | "said" | "csrf")
        });
        form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).finish()
    }

    fn values<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(move |(other, _)| other == name);
        named.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
    }
}
