//! The tools that list and save templates, and finding the one that an agent means.

mod checking;
mod filling;
#[cfg(test)]
mod fuzz;

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::batches::tools_of;
use super::steps::{self, Step};
use super::{Arguments, Kind, Tool, Tools, arguments, compact, schema};
use crate::access::{Allowed, Need, Scope};
use crate::home;
use crate::model::template::Template;
use crate::model::{Action, Candidate, Code, Realm, Refusal, text, wire_name};
pub use checking::{check_template, check_templates};

pub(super) static LIST: Tool = Tool {
    name: "list_templates",
    summary: "Saved routines, for run_actions.",
    needs: Need::AnyWrite,
    schema: LazyLock::new(|| schema::written(json!({}))),
    example: "{}",
    kind: Kind::Recall(|tools, scope, _| Box::pin(async { Ok(tools.list_templates(scope)) })),
};

pub(super) static SAVE: Tool = Tool {
    name: "save_template",
    summary: "Propose to save actions, as in run_actions, by name. {x} in a value is a parameter.",
    needs: Need::AnyWrite,
    schema: LazyLock::new(|| {
        schema::written(json!({
            "name": { "type": "string" },
            "description": { "type": "string" },
            "actions": { "type": "array", "items": { "type": "object" } },
            "confirmation_token": { "type": "string" },
        }))
    }),
    example: r#"{"name": "reading", "actions": [{"tool": "toggle_device", "arguments": {"name": "Floor Lamp", "state": "on", "brightness": "{level=70}"}}]}"#,
    kind: Kind::Edit(|tools, scope, arguments| Box::pin(tools.plan_template(scope, arguments))),
};

impl Tools {
    /// Those of its realms, whose every tool it has.
    pub fn templates_of(&self, scope: &Scope) -> Vec<Template> {
        let own: Vec<_> = self.for_scope(scope).map(|tool| Value::from(tool.name)).collect();
        let mut all = self.templates.of(scope);
        all.retain(|it| {
            it.actions.iter().all(|step| step.get("tool").is_some_and(|it| own.contains(it)))
        });
        all
    }

    fn list_templates(&self, scope: &Scope) -> String {
        let all = self.templates_of(scope);
        let listed = all.iter().map(|template| {
            let mut entry = Arguments::from_iter([("name".into(), label(template, &all).into())]);
            let parameters = template.parameters();
            let names: Vec<_> = parameters.iter().map(|(name, _)| *name).collect();
            let defaults: Arguments = parameters
                .iter()
                .filter_map(|&(name, default)| Some((name.into(), default?.into())))
                .collect();
            entry.extend(
                (!template.description.is_empty())
                    .then(|| ("description".into(), template.description.as_str().into())),
            );
            entry.extend((!names.is_empty()).then(|| ("parameters".into(), names.into())));
            entry.extend((!defaults.is_empty()).then(|| ("defaults".into(), defaults.into())));
            entry
        });
        compact(&json!({ "templates": listed.collect::<Vec<_>>(), "complete": true }))
    }

