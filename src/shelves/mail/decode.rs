//! Bytes, encoded words and dates as senders really write them, which is often not as specified.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use jiff::{Timestamp, civil, tz::Offset};
use mail_parser::decoders::charsets::map::charset_decoder;
use mail_parser::decoders::quoted_printable::quoted_printable_decode_char;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
/// No real encoded word is longer. The bound keeps the search for its end short.
const MAX_WORD: usize = 2048;

/// Takes a missing or repeated padding, stray characters, and an end that was cut off.
pub(super) fn base64(encoded: &[u8]) -> Vec<u8> {
    let run = |run: &[u8]| {
        let mut digits = run.to_vec();
        digits.retain(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte));
        digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
        LENIENT.decode(digits).unwrap_or_default()
    };
    encoded.split(|byte| *byte == b'=').flat_map(run).collect()
}

/// Keeps a stray `=` and raw 8-bit text, at which the libraries give up or drop bytes.
pub(super) fn printable(encoded: &[u8]) -> Vec<u8> {
    let mut pieces = encoded.strip_suffix(b"=").unwrap_or(encoded).split(|byte| *byte == b'=');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let blanks = piece.iter().take_while(|byte| b" \t\r".contains(byte)).count();
        if let [high, low, rest @ ..] = piece
            && let Some(byte) = quoted_printable_decode_char(*high, *low)
        {
            bytes.push(byte);
            bytes.extend(rest);
        } else if let [b'\n', rest @ ..] = piece.split_at(blanks).1 {
            bytes.extend(rest);
        } else {
            bytes.push(b'=');
            bytes.extend(piece);
        }
    }
    bytes
}

/// Without a known charset it is UTF-8 if it can be, and else Windows-1252.
pub(super) fn characters(bytes: &[u8], charset: &str) -> String {
    let label = match charset.to_lowercase().as_str() {
        // Servers report a missing charset as US-ASCII, so that label says nothing.
        "us-ascii" | "ascii" => String::new(),
        "unicode-1-1-utf-7" => "utf-7".to_owned(),
        "cp932" => "shift_jis".to_owned(),
        "cp949" => "euc-kr".to_owned(),
        "cp950" => "big5".to_owned(),
        "cp874" => "windows-874".to_owned(),
        label => label.to_owned(),
    };
    if let Some(decode) = charset_decoder(label.as_bytes()) {
        return decode(bytes);
    }
    let likely = if is_utf8(bytes) { encoding_rs::UTF_8 } else { encoding_rs::WINDOWS_1252 };
    encoding_rs::Encoding::for_label(label.as_bytes()).unwrap_or(likely).decode(bytes).0.into()
}

/// Its last character may be cut off.
pub(super) fn is_utf8(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).err().is_none_or(|bad| bad.error_len().is_none())
}

/// Passes each run of encoded words (RFC 2047) through `write`, decoded. A run is decoded as one,
/// because senders split it in the middle of a character.
pub(super) fn words(mut rest: &str, write: impl Fn(String) -> String) -> String {
    let mut text = String::new();
    while let Some((plain, coded)) = rest.find("=?").map(|at| rest.split_at(at)) {
        text += plain;
        let (mut runs, mut after) = (Vec::<(String, Vec<u8>)>::new(), coded);
        while let Some((charset, bytes, left)) = word(after.trim_start()) {
            match runs.last_mut() {
                // In ISO 2022 each word sets its own mode, and two escapes in a row are an error.
                Some((same, run)) if *same == charset && !bytes.starts_with(b"\x1b") => {
                    run.extend(bytes);
                }
                _ => runs.push((charset, bytes)),
            }
            after = left;
        }
        if runs.is_empty() {
            text += "=?";
            after = coded.split_at(2).1;
        } else {
            text += &write(runs.iter().map(|(charset, run)| characters(run, charset)).collect());
        }
        rest = after;
    }
    text + rest
}

/// The charset and bytes of a leading encoded word, and what follows it.
fn word(text: &str) -> Option<(String, Vec<u8>, &str)> {
    let (near, _) = text.split_at(text.floor_char_boundary(MAX_WORD));
    let (charset, rest) = near.strip_prefix("=?")?.split_once('?')?;
    let (encoding, rest) = rest.split_once('?')?;
    let (coded, rest) = rest.split_once("?=")?;
    let bytes = match encoding {
        "b" | "B" => base64(coded.as_bytes()),
        "q" | "Q" => printable(coded.replace(['_', ' '], "=20").as_bytes()),
        _ => return None,
    };
    let (charset, _language) = charset.split_once('*').unwrap_or((charset, ""));
    Some((charset.to_lowercase(), bytes, text.get(near.len() - rest.len()..)?))
}

/// One well-formed encoded word.
pub(super) fn as_word(text: String) -> String {
    format!("=?utf-8?b?{}?=", LENIENT.encode(text))
}

