//! Whether a person can read an element's text.

use csscolorparser::Color;
use scraper::ElementRef;

use super::css::{self, Style};

const SMALLEST_FONT: f32 = 3.0;
const FAINTEST: f32 = 0.06;
/// So many pixels out of place, a thing has left the window.
const FAR: f32 = 500.0;
/// So many pixels have room for a word.
const WIDE: f32 = 60.0;

/// What an element hands down. Its children can undo all of it but the opacity and a strike.
#[derive(Clone)]
pub(super) struct Look {
    font_size: f32,
    is_visible: bool,
    opacity: f32,
    color: Color,
    link_color: Color,
    /// None for a picture, against which any colour may show.
    background: Option<Color>,
    /// The nearest table has a width of its own to share out.
    is_table_wide: bool,
    pub keeps_spaces: bool,
    pub is_struck: bool,
}

impl Default for Look {
    fn default() -> Self {
        Self {
            font_size: 16.0,
            is_visible: true,
            opacity: 1.0,
            color: Color::new(0.0, 0.0, 0.0, 1.0),
            link_color: Color::new(0.0, 0.0, 1.0, 1.0),
            background: Some(Color::new(1.0, 1.0, 1.0, 1.0)),
            is_table_wide: false,
            keeps_spaces: false,
            is_struck: false,
        }
    }
}

impl Look {
    pub(super) fn is_legible(&self) -> bool {
        let Color { r, g, b, a } = self.color;
        let contrast = self.background.as_ref().map_or(1.0, |behind| {
            (r - behind.r).abs().max((g - behind.g).abs()).max((b - behind.b).abs())
        });
        self.is_visible && self.font_size >= SMALLEST_FONT && contrast * a * self.opacity > FAINTEST
    }

    /// Whether this is a picture, and more than a spacer or a tracking pixel.
    pub(super) fn shows_picture(&self, element: ElementRef, style: &Style) -> bool {
        let is_tiny = |side| extent(element, style, side).is_some_and(|pixels| pixels <= 1.0);
        element.value().name() == "img"
            && self.is_visible
            && self.opacity > FAINTEST
            && !["width", "height"].into_iter().any(is_tiny)
    }

    /// The look within a child element. None if nothing in it can show.
    pub(super) fn inside(&self, element: ElementRef, style: &Style) -> Option<Self> {
        let is_stretched = self.is_table_wide && takes_a_share(element, style);
        if is_unrendered(element) || is_removed(style) || is_out_of_sight(style, is_stretched) {
            return None;
        }
        let name = element.value().name();
        let size = |value: &str| font_size(value, self.font_size);
        // In the shorthand, a bare number before the size is a weight.
        let is_weight = |word: &&str| word.parse::<f32>().is_ok_and(|number| number > 0.0);
        let in_shorthand =
            |value: &str| value.split([' ', '/']).filter(|word| !is_weight(word)).find_map(size);
        let font_size = style.get(&["font-size", "font"], |v| size(v).or_else(|| in_shorthand(v)));
        let own_size = (name == "font" && element.attr("size").is_some()).then_some(16.0);
        let is_visible = style.get(&["visibility"], |value| match value {
            "hidden" | "collapse" => Some(false),
            "visible" => Some(true),
            _ => None,
        });
        let opacity = style.get(&["opacity", "filter"], |value| {
            fraction(arguments(value, "opacity").unwrap_or(value))
        });
        let color_in = |attribute| element.attr(attribute)?.parse().ok();
        let link_color = color_in("link").filter(|_| name == "body");
        let own_color = match name {
            "a" if element.attr("href").is_some() => Some(self.link_color.clone()),
            "font" => color_in("color"),
            "body" => color_in("text"),
            _ => None,
        };
        let color = style
            .get(&["color", "-webkit-text-fill-color"], |value| match value {
                "inherit" | "currentcolor" => Some(self.color.clone()),
                value => value.parse().ok(),
            })
            .or(own_color);
        let keeps_spaces = style.get(&["white-space"], |value| match value {
            "pre" | "pre-wrap" | "pre-line" | "break-spaces" => Some(true),
            "normal" | "nowrap" => Some(false),
            _ => None,
        });
        let decorations = ["text-decoration", "text-decoration-line"];
        let is_struck = style.get(&decorations, |value| Some(value.contains("line-through")));
        Some(Self {
            font_size: font_size.or(own_size).unwrap_or(self.font_size),
            is_visible: is_visible.unwrap_or(self.is_visible),
            opacity: self.opacity * opacity.unwrap_or(1.0).clamp(0.0, 1.0),
            color: color.unwrap_or_else(|| self.color.clone()),
            link_color: link_color.unwrap_or_else(|| self.link_color.clone()),
            background: self.background_of(element, style),
            is_table_wide: match name {
                "table" => is_wide(element, style),
                _ => self.is_table_wide,
            },
            keeps_spaces: keeps_spaces.unwrap_or(self.keeps_spaces || name == "pre"),
            is_struck: self.is_struck
                || is_struck.unwrap_or(matches!(name, "s" | "del" | "strike")),
        })
    }

    fn background_of(&self, element: ElementRef, style: &Style) -> Option<Color> {
        let is_picture = |value: &str| value.contains("url(") || value.contains("gradient(");
        if style.get(&["background", "background-image"], |v| Some(is_picture(v))) == Some(true)
            || element.attr("background").is_some_and(|picture| !picture.is_empty())
        {
            return None;
        }
        let color = |value: &str| value.parse::<Color>().ok();
        let own = style.get(&["background", "background-color"], |value| css::part(value, color));
        match (own.or_else(|| color(element.attr("bgcolor")?)), &self.background) {
            (Some(own), Some(behind)) => Some(behind.interpolate_rgb(&own, own.a)),
            (Some(own), None) => Some(own).filter(|own| own.a >= 1.0),
            (None, behind) => behind.clone(),
        }
    }
}

