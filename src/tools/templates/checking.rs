//! What can be told of a template before it is run, whoever wrote it.

use serde_json::{Value, json};

use crate::access::{Need, Scope};
use crate::home::Target;
use crate::model::template::{Template, has_parameters};
use crate::model::{Code, Refusal, text};
use crate::tools::memory::is_amount_word;
use crate::tools::proposing::call_of;
use crate::tools::steps::{self, Step};
use crate::tools::{Arguments, Kind, TOOLS, Tool, Tools, arguments, changes, compact};

const MAX_NAME: usize = 80;
const MAX_DESCRIPTION: usize = 200;
const MAX_PARAMETERS: usize = 10;
const MAX_BYTES: usize = 16 * 1024;

/// Those of the settings file. An error names the template.
pub fn check_templates(templates: &[Template]) -> Result<Vec<Template>, String> {
    let mut checked: Vec<Template> = Vec::new();
    for template in templates {
        let place = format!("template {}", text::quoted(&template.name));
        if checked.iter().any(|it| it.is(template.realm, &template.name)) {
            return Err(format!("{place} is listed twice"));
        }
        checked.push(check_template(template.clone()).map_err(|why| format!("{place}: {why}"))?);
    }
    Ok(checked)
}

/// Gives it in the form in which it is kept: tools and arguments under their own names.
pub fn check_template(template: Template) -> Result<Template, Refusal> {
    let line = |raw: &str| text::one_line(raw).split_whitespace().collect::<Vec<_>>().join(" ");
    let steps = steps::read(json!(template.actions), TOOLS)?.into_iter().zip(1..);
    let actions = steps.map(|(step, number)| check_step(step).map_err(|it| it.in_step(number)));
    let template = Template {
        name: line(&template.name),
        realm: template.realm,
        description: line(&template.description),
        actions: actions.collect::<Result<_, _>>()?,
    };
    let fault = if template.plain_name().is_empty() || template.name.chars().count() > MAX_NAME {
        format!("name must have 1 to {MAX_NAME} characters, with a word that is not a parameter.")
    } else if template.description.chars().count() > MAX_DESCRIPTION {
        format!("description is longer than {MAX_DESCRIPTION} characters.")
    } else if compact(&template).len() > MAX_BYTES {
        format!("A template is at most {MAX_BYTES} bytes long.")
    } else if template.parameters().len() > MAX_PARAMETERS {
        format!("A template has at most {MAX_PARAMETERS} parameters.")
    } else {
        return Ok(template);
    };
    Err(Refusal::invalid(fault))
}

pub(super) fn written(Step { tool, mut arguments }: Step) -> Arguments {
    arguments.insert("tool".into(), tool.name.into());
    arguments
}

/// A word in place of an amount, such as "cosy", is looked up in memory at each run.
fn check_step(Step { tool, arguments }: Step) -> Result<Arguments, Refusal> {
    check_arguments(tool, arguments.clone(), |_, value| has_parameters(value)).or_else(|_| {
        check_arguments(tool, arguments, |key, value| {
            has_parameters(value) || is_amount_word(key, value)
        })
    })
}

/// What `is_open` has no value before a run.
fn check_arguments(
    tool: &'static Tool,
    typed: Arguments,
    is_open: fn(&str, &Value) -> bool,
) -> Result<Arguments, Refusal> {
    let (open, fixed): (Arguments, Arguments) =
        typed.into_iter().partition(|(key, value)| is_open(key, value));
    let (is_whole, mut all) = (open.is_empty(), arguments::tidy(&tool.schema, fixed)?);
    for (typed, value) in open {
        let (key, _) = arguments::property(&tool.schema, &typed)?;
        if value.as_array().is_some_and(|items| !items.iter().all(Value::is_string)) {
            return Err(Refusal::invalid(format!("{key} must be text.")));
        }
        if all.insert(key.clone(), value).is_some() {
            return Err(Refusal::invalid(format!("{key} was given twice.")));
        }
    }
    if all.contains_key(changes::AGAIN) {
        return Err(Refusal::invalid("again belongs to one run, not to a template."));
    }
    let required = tool.schema.get("required").and_then(Value::as_array).into_iter().flatten();
    match (&tool.kind, required.filter_map(Value::as_str).find(|key| !all.contains_key(*key))) {
        (Kind::Propose(wanted), _) if is_whole => drop(wanted(all.clone())?),
        // A level says enough without its state.
        (_, None | Some("state")) => {}
        (_, Some(key)) => return Err(Refusal::invalid(format!("{key} is missing."))),
    }
    Ok(written(Step { tool, arguments: all }))
}

impl Tools {
    /// Why its steps on devices would be refused in this scope, leaving aside what may pass by
    /// itself, such as a device that is unavailable.
    pub async fn doubts(&self, scope: &Scope, template: &Template) -> Vec<Refusal> {
        let mut doubts = self.refusals(scope, template, true).await;
        doubts.retain(|it| !it.retryable && it.code != Code::Forbidden);
        doubts
    }

    /// Of its steps on devices. With `plans`, each that has no parameter is planned. Of any other,
    /// what is fixed of its target must fit a device.
    pub(super) async fn refusals(
        &self,
        scope: &Scope,
        template: &Template,
        plans: bool,
    ) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        let steps = steps::read(json!(template.actions), TOOLS).unwrap_or_default();
        for (Step { tool, mut arguments }, number) in steps.into_iter().zip(1..) {
            // An owner's scope has no memory to look a word up in.
            let is_open = |key: &str, value: &Value| {
                has_parameters(value) || is_amount_word(key, value) && !scope.has(Need::WriteHome)
            };
            let given = arguments.len();
            arguments.retain(|key, value| !is_open(key, value));
            let is_whole = arguments.len() == given;
            if !matches!(tool.kind, Kind::Propose(_)) {
                continue;
            }
            let tried = async {
                let mut arguments = self.tidy(scope, tool, arguments)?;
                if !(is_whole && plans) {
                    return self.look_up(scope, tool, arguments).await;
                }
                let call = call_of(tool, &mut arguments);
                self.plan(scope, tool, arguments, call).await.map(drop)
            };
            refusals.extend(tried.await.err().map(|it| it.in_step(number)));
        }
        refusals
    }

    async fn look_up(&self, scope: &Scope, tool: &Tool, fixed: Arguments) -> Result<(), Refusal> {
        let mut target: Target = arguments::parse(fixed)?;
        if tool.name == changes::THERMOSTAT.name && target.is_empty() {
            target = Target::thermostats();
        }
        let here = self.home.here(scope, [target.name.as_deref(), target.area.as_deref()]).await;
        let view = self.home.mirror.view(scope).heard_in(here);
        match view.find(&target) {
            Ok(found) if found.is_empty() => Err(view.miss("No device fits this.".into())),
            // A parameter, or the room that it is asked in, may settle that.
            Err(refusal) if refusal.code == Code::Ambiguous => Ok(()),
            found => found.map(drop),
        }
    }
}
