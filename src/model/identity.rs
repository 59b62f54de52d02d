//! What shows that two sources mean the same device. Names never do.

/// Keys are stored with the links, so their spelling is a file format.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    /// Each stands for this very entity.
    pub entities: Vec<String>,
    /// Each stands for the physical device, which may have other entities too.
    pub hardware: Vec<String>,
}

impl Identity {
    /// As Home Assistant's entity registry would hold it.
    pub fn entity(mut self, platform: &str, domain: &str, unique_id: &str) -> Self {
        self.entities.push(format!("{platform} {domain} {unique_id}"));
        self
    }

    /// A Zigbee or MAC address in any spelling, or a device identifier.
    pub fn hardware(mut self, address: &str) -> Self {
        let lower = address.trim().to_lowercase();
        let digits = lower.trim_start_matches("0x").replace([':', '-'], "");
        let is_address = digits.len() >= 12 && digits.chars().all(|c| c.is_ascii_hexdigit());
        self.hardware.push(if is_address { digits } else { lower });
        self
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.entities.iter().chain(&self.hardware)
    }
}

impl From<Identity> for Option<Box<Identity>> {
    fn from(identity: Identity) -> Self {
        Some(Box::new(identity))
    }
}
