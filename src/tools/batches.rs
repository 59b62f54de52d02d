//! The tools that propose several writes as one, and the inverse of an earlier one.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::proposing::call_of;
use super::{Arguments, Kind, TOOLS, Tool, Tools, schema, steps, templates};
use crate::access::{Allowed, Need, Scope};
use crate::confirm::PartCall;
use crate::model::{Action, Origin, Refusal};

pub(super) static RUN: Tool = Tool {
    name: "run_actions",
    summary: "Propose several writes, or a template, under one approval.",
    needs: Need::AnyWrite,
    schema: LazyLock::new(|| {
        schema::written(json!({
            "actions": {
                "type": "array",
                "description": "In order, each {\"tool\":…,\"arguments\":{…}}",
                "items": { "type": "object" },
            },
            "template": { "type": "string" },
            "parameters": { "type": "object" },
            "again": { "type": "boolean" },
            "confirmation_token": { "type": "string" },
        }))
    }),
    example: r#"{"actions": [{"tool": "toggle_device", "arguments": {"name": "Kitchen Lights", "state": "off"}}, {"tool": "adjust_thermostat", "arguments": {"name": "Thermostat", "temperature": 17}}]}"#,
    kind: Kind::Batch,
};

pub(super) static UNDO: Tool = Tool {
    name: "undo_action",
    summary: "Propose to undo your last write, or the one named.",
    needs: Need::AnyWrite,
    schema: LazyLock::new(|| {
        schema::written(json!({
            "confirmation_id": { "type": "string" },
            "confirmation_token": { "type": "string" },
        }))
    }),
    example: "{}",
    kind: Kind::Undo,
};

impl Tools {
    /// Every step is planned as if it had been called by itself. `again` holds for them all.
    pub(super) async fn plan_batch(
        &self,
        scope: &Scope,
        mut arguments: Arguments,
        again: bool,
    ) -> Result<(Allowed<Action>, Vec<PartCall>), Refusal> {
        let [actions, template, parameters] =
            ["actions", "template", "parameters"].map(|key| arguments.remove(key));
        let (steps, template) = match (actions, template, parameters) {
            (Some(actions), None, None) => (steps::read(actions, &tools_of(scope))?, None),
            (None, Some(Value::String(name)), parameters) => {
                let (steps, template) = self.fill_template(scope, &name, parameters)?;
                (steps, Some(template))
            }
            _ => {
                return Err(Refusal::invalid(
                    "Give either actions, or template and its parameters.",
                ));
            }
        };
        let plans = steps.into_iter().map(|steps::Step { tool, arguments }| async move {
            let mut arguments = self.tidy(scope, tool, arguments)?;
            let mut call = call_of(tool, &mut arguments);
            call.again |= again;
            Ok((self.plan(scope, tool, arguments, call).await?, call))
        });
        let planned = futures::future::join_all(plans).await.into_iter().zip(1..);
        let planned = planned.map(|(plan, number): (Result<_, Refusal>, _)| {
            plan.map_err(|refusal| match &template {
                Some(template) => templates::discreet(template, number, refusal).in_step(number),
                None => refusal.in_step(number),
            })
        });
        let (parts, calls) = planned.collect::<Result<_, _>>()?;
        let origin = template.map_or(Origin::Batch, |it| Origin::Template {
            name: it.name_with("…"),
            realm: it.realm,
        });
        Ok((self.writes.join(scope, parts, origin)?, calls))
    }

    pub(super) async fn plan_undo(
        &self,
        scope: &Scope,
        arguments: Arguments,
    ) -> Result<Allowed<Action>, Refusal> {
        let id = arguments.get("confirmation_id").and_then(Value::as_str).map(str::to_lowercase);
        self.writes
            .inverse(&self.desk(scope), id.as_deref().filter(|id| !["last", "latest"].contains(id)))
            .await
    }
}

pub(super) fn tools_of(scope: &Scope) -> Vec<&'static Tool> {
    TOOLS.iter().copied().filter(|tool| scope.has(tool.needs)).collect()
}
