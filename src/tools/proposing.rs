//! From a call of a write tool to a proposal, or to the receipt that its token stands for.

use serde_json::Value;

use super::{Arguments, Kind, RECEIPT_WAIT, Reply, Tool, Tools, changes, compact, within_patience};
use crate::access::{Allowed, Scope};
use crate::confirm::{Call, PartCall, REMEMBERED, Token};
use crate::crypto;
use crate::model::{Action, Change, Errand, Ran, Reach, Refusal, Shelf, Status};
use crate::shelves::tasks::is_same_title;

impl Tools {
    /// Redeems the token that came with the call, or else proposes what the call asks for.
    pub(super) async fn write(
        &self,
        scope: &Scope,
        tool: &Tool,
        mut arguments: Arguments,
        has_prompt: bool,
    ) -> Result<Reply, Refusal> {
        let token = arguments.remove(changes::TOKEN);
        let own = call_of(tool, &mut arguments);
        if let Some(token) = token {
            let token = Token::presented(token.as_str().unwrap_or_default());
            let wait = within_patience(scope, RECEIPT_WAIT);
            let json = compact(&self.writes.redeem(scope, token, own.digest, wait).await?);
            return Ok(Reply { json, question: None });
        }
        let (action, parts) = match tool.kind {
            Kind::Batch => self.plan_batch(scope, arguments, own.again).await?,
            Kind::Undo => (self.plan_undo(scope, arguments).await?, Vec::new()),
            _ => (self.plan(scope, tool, arguments, own).await?, vec![own]),
        };
        let call = Call { digest: own.digest, parts };
        let wait = within_patience(scope, RECEIPT_WAIT);
        let answer = self.writes.propose(scope, action, call, has_prompt, wait).await?;
        let question = self.writes.question(scope, &answer).filter(|_| has_prompt);
        Ok(Reply { json: compact(&answer), question })
    }

    /// What one call comes to, by itself or as a step of a batch.
    pub(super) async fn plan(
        &self,
        scope: &Scope,
        tool: &Tool,
        arguments: Arguments,
        call: PartCall,
    ) -> Result<Allowed<Action>, Refusal> {
        match tool.kind {
            Kind::Propose(wanted) => {
                let (target, wish) = wanted(arguments)?;
                let plan = self.home.plan(scope, &target, &wish).await;
                plan.map_err(|miss| self.or_template(scope, target.name.as_deref(), miss))
            }
            Kind::Errand(wanted) => {
                let earlier = match call.again {
                    true => None,
                    false => self.writes.book.already_ran(scope, call.digest).await?,
                };
                let may_differ = earlier.as_ref().is_some_and(|ran| self.may_mean_another(ran));
                let title = earlier.as_ref().and_then(task_title).map(str::to_owned);
                let fresh = || wanted(self.desk(scope), arguments);
                match earlier.and_then(|ran| scope.allow_ran(ran)) {
                    // If it comes to the same after all, the book knows it for a repeat.
                    Some(ran) if may_differ => Ok(match fresh().await {
                        Ok(errand) if is_titled(&errand, title) => Allowed::errand(errand),
                        _ => ran,
                    }),
                    Some(ran) => Ok(ran),
                    None => fresh().await.map(Allowed::errand),
                }
            }
            Kind::Edit(wanted) => wanted(self, scope, arguments).await,
            _ => Err(Refusal::invalid(format!("{} proposes nothing.", tool.name))),
        }
    }

    /// The same words can now mean a corrected contact, or the milk that is on the list again.
    fn may_mean_another(&self, ran: &Ran) -> bool {
        ran.receipt.status == Status::Done
            && (task_title(ran).is_some() || self.memories.changed_within(REMEMBERED))
    }
}

fn task_title(ran: &Ran) -> Option<&str> {
    let result = ran.receipt.results.first();
    let result = result.filter(|_| matches!(ran.reach, Reach::Shelf(Shelf::Tasks, _)))?;
    result.observed.as_ref()?.values.get("title")?.as_str()
}

/// Where ticked-off tasks are dropped, a second "milk" would otherwise find the oat milk.
fn is_titled(errand: &Errand, title: Option<String>) -> bool {
    match (&errand.change, title) {
        (Change::Task(change), Some(title)) => is_same_title(&change.task.title, &title),
        _ => true,
    }
}

/// Takes `again` out of the arguments, so that it is no part of what the call is known by.
pub(super) fn call_of(tool: &Tool, arguments: &mut Arguments) -> PartCall {
    let again = arguments.remove(changes::AGAIN) == Some(Value::Bool(true));
    arguments.sort_keys();
    arguments.values_mut().for_each(Value::sort_all_objects);
    PartCall { digest: crypto::sha256(compact(&(tool.name, &arguments))), again }
}
