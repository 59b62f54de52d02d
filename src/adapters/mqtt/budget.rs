//! Closes the gaps in MiniJinja's fuel. It charges nothing for a list that repeats itself or holds
//! another many times, and then prints or compares one whole. So each list or map is paid for here,
//! at its full size, as soon as it is made.

use std::collections::BTreeMap;

use minijinja::machinery::{self, Instruction, Instructions, Token};
use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value};

/// One for each step, and one for each 64 bytes made.
const FUEL: u64 = 5000;
const BYTES_PER_FUEL: usize = 64;
const BYTES_PER_ITEM: usize = 16;
/// No template can spell this filter's name.
const PAY: &str = "<pay>";
/// Python's methods that take no width. `format` is not one.
const METHODS: &str = "capitalize count endswith find get isalnum isalpha isascii isdigit islower \
    isnumeric isspace isupper items join keys lower lstrip replace rfind rstrip split splitlines \
    startswith strip title upper values";

pub fn engine() -> Environment<'static> {
    let mut engine = Environment::new();
    engine.set_fuel(Some(FUEL));
    engine.set_recursion_limit(20);
    // A namespace can be made to hold itself, and then has no end.
    engine.remove_global("namespace");
    // These two indent each level.
    engine.remove_global("debug");
    engine.remove_filter("pprint");
    engine.set_unknown_method_callback(|state, value, method, arguments| {
        if !METHODS.split_whitespace().any(|allowed| allowed == method) {
            return Err(ErrorKind::UnknownMethod.into());
        }
        minijinja_contrib::pycompat::unknown_method_callback(state, value, method, arguments)
    });
    engine.add_global("_one", 1);
    engine.add_filter("format", format);
    engine.add_filter(PAY, |state: &State, value: Value| {
        value.as_object().map_or(Ok(()), |_| pay(state, &value, 1)).map(|()| value)
    });
    engine
}

/// The compiler works out constants, such as `([1] * 90000000) ~ ''`, with no fuel at all. A
/// variable in each product leaves it to the run.
pub fn without_constant_products(source: &str) -> String {
    let (mut text, mut rest) = (String::new(), 0);
    for (token, span) in
        machinery::tokenize(source, false, Default::default()).map_while(Result::ok)
    {
        if matches!(token, Token::Mul) {
            let end = span.end_offset as usize;
            text.extend([source.get(rest..end).unwrap_or_default(), " _one *"]);
            rest = end;
        }
    }
    text + source.get(rest..).unwrap_or_default()
}

/// `source` has been through [`without_constant_products`].
pub fn render(engine: &Environment, source: &str, context: Value) -> Result<String, Error> {
    let template = engine.template_from_str(source)?;
    let steps = with_payments(&machinery::get_compiled_template(&template).instructions);
    let (mut text, blocks) = (String::new(), BTreeMap::new());
    let mut output = machinery::make_string_output(&mut text);
    machinery::eval(engine, &steps, context, &blocks, &mut output, AutoEscape::None)?;
    drop(output);
    Ok(text)
}

fn with_payments<'a>(plain: &Instructions<'a>) -> Instructions<'a> {
    use Instruction::*;
    let (mut steps, mut places) = (Instructions::new(plain.name(), plain.source()), Vec::new());
    let mut end = 0;
    for step in (0..).map_while(|place| plain.get(place)) {
        places.push(end);
        end = steps.add(step.clone()) + 1;
        let may_make_a_list = match step {
            LoadConst(value) => value.as_object().is_some() && !value.is_kwargs(),
            Add | Mul | BuildList(_) | BuildTuple(_) | BuildMap(_) => true,
            _ => {
                matches!(step, ApplyFilter(..) | CallFunction(..) | CallMethod(..) | CallObject(_))
            }
        };
        if may_make_a_list {
            end = steps.add(ApplyFilter(PAY, Some(1), !0)) + 1;
        }
    }
    for place in 0..end {
        if let Some(
            Jump(to) | JumpIfFalse(to) | JumpIfFalseOrPop(to) | JumpIfTrueOrPop(to) | Iterate(to),
        ) = steps.get_mut(place)
        {
            *to = places.get(*to as usize).copied().unwrap_or(end);
        }
    }
    steps
}

/// Charges for printing a value so many times. It stops where the fuel ends.
fn pay(state: &State, value: &Value, times: usize) -> Result<(), Error> {
    let (mut unvisited, mut owed) = (vec![value.clone()], 0);
    while let Some(value) = unvisited.pop() {
        let mut charge = |bytes: usize| {
            owed += bytes * times;
            let fuel = owed / BYTES_PER_FUEL;
            owed %= BYTES_PER_FUEL;
            state.consume_fuel(fuel as u64)
        };
        charge(value.as_str().map_or(0, str::len))?;
        if !matches!(value.kind(), ValueKind::Seq | ValueKind::Map | ValueKind::Iterable) {
            continue;
        }
        for item in value.try_iter()? {
            charge(BYTES_PER_ITEM)?;
            if value.kind() == ValueKind::Map {
                unvisited.push(value.get_item(&item)?);
            }
            unvisited.push(item);
        }
    }
    Ok(())
}

/// The engine's own charges for widths, but not for an argument that is named many times.
fn format(state: &mut State, arguments: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let arguments = arguments.into_values();
    let places = arguments.first().and_then(Value::as_str).map_or(0, |it| it.matches('%').count());
    arguments.iter().skip(1).try_for_each(|argument| pay(state, argument, places))?;
    Value::from_function(minijinja::filters::format).call(state, &arguments)
}