    pub(super) fn fill_template(
        &self,
        scope: &Scope,
        typed: &str,
        parameters: Option<Value>,
    ) -> Result<(Vec<Step>, Template), Refusal> {
        let all = self.templates_of(scope);
        let (template, in_name) = find(&all, typed)?;
        let not_an_object =
            || Refusal::invalid(r#"parameters is an object, such as {"person": "Anna"}."#);
        let given = parameters.map(|it| steps::object(it).ok_or_else(not_an_object)).transpose()?;
        let steps = steps::read(json!(template.actions), &tools_of(scope))?;
        let steps = filling::fill(template, steps, given.unwrap_or_default(), in_name)?;
        Ok((steps, template.clone()))
    }

    /// People do not tell a template from a scene, so a model may look for one among the devices.
    pub(super) fn or_template(&self, scope: &Scope, name: Option<&str>, miss: Refusal) -> Refusal {
        let Some(name) = name.filter(|_| miss.code == Code::NotFound) else { return miss };
        let all = self.templates_of(scope);
        let Ok((template, _)) = find(&all, name) else { return miss };
        let message = format!(
            "{} There is a template called {}, which run_actions takes.",
            miss.message,
            text::quoted(&label(template, &all))
        );
        Refusal { message, ..miss }
    }

    async fn plan_template(
        &self,
        scope: &Scope,
        mut arguments: Arguments,
    ) -> Result<Allowed<Action>, Refusal> {
        let actions =
            arguments.remove("actions").ok_or_else(|| Refusal::invalid("actions is missing."))?;
        let steps = steps::read(actions, &self.for_scope(scope).collect::<Vec<_>>())?;
        let text = |key| arguments.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
        let realm = self.realm_for(scope, &steps);
        let actions = steps.into_iter().map(checking::written).collect();
        let template = check_template(Template {
            name: text("name"),
            realm,
            description: text("description"),
            actions,
        })?;
        if let Some(refusal) = self.doubts(scope, &template).await.into_iter().next() {
            return Err(refusal);
        }
        let old = self.templates.of(scope).into_iter().find(|it| it.is(realm, &template.name));
        if let Some(old) = &old
            && !self.may_replace(scope, old).await?
        {
            let message = "This agent cannot save a template under this name. Choose another, or \
                           ask the owner to write it in the panel.";
            return Err(Refusal::new(Code::Conflict, message));
        }
        self.templates.propose(scope, old, template)
    }

    /// Only one whose tools and devices it has: any other is someone else's routine.
    async fn may_replace(&self, scope: &Scope, old: &Template) -> Result<bool, Refusal> {
        if !self.templates_of(scope).contains(old) {
            return Ok(false);
        }
        let mut refusals = self.refusals(scope, old, false).await;
        if refusals.iter().any(|it| !it.retryable) {
            return Ok(false);
        }
        // While a source has yet to answer, that is not known.
        refusals.pop().map_or(Ok(true), Err)
    }

    /// An agent of both realms saves to the family only what cannot draw on work.
    fn realm_for(&self, scope: &Scope, steps: &[Step]) -> Realm {
        let is_family = |step: &Step| match step.tool.needs {
            Need::Shelf(shelf, _) => {
                let account = step.arguments.get("account").and_then(Value::as_str);
                !self.shelves.has_realm(scope, account, shelf, Realm::Work)
            }
            need => need == Need::WriteHome,
        };
        match scope.writes_in(Realm::Family)
            && (!scope.writes_in(Realm::Work) || steps.iter().all(is_family))
        {
            true => Realm::Family,
            false => Realm::Work,
        }
    }
}

/// The refusal of a step, counted from 1. What the template itself names may be outside the agent's
/// scope, so a miss neither repeats it nor offers what is like it.
pub(super) fn discreet(template: &Template, number: usize, refusal: Refusal) -> Refusal {
    if refusal.code != Code::NotFound || !template.names_something_in(number) {
        return refusal;
    }
    let message = "It names something that this agent cannot find. Check any parameters; the \
                   owner can see the step in the panel.";
    Refusal::new(Code::NotFound, message)
}

/// Models also put a template's parameters beside its name.
pub(super) fn gather_parameters(schema: &Arguments, all: &mut Arguments) {
    let meant = |typed: &str| arguments::property(schema, typed).ok().map(|(key, _)| key.as_str());
    let has = |key| all.keys().any(|typed| meant(typed) == Some(key));
    if has("template") && !has("parameters") {
        let (mut own, rest): (Arguments, Arguments) =
            std::mem::take(all).into_iter().partition(|(typed, _)| meant(typed).is_some());
        own.insert("parameters".into(), rest.into());
        *all = own;
    }
}

/// Its name, and its realm too if that is all that tells it from another.
fn label(template: &Template, all: &[Template]) -> String {
    match all.iter().any(|it| it.realm != template.realm && it.is(it.realm, &template.name)) {
        true => format!("{}: {}", wire_name(&template.realm), template.name),
        false => template.name.clone(),
    }
}

/// A template, and the values that were typed into its name.
type Meant<'a> = (&'a Template, Vec<(&'a str, String)>);

/// The closest way of matching counts.
fn find<'a>(all: &'a [Template], typed: &str) -> Result<Meant<'a>, Refusal> {
    let folded = text::fold(typed);
    let has_values = |it: &Template| !it.plain_name().is_empty() && it.values_in(typed).is_some();
    let unspaced = |name: &str| text::bare(name).replace(' ', "");
    let ways: [&dyn Fn(&Template) -> bool; 6] = [
        &|it| [text::fold(&it.name), text::fold(&label(it, all))].contains(&folded),
        &|it| it.plain_name() == folded,
        &has_values,
        &|it| unspaced(&it.plain_name()) == unspaced(typed),
        &|it| home::is_said_by(&it.plain_name(), typed),
        &|it| format!(" {} ", it.plain_name()).contains(&format!(" {folded} ")),
    ];
    let refuse = |code, message: String, offered: Vec<&Template>| {
        let candidate = |it: &Template| Candidate {
            id: label(it, all).into(),
            name: it.name.clone(),
            area: None,
        };
        Err(Refusal {
            candidates: Some(offered.into_iter().take(10).map(candidate).collect()),
            ..Refusal::new(code, message)
        })
    };
    for (way, fits) in ways.into_iter().enumerate() {
        match all.iter().filter(|it| fits(it)).collect::<Vec<_>>() {
            found if found.len() > 1 => {
                return refuse(
                    Code::Ambiguous,
                    "Several templates fit. Ask the user which is meant, then give its id.".into(),
                    found,
                );
            }
            found => {
                if let Some(only) = found.first() {
                    return Ok((
                        only,
                        only.values_in(typed).filter(|_| way == 2).unwrap_or_default(),
                    ));
                }
            }
        }
    }
    let mut nearest: Vec<_> = all.iter().collect();
    let likeness = |it: &Template| strsim::jaro_winkler(&folded, &it.plain_name());
    nearest.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
    refuse(
        Code::NotFound,
        format!(
            "This agent has no template called {}. A scene or script is none.",
            text::quoted(typed)
        ),
        nearest,
    )
}
