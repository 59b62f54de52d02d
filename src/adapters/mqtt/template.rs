//! The Jinja templates in discovery messages, with Home Assistant's commonest filters. They come
//! from whoever can publish, so each run has a fixed budget of time and memory.

use std::borrow::Cow;
use std::sync::LazyLock;

use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value};

use super::budget;
use super::entity::Message;

pub const MAX_TEMPLATE: usize = 4096;
/// The compiler recurses once for each link of a chain such as `a + b + c`, with no limit of its own.
const MAX_OPERATORS: usize = 200;
/// Only Home Assistant itself knows these.
const OF_THE_HUB: [&str; 8] =
    ["states", "state_attr", "is_state", "is_state_attr", "this", "entity_id", "now", "utcnow"];

pub type Variables<'a> = &'a [(&'static str, Value)];

#[derive(Clone)]
pub struct Template {
    source: Box<str>,
    /// Present if all it does is to look up one key, as most do.
    key: Option<Box<str>>,
}

impl Template {
    pub fn new(source: &str) -> Result<Self, String> {
        if source.len() > MAX_TEMPLATE {
            return Err(format!("is longer than {MAX_TEMPLATE} bytes"));
        }
        if operators(source) > MAX_OPERATORS {
            return Err(format!("has more than {MAX_OPERATORS} operators"));
        }
        let source = &*budget::without_constant_products(source);
        let compiled = ENGINE.template_from_str(source).map_err(|_| "is not valid Jinja")?;
        let used = compiled.undeclared_variables(false);
        match OF_THE_HUB.iter().find(|name| used.contains(**name)) {
            Some(name) => Err(format!("uses \"{name}\", which only Home Assistant has")),
            None => Ok(Self { source: source.into(), key: only_key(source).map(Into::into) }),
        }
    }

    /// What a message says through a template, or as it is. `None` if it lacks what the template
    /// looks for, which is usual on a topic that several entities share.
    pub fn read<'a>(
        template: Option<&Self>,
        message: &'a Message,
        variables: Variables,
    ) -> Result<Option<Cow<'a, str>>, String> {
        let Some(template) = template else { return Ok(Some(message.text.into())) };
        match template.key.as_ref().and_then(|key| message.json()?.get(&**key)) {
            Some(serde_json::Value::String(text)) => return Ok(Some(text.trim().into())),
            Some(serde_json::Value::Number(number)) if number.is_i64() || is_plain(number) => {
                return Ok(Some(number.to_string().into()));
            }
            _ => {}
        }
        let json = message.json().map_or(Value::UNDEFINED, |json| Serde(json).into());
        let own = [("value", message.text.into()), ("value_json", json)];
        match template.run(&[&own, variables].concat()) {
            Ok(text) => Ok(Some(text.into())),
            Err(error) if error.kind() == ErrorKind::UndefinedError => Ok(None),
            Err(error) => Err(failure(&error)),
        }
    }

    pub fn render(&self, variables: Variables) -> Result<String, String> {
        self.run(variables).map_err(|error| failure(&error))
    }

    pub fn weight(&self) -> usize {
        64 + self.source.len()
    }

    fn run(&self, variables: Variables) -> Result<String, Error> {
        let context = std::collections::BTreeMap::from_iter(variables.iter().cloned());
        Ok(budget::render(&ENGINE, &self.source, context.into())?.trim().to_owned())
    }
}

/// Never too few: those in quotes and in plain text count too.
fn operators(source: &str) -> usize {
    let is_operator =
        |word: &&str| matches!(*word, "and" | "or" | "not" | "if" | "else" | "is" | "in");
    let words = source.split(|c: char| !c.is_ascii_alphabetic()).filter(is_operator);
    let signs = source.matches(['.', '[', '(', '|', '+', '-', '*', '/', '~', '%', '<', '>', '=']);
    signs.count() - source.matches("%}").count() + words.count()
}

/// Only the kind is told, since the detail can quote the payload.
fn failure(error: &Error) -> String {
    format!("a template failed ({})", error.kind())
}

/// Python writes others with an exponent.
fn is_plain(number: &serde_json::Number) -> bool {
    number.as_f64().is_some_and(|number| (1e-4..1e15).contains(&number.abs()))
}