/// Without what stands in parentheses, outside quotes.
pub(super) fn uncommented(value: &str) -> String {
    let (mut text, mut depth, mut is_quoted, mut is_escaped) = (String::new(), 0, false, false);
    for c in value.chars() {
        match c {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' if depth == 0 => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if depth > 0 => {
                depth -= 1;
                continue;
            }
            _ => {}
        }
        text.extend((depth == 0).then_some(c));
    }
    if depth == 0 { text } else { value.to_owned() }
}

/// RFC 5322 with its obsolete forms, C's asctime, or ISO 8601. Without a zone it is UTC.
pub(super) fn date(value: &str) -> Option<Timestamp> {
    let value = uncommented(value).split(':').map(str::trim).collect::<Vec<_>>().join(":");
    if let Ok(time) = value.parse() {
        return Some(time);
    }
    let value = value.to_lowercase().replace('+', " +").replace('-', " -");
    let (mut numbers, mut month, mut clock, mut minutes) = (Vec::new(), None, None, 0);
    for token in value.split([' ', ',', '\t', '\r', '\n']).filter(|token| !token.is_empty()) {
        let bare = token.trim_start_matches('-');
        if let Some(number) = MONTHS.iter().position(|name| bare.starts_with(name)) {
            month = Some(number as i8 + 1);
        } else if clock.is_some() && token.starts_with(['+', '-']) {
            let zone: i16 = token.replace(':', "").parse().ok()?;
            // One or two digits are hours, as in GMT+8.
            let zone = if token.len() <= 3 { zone * 100 } else { zone };
            minutes = i32::from(zone / 100 * 60 + zone % 100);
        } else if token.contains(':') {
            clock = Some(token.split(':').map(str::parse).collect::<Result<Vec<i8>, _>>().ok()?);
        } else if let Ok(number) = bare.parse::<i16>() {
            numbers.push(number);
        } else if let Some((_, hours)) = ZONES.iter().find(|(name, _)| *name == token) {
            minutes = if minutes == 0 { hours * 60 } else { minutes };
        } else if let Some(hour) = clock.as_mut().and_then(|clock| clock.first_mut()) {
            match token {
                "am" => *hour %= 12,
                "pm" => *hour = *hour % 12 + 12,
                _ => {}
            }
        }
    }
    let (&[day, year, ..], clock) = (&numbers[..], clock?) else { return None };
    let year = match year {
        ..50 => year + 2000,
        50..1000 => year + 1900,
        _ => year,
    };
    let part = |at: usize| clock.get(at).copied().unwrap_or(0);
    let day = day.try_into().ok()?;
    let time =
        civil::DateTime::new(year, month?, day, part(0), part(1), part(2).min(59), 0).ok()?;
    Offset::from_seconds(minutes * 60).ok()?.to_timestamp(time).ok()
}

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Those of RFC 5322, which takes any other name for UTC.
const ZONES: [(&str, i32); 8] = [
    ("edt", -4),
    ("est", -5),
    ("cdt", -5),
    ("cst", -6),
    ("mdt", -6),
    ("mst", -7),
    ("pdt", -7),
    ("pst", -8),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encoded_words_are_read_despite_their_flaws() {
        for (coded, meant) in [
            ("=?utf-8?b?5p0=?=\r\n =?UTF-8?b?seS6rA==?= x", "東京 x"),
            ("=?utf-8?b?w6k?=", "é"),
            ("x=?iso-8859-1*fr?q?=E9_?=y", "xé y"),
            ("=?cp932?b?gqA=?= =?cp949?b?sKE=?=", "あ가"),
            ("=?iso-2022-jp?B?GyRCJCIbKEI=?= =?iso-2022-jp?B?GyRCJCQbKEI=?=", "あい"),
            ("1+1=? =?=?", "1+1=? =?=?"),
        ] {
            assert_eq!(words(coded, |text| text), meant);
        }
    }

    #[test]
    fn a_date_is_read_in_any_usual_form_and_never_made_up() {
        for typed in [
            "Tue, 1 Jul 2003 10:52:00 +0200",
            "Tuesday, 01 July 2003 10:52 +02:00 (CEST)",
            "1 Jul 03 04:52 EDT",
            "Tue,\r\n 1\r\n Jul 2003 05(early): 22 :00 -0330",
            "Tue Jul  1 08:52:00 2003",
            "1-Jul-2003 8:52:00 GMT",
            "1 Jul 2003 8:52:00 PM GMT+1200",
            "1 Jul 2003 16:52:00 GMT+8",
            "1 Jul 2003 05:52:00 -03",
            "1 Jul 2003 14:22:00 UTC+5:30",
            "2003-07-01T10:52:00+02:00",
        ] {
            assert_eq!(date(typed), "2003-07-01T08:52:00Z".parse().ok(), "{typed}");
        }
        for typed in ["", "soon", "31 Feb 2003 10:52 GMT", "01/02/2003 10:52", "1 Jul 2003 59:00"] {
            assert_eq!(date(typed), None, "{typed}");
        }
    }

    #[test]
    fn base64_survives_a_cut_and_stray_padding() {
        assert_eq!(base64(b"aGk=\r\naGk=\r\naG\r\n!k"), b"hihihi");
        assert_eq!(base64(b"aGVsb"), b"hel");
    }
}
