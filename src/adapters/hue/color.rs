//! Between sRGB and the CIE xy in which Zigbee lamps take a colour, brightness apart.
//!
//! sRGB lies almost wholly within a Hue lamp's gamut, so a colour reads back as it was set. The wider
//! space that Home Assistant uses does not: the bridge moves its pure blue and green.

use csscolorparser::Color;

pub fn to_xy([red, green, blue]: [u8; 3]) -> (f64, f64) {
    let [r, g, b, _] = Color::from_rgba8(red, green, blue, 255).to_linear_rgba().map(f64::from);
    let x = 0.4124 * r + 0.3576 * g + 0.1805 * b;
    let y = 0.2126 * r + 0.7152 * g + 0.0722 * b;
    let z = 0.0193 * r + 0.1192 * g + 0.9505 * b;
    let share = |part: f64| (part / (x + y + z).max(1e-9) * 1e4).round() / 1e4;
    (share(x), share(y))
}

/// At full brightness. A colour beyond sRGB becomes the nearest within it.
pub fn from_xy(x: f64, y: f64) -> [u8; 3] {
    let z = 1.0 - x - y;
    let linear = [
        3.2406 * x - 1.5372 * y - 0.4986 * z,
        -0.9689 * x + 1.8758 * y + 0.0415 * z,
        0.0557 * x - 0.2040 * y + 1.0570 * z,
    ];
    let most = linear.into_iter().fold(1e-9, f64::max);
    let [r, g, b] = linear.map(|part| (part / most).max(0.0) as f32);
    let [red, green, blue, _] = Color::from_linear_rgba(r, g, b, 1.0).to_rgba8();
    [red, green, blue]
}

pub fn hex([red, green, blue]: [u8; 3]) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_primaries_and_white_are_those_of_srgb() {
        for (rgb, (x, y)) in [
            ([255, 0, 0], (0.64, 0.33)),
            ([0, 255, 0], (0.30, 0.60)),
            ([0, 0, 255], (0.15, 0.06)),
            ([255, 255, 255], (0.3127, 0.3290)),
        ] {
            let found = to_xy(rgb);
            assert!((found.0 - x).abs() < 2e-4 && (found.1 - y).abs() < 2e-4, "{found:?}");
        }
    }

    #[test]
    fn a_colour_is_read_back_as_it_was_set() {
        for rgb in [[255, 165, 0], [255, 192, 203], [0, 128, 255], [255, 0, 255]] {
            let (x, y) = to_xy(rgb);
            let back = from_xy(x, y);
            assert!(rgb.iter().zip(back).all(|(a, b)| a.abs_diff(b) <= 2), "{back:?}");
        }
    }
}