fn only_key(source: &str) -> Option<&str> {
    let lookup = source.trim().strip_prefix("{{")?.strip_suffix("}}")?.trim();
    let key = match lookup.strip_prefix("value_json")?.split_at_checked(1)? {
        (".", key) => key,
        ("[", key) => {
            let quoted = |quote| key.strip_suffix(']')?.strip_prefix(quote)?.strip_suffix(quote);
            quoted('"').or_else(|| quoted('\''))?
        }
        _ => return None,
    };
    key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some(key)
}

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = budget::engine();
    engine.add_filter("float", float);
    engine.add_function("float", float);
    engine.add_filter("int", int);
    engine.add_function("int", int);
    engine.add_filter("iif", iif);
    engine.add_function("iif", iif);
    engine.add_filter("is_number", is_number);
    engine.add_function("is_number", is_number);
    engine.add_test("is_number", is_number);
    engine.add_filter("round", round);
    engine.add_filter("multiply", |value: Value, by: f64| Ok(number(&value)? * by));
    engine.add_filter("add", |value: Value, more: f64| Ok(number(&value)? + more));
    engine.add_filter("is_defined", |value: Value| match value.is_undefined() {
        true => Err(Error::from(ErrorKind::UndefinedError)),
        false => Ok(value),
    });
    // Neither takes an indent.
    for name in ["to_json", "tojson"] {
        engine.add_filter(name, |value: Value| serde_json::to_string(&value).map_err(invalid));
    }
    engine.add_filter("from_json", |text: &str| {
        let json: serde_json::Value = serde_json::from_str(text).map_err(invalid)?;
        Ok(Value::from(Serde(json)))
    });
    engine
});

fn invalid<T>(_: T) -> Error {
    ErrorKind::InvalidOperation.into()
}

fn number(value: &Value) -> Result<f64, Error> {
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::Bool => Ok(value.is_true().into()),
        ValueKind::String | ValueKind::Number => value.to_string().trim().parse().map_err(invalid),
        _ => Err(invalid(())),
    }
}

fn is_number(value: Value) -> bool {
    number(&value).is_ok_and(f64::is_finite)
}

/// A default may be given by place or by name.
fn or_default(
    result: Result<Value, Error>,
    default: Option<Value>,
    named: &Kwargs,
) -> Result<Value, Error> {
    let default = default.or(named.get("default")?);
    named.assert_all_used()?;
    result.or_else(|error| default.ok_or(error))
}

fn float(value: Value, default: Option<Value>, named: Kwargs) -> Result<Value, Error> {
    or_default(number(&value).map(Value::from), default, &named)
}

fn int(
    value: Value,
    default: Option<Value>,
    base: Option<u32>,
    named: Kwargs,
) -> Result<Value, Error> {
    let whole = match (value.as_str(), base.or(named.get("base")?).unwrap_or(10)) {
        (Some(digits), base @ (2 | 8 | 16)) => {
            i64::from_str_radix(digits.trim().trim_start_matches("0x"), base).map_err(invalid)
        }
        (_, 10) => value.as_i64().map_or_else(|| number(&value).map(|it| it as i64), Ok),
        _ => Err(invalid(())),
    };
    or_default(whole.map(Value::from), default, &named)
}

/// It reads text too, rounds a half to the even side, and gives a whole number for no places.
fn round(
    value: Value,
    places: Option<u8>,
    method: Option<&str>,
    named: Kwargs,
) -> Result<Value, Error> {
    let places = places.or(named.get("precision")?).unwrap_or(0);
    let scale = 10_f64.powi(places.into());
    let method = method.or(named.get("method")?);
    let rounded = number(&value).and_then(|exact| match method {
        Some("ceil") => Ok((exact * scale).ceil() / scale),
        Some("floor") => Ok((exact * scale).floor() / scale),
        Some("half") => Ok((exact * 2.0).round_ties_even() / 2.0),
        _ => format!("{exact:.*}", places.into()).parse().map_err(invalid),
    });
    let typed =
        |rounded| if places == 0 { Value::from(rounded as i64) } else { Value::from(rounded) };
    or_default(rounded.map(typed), None, &named)
}

