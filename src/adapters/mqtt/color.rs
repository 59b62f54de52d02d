//! Colours in the forms that lamps take, rounded as Home Assistant rounds them. Its xy is not
//! sRGB's, and a command must be the same whichever of the two sends it.

pub type Rgb = [u8; 3];

/// From mireds to kelvin, and back.
pub fn reciprocal(temperature: f64) -> f64 {
    (1e6 / temperature).floor()
}

/// Hue in degrees, and saturation in percent.
pub fn to_hs(rgb: Rgb) -> [f64; 2] {
    let [red, green, blue] = rgb.map(f64::from);
    let (most, spread) = (greatest(&[red, green, blue]), spread(&[red, green, blue]));
    let sixths = match most {
        _ if spread == 0.0 => return [0.0, 0.0],
        _ if most == red => (green - blue) / spread,
        _ if most == green => 2.0 + (blue - red) / spread,
        _ => 4.0 + (red - green) / spread,
    };
    [sixths.rem_euclid(6.0) * 60.0, spread / most * 100.0].map(thousandths)
}

pub fn from_hs([hue, saturation]: [f64; 2]) -> Rgb {
    [5.0, 3.0, 1.0].map(|offset: f64| {
        let sector = (offset + hue / 60.0).rem_euclid(6.0);
        let fall = sector.min(4.0 - sector).clamp(0.0, 1.0);
        ((1.0 - saturation / 100.0 * fall) * 255.0).round_ties_even() as u8
    })
}

/// CIE 1931, through the wide gamut that Zigbee lamps use.
pub fn to_xy(rgb: Rgb) -> [f64; 2] {
    let linear = rgb.map(|part| match f64::from(part) / 255.0 {
        part if part > 0.04045 => ((part + 0.055) / 1.055).powf(2.4),
        part => part / 12.92,
    });
    let matrix = [
        [0.664511, 0.154324, 0.162028],
        [0.283881, 0.668433, 0.047685],
        [0.000088, 0.072310, 0.986039],
    ];
    let [x, y, z] = transform(matrix, linear);
    [x, y].map(|part| thousandths(part / (x + y + z).max(f64::EPSILON)))
}

pub fn from_xy([x, y]: [f64; 2]) -> Rgb {
    let y = y.max(1e-11);
    let matrix = [
        [1.656492, -0.354851, -0.255038],
        [-0.707196, 1.655397, 0.036152],
        [0.051713, -0.121364, 1.011530],
    ];
    let parts = transform(matrix, [x / y, 1.0, (1.0 - x - y) / y]).map(|part| match part {
        _ if part > 0.0031308 => 1.055 * part.powf(1.0 / 2.4) - 0.055,
        _ => 12.92 * part,
    });
    parts.map(|part| (part / greatest(&parts).max(1.0) * 255.0) as u8)
}

/// Moves what it can of a colour to a lamp's one white channel, or to its cold and warm ones.
/// `mireds` is the range of those two.
pub fn with_whites(rgb: Rgb, whites: usize, mireds: [f64; 2]) -> Vec<f64> {
    let (parts, white) = (rgb.map(f64::from), white(&vec![1.0; whites], mireds));
    let shares = parts.iter().zip(white).map(|(part, white)| part / white);
    let share = shares.fold(1.0, f64::min) * whites.min(1) as f64;
    let rest = parts.iter().zip(white).map(|(part, white)| part - white * share);
    let channels: Vec<_> = rest.chain(vec![(share * 255.0).round_ties_even(); whites]).collect();
    rescaled(&channels, greatest(&parts))
}

/// What red, green, blue and any white channels show together.
pub fn mixed(channels: &[f64], mireds: [f64; 2]) -> Option<Rgb> {
    let (parts, whites) = channels.split_first_chunk::<3>()?;
    let lit = parts.iter().zip(white(whites, mireds));
    let lit: Vec<_> = lit.map(|(part, white)| part + white * greatest(whites) / 255.0).collect();
    let parts: [f64; 3] = rescaled(&lit, greatest(channels)).try_into().ok()?;
    Some(parts.map(|part| part as u8))
}

pub fn greatest(parts: &[f64]) -> f64 {
    parts.iter().copied().fold(0.0, f64::max)
}

/// The same proportions, with `top` for the greatest.
pub fn rescaled(parts: &[f64], top: f64) -> Vec<f64> {
    let factor = top / greatest(parts).max(f64::EPSILON);
    parts.iter().map(|part| (part * factor).round_ties_even().max(0.0)).collect()
}

/// The tint of a lamp's white channels: Tanner Helland's fit to the colour of a black body.
fn white(channels: &[f64], [coldest, warmest]: [f64; 2]) -> [f64; 3] {
    let &[cold, warm] = channels else { return [255.0; 3] };
    let warmth = if cold + warm > 0.0 { warm / (cold + warm) } else { 0.5 };
    let heat = reciprocal(coldest + warmth * (warmest - coldest)).clamp(1e3, 4e4) / 100.0;
    let [red, green] = match heat {
        ..=66.0 => [255.0, 99.4708025861 * heat.ln() - 161.1195681661],
        _ => [(329.698727446, -0.1332047592), (288.1221695283, -0.0755148492)]
            .map(|(factor, power)| factor * (heat - 60.0).powf(power)),
    };
    let blue = match heat {
        66.0.. => 255.0,
        _ => 138.5177312231 * (heat - 10.0).ln() - 305.0447927307,
    };
    [red, green, blue].map(|part| part.clamp(0.0, 255.0))
}

fn spread(parts: &[f64]) -> f64 {
    greatest(parts) - parts.iter().copied().fold(f64::MAX, f64::min)
}

fn transform(matrix: [[f64; 3]; 3], vector: [f64; 3]) -> [f64; 3] {
    matrix.map(|row| row.iter().zip(vector).map(|(factor, part)| factor * part).sum())
}

fn thousandths(number: f64) -> f64 {
    (number * 1e3).round() / 1e3
}