fn is_unrendered(element: ElementRef) -> bool {
    match element.value().name() {
        "head" | "title" | "style" | "script" | "template" | "iframe" | "object" | "noembed"
        | "noframes" | "svg" | "canvas" | "audio" | "video" | "datalist" | "rp" | "xml" => true,
        "dialog" if element.attr("open").is_none() => true,
        _ => element.attr("hidden").is_some(),
    }
}

/// The kind of box that a style makes it, such as `inline` for `inline-block`.
pub(super) fn display(style: &Style) -> Option<&'static str> {
    let shown = "block inline table-cell table flex grid list-item contents flow";
    style.get(&["display"], |value| match value {
        "none" => Some("none"),
        _ => shown.split(' ').find(|kind| value.starts_with(kind)),
    })
}

fn is_removed(style: &Style) -> bool {
    display(style) == Some("none")
        || style.get(&["content-visibility"], |v| Some(v == "hidden")) == Some(true)
}

/// A cell with a width in percent gets it, whatever its `max-width`.
fn takes_a_share(element: ElementRef, style: &Style) -> bool {
    let is_share = |value: &str| Some(value.ends_with('%'));
    matches!(element.value().name(), "td" | "th")
        && display(style).is_none_or(|kind| kind == "table-cell")
        && style.get(&["width"], is_share).or_else(|| is_share(element.attr("width")?))
            == Some(true)
        && is_wide(element, style)
}

fn is_wide(element: ElementRef, style: &Style) -> bool {
    extent(element, style, "width").is_some_and(|pixels| pixels >= WIDE)
}

/// The width or height that a style gives it, or else an attribute.
fn extent(element: ElementRef, style: &Style, side: &str) -> Option<f32> {
    let length = |value: &str| pixels(value, 16.0, 600.0);
    style.get(&[side], length).or_else(|| length(element.attr(side)?))
}

/// Squeezed to nothing, clipped away, or moved out of the window.
fn is_out_of_sight(style: &Style, is_stretched: bool) -> bool {
    let length = |name: &str| style.get(&[name], |value| pixels(value, 16.0, 600.0));
    let is_tiny = |name: &&str| length(name).is_some_and(|pixels| pixels <= 1.0);
    let test = |names: &[&str], test: fn(&str) -> bool| style.get(names, |v| Some(test(v)));
    let clips = test(&["overflow", "overflow-x", "overflow-y"], |value| value != "visible");
    let sides = ["width", "height"].into_iter().filter(is_tiny).count();
    let offsets = ["left", "top", "right", "bottom", "text-indent", "margin-left", "margin-top"];
    let is_far = |pixels: f32| !(-FAR..10.0 * FAR).contains(&pixels);
    is_tiny(&"max-height")
        || (is_tiny(&"max-width") && !is_stretched)
        || sides == 2
        || (sides == 1 && clips == Some(true))
        || offsets.into_iter().filter_map(length).any(is_far)
        || test(&["clip", "clip-path"], clips_all) == Some(true)
        || test(&["transform"], transforms_away) == Some(true)
        || style.get(&["scale", "zoom"], fraction).is_some_and(|factor| factor.abs() < 0.1)
}

fn clips_all(value: &str) -> bool {
    let sizes = |shape| arguments(value, shape).map(lengths).unwrap_or_default();
    matches!(sizes("rect")[..], [top, right, bottom, left] if bottom - top <= 1.0 || right - left <= 1.0)
        || sizes("inset").first().is_some_and(|inset| *inset >= 300.0)
        || sizes("circle").first().is_some_and(|radius| *radius <= 1.0)
}

fn transforms_away(value: &str) -> bool {
    let all = |names: [&'static str; 3]| {
        names.into_iter().filter_map(|name| arguments(value, name)).flat_map(lengths)
    };
    all(["scale", "scalex", "scaley"]).any(|factor| factor.abs() < 0.1)
        || all(["translate", "translatex", "translatey"]).any(|shift| shift.abs() > 2.0 * FAR)
}

fn arguments<'a>(value: &'a str, function: &str) -> Option<&'a str> {
    Some(value.split_once(&format!("{function}("))?.1.split_once(')')?.0)
}

fn lengths(list: &str) -> Vec<f32> {
    list.split([',', ' ']).filter_map(|one| pixels(one, 16.0, 600.0)).collect()
}

fn font_size(value: &str, outer: f32) -> Option<f32> {
    match value {
        "smaller" | "larger" => Some(outer),
        "initial" | "medium" => Some(16.0),
        _ if value.ends_with("small") || value.ends_with("large") => Some(16.0),
        _ => pixels(value, outer, outer),
    }
}

/// `whole` is what 100% stands for.
fn pixels(value: &str, em: f32, whole: f32) -> Option<f32> {
    let value = arguments(value, "calc").unwrap_or(value);
    let number = value.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
    let unit = match value.strip_prefix(number)? {
        "" | "px" => 1.0,
        "pt" => 4.0 / 3.0,
        "em" => em,
        "ex" | "ch" => em / 2.0,
        "rem" | "pc" => 16.0,
        "%" => whole / 100.0,
        "vw" | "vh" | "vmin" | "vmax" => 10.0,
        "mm" => 3.8,
        "cm" => 38.0,
        "in" => 96.0,
        _ => return None,
    };
    Some(number.parse::<f32>().ok()? * unit)
}

fn fraction(value: &str) -> Option<f32> {
    pixels(value, 1.0, 1.0)
}