fn iif(value: Value, yes: Option<Value>, no: Option<Value>, none: Option<Value>) -> Value {
    match none {
        Some(none) if value.is_none() => none,
        _ if value.is_true() => yes.unwrap_or(true.into()),
        _ => no.unwrap_or(false.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(source: &str) -> Result<String, String> {
        Template::new(source)?.render(&[("value", 1.into())])
    }

    /// A test's thread has the same stack as one of the runtime's.
    #[test]
    fn no_chain_overflows_the_stack() {
        let links =
            ["+1", ".a", "[0]", "()", "|abs", " and 1", " if 1", "~1", "==1", " is odd", "%2"];
        let postfix = links.map(|link| ("{{ value", link, " }}"));
        let prefix = ["-", "not ", "(", "[", "{1:"].map(|link| ("{{ ", link, "1 }}"));
        let blocks = [("{% if 0 %}", "{%elif 0%}", "{% endif %}"), ("", "{%with%}", "")];
        for (start, link, end) in postfix.into_iter().chain(prefix).chain(blocks) {
            let chain = |length| run(&format!("{start}{}{end}", link.repeat(length)));
            for length in [45, 70, 95, 145, 195] {
                let _ = chain(length);
            }
            assert!(chain(400).is_err(), "{link}");
        }
        assert_eq!(run(&format!("{{{{ 0{} }}}}", "+value".repeat(200))).unwrap(), "200");
        assert!(run("{% set n = namespace() %}{% set n.n = n %}{{ n }}").is_err());
    }

    #[test]
    fn nothing_is_made_that_the_fuel_cannot_pay_for() {
        let doubled = "{% set a = [a, a] %}".repeat(40);
        let greedy = [
            "{{ '{:300000000}'.format(value) }}",
            "{{ [[1]]|tojson(indent=200000000) }}",
            "{{ '%300000000s'|format(value) }}",
            "{{ '%300000000s' % value }}",
            "{{ ('%(a)s' * 1000)|format(a='x' * 90000) }}",
            "{{ 'a\nb'|indent(300000000) }}",
            "{{ [1]|batch(90000000, 1)|length }}",
            "{{ [1]|slice(90000000)|length }}",
            "{{ ([1] * 90000000) ~ '' }}",
            "{{ ([value] * 90000000) ~ '' }}",
            "{{ ([[[[1] * 99] * 99] * 99] * 99) ~ '' }}",
            "{{ ([range(9999)] * 9999)|lower }}",
            "{{ range(999)|map(attribute='a', default='x' * 90000)|to_json }}",
            "{{ ('x' * 9000).replace('x', 'y' * 9000) }}",
            "{{ ('x' * 9000).join('y' * 9000) }}",
            &format!("{{% set a = value %}}{doubled}{{{{ a in 'x' }}}}"),
        ];
        for source in greedy {
            assert!(run(source).is_err(), "{source}");
        }
    }

    #[test]
    fn paying_changes_no_result() {
        for (source, wanted) in [
            ("{% for n in [value, 2, 3] if n + 1 > 2 %}{{ n * 2 }}{% else %}-{% endfor %}", "46"),
            ("{{ [value] and {'a': value + 1}.get('a') or 0 }} {{ 0 < value + 1 < 2 }}", "2 False"),
            ("{{ 'a' if value|int == 2 else 'b,c'.split(',')[1].upper() }}", "C"),
            ("{{ '%02x%s'|format(value, 'z') }} {{ {'a': [value]}|tojson }}", "01z {\"a\":[1]}"),
            ("é * {{ 7 // 2 * 2 ** 2 * -1 }} {{ 'a*' * 2 }}", "é * -12 a*a*"),
            ("{{ 'x'|float(default=2) }} {{ missing|default('d') }}", "2 d"),
        ] {
            assert_eq!(run(source).as_deref(), Ok(wanted), "{source}");
        }
    }

    #[test]
    fn the_shortcut_for_one_key_gives_what_the_engine_gives() {
        let (short, long) = ("{{ value_json['k'] }}", "{{ (value_json.k) }}");
        let [short, long] = [short, long].map(|source| Template::new(source).unwrap());
        assert!(short.key.is_some() && long.key.is_none());
        for value in ["\" a \"", "-3", "21.0", "0.1", "1e-7", "1e20", "true", "null", "[1]"] {
            let payload = format!("{{\"k\": {value}}}");
            let message = Message::new("t", &payload, false);
            let read = |template| Template::read(Some(template), &message, &[]).unwrap();
            assert_eq!(read(&short), read(&long));
        }
    }
}
