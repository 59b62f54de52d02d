//! Temperature units.

use serde::{Deserialize, Deserializer, Serialize, de::Error};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub enum Unit {
    #[default]
    #[serde(rename = "C")]
    Celsius,
    #[serde(rename = "F")]
    Fahrenheit,
}

impl<'de> Deserialize<'de> for Unit {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(input)?)
            .ok_or_else(|| Error::custom("unit must be C or F"))
    }
}

impl Unit {
    /// Reads "C", "°F", "celsius", "degrees Fahrenheit" and the like.
    pub fn parse(text: &str) -> Option<Self> {
        let folded = super::text::fold(text);
        let word = folded.trim_start_matches("degrees").trim_start_matches(['°', ' ']);
        match word {
            "c" | "celsius" => Some(Self::Celsius),
            "f" | "fahrenheit" => Some(Self::Fahrenheit),
            _ => None,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Celsius => "°C",
            Self::Fahrenheit => "°F",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Celsius => Self::Fahrenheit,
            Self::Fahrenheit => Self::Celsius,
        }
    }

    pub fn convert(self, degrees: f64, to: Self) -> f64 {
        match (self, to) {
            (Self::Celsius, Self::Fahrenheit) => degrees * 1.8 + 32.0,
            (Self::Fahrenheit, Self::Celsius) => (degrees - 32.0) / 1.8,
            _ => degrees,
        }
    }

    /// A difference has no offset: 9 °F warmer is 5 °C warmer.
    pub fn convert_difference(self, degrees: f64, to: Self) -> f64 {
        self.convert(degrees, to) - self.convert(0.0, to)
    }
}
