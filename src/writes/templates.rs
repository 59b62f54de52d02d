//! The templates: those saved here, beside those in the settings file. Each belongs to one realm.

use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::access::{Allowed, OwnerScope, Scope};
use crate::audit::{Audit, Entry, Event};
use crate::confirm::Confirmed;
use crate::model::template::Template;
use crate::model::{
    Action, Code, Edit, Observed, Preview, Realm, Refusal, Status, StepResult, text, wire_name,
};
use crate::store::{Db, Store, StoreError, Survives};

/// Both the ledger's name and that of the stored choice.
const NAME: &str = "templates";
const MAX_PER_REALM: usize = 100;

#[derive(Clone)]
pub struct Templates {
    store: Store,
    audit: Arc<Audit>,
    in_file: Arc<[Template]>,
    saved: Arc<RwLock<Vec<Template>>>,
}

/// One template takes the place of another. Either may be absent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Swap {
    pub old: Option<Template>,
    pub new: Option<Template>,
}

impl Templates {
    pub async fn load(
        store: Store,
        audit: Arc<Audit>,
        in_file: Vec<Template>,
    ) -> Result<Self, StoreError> {
        let saved = Arc::new(RwLock::new(store.read(|tx| tx.choice(NAME)).await?));
        Ok(Self { store, audit, in_file: in_file.into(), saved })
    }

    /// Those of the realms to which this agent belongs.
    pub fn of(&self, scope: &Scope) -> Vec<Template> {
        self.of_realms(|realm| scope.belongs_to(realm))
    }

    pub fn shown_to(&self, _owner: &OwnerScope, realms: &[Realm]) -> Vec<Template> {
        self.of_realms(|realm| realms.contains(&realm))
    }

    /// By name. One in the settings file hides a saved one of its name.
    fn of_realms(&self, is_theirs: impl Fn(Realm) -> bool) -> Vec<Template> {
        let saved = self.saved.read();
        let all = self.in_file.iter().chain(saved.iter().filter(|it| !self.is_in_file(it)));
        let mut theirs: Vec<_> = all.filter(|it| is_theirs(it.realm)).cloned().collect();
        theirs.sort_by_cached_key(|it| text::fold(&it.name));
        theirs
    }

    pub fn is_in_file(&self, template: &Template) -> bool {
        self.in_file.iter().any(|it| it.is(template.realm, &template.name))
    }

    /// An agent's wish to save `new`, in place of the one of the same name.
    pub fn propose(
        &self,
        scope: &Scope,
        old: Option<Template>,
        new: Template,
    ) -> Result<Allowed<Action>, Refusal> {
        let (name, realm, steps) = (text::quoted(&new.name), new.realm, new.steps_in_words());
        let parameters = text::listed(new.parameters().into_iter().map(|(name, _)| name));
        let fields = [
            ("Realm", wire_name(&realm)),
            ("For", new.description.clone()),
            ("Parameters", parameters),
        ];
        let preview = Preview {
            headline: format!(
                "Save the template {name}. Nothing runs now, and each run will need a yes."
            ),
            fields: fields.into_iter().filter(|(_, value)| !value.is_empty()).collect(),
            warnings: old
                .iter()
                .map(|_| "It replaces the template of this name.".to_owned())
                .collect(),
            body: Some(steps.join("\n")),
        };
        let target = format!("template {}", text::fold(&new.name));
        let lost = old.iter().flat_map(Template::steps_in_words);
        let private = lost.map(|step| ("Old step", step)).collect();
        let swap = Swap { old, new: Some(new) };
        self.swapped(self.saved.read().clone(), &swap)?;
        let value = serde_json::json!(swap);
        let edit = Edit {
            ledger: NAME,
            realm,
            target,
            value,
            preview,
            private,
            called: "the_template",
            spoken: None,
            needs_person: false,
        };
        let forbidden = || Refusal::new(Code::Forbidden, "This agent may not save templates.");
        scope.allow_edit(edit).ok_or_else(forbidden)
    }

    /// An owner's own change, which needs no further yes.
    pub async fn change(&self, _owner: &OwnerScope, by: String, swap: Swap) -> Result<(), Refusal> {
        self.save(swap, Entry { approver: Some(by), ..Entry::default() }).await
    }

    async fn save(&self, swap: Swap, parties: Entry) -> Result<(), Refusal> {
        let this = self.clone();
        let job = move |db: &mut Db| {
            let all = this.swapped(db.read(|tx| tx.choice(NAME))?, &swap)?;
            let is_gone =
                |old: &&Template| swap.new.as_ref().is_none_or(|new| !old.is(new.realm, &new.name));
            let removed = swap.old.iter().filter(is_gone).map(|old| (Event::TemplateRemoved, old));
            let events = removed.chain(swap.new.iter().map(|new| (Event::TemplateSaved, new)));
            db.write(Survives::PowerCut, |tx| {
                for (event, template) in events {
                    let Entry { event, detail, .. } = event.entry(text::quoted(&template.name));
                    let realm = Some(wire_name(&template.realm));
                    this.audit.append(tx, Entry { event, detail, realm, ..parties.clone() })?;
                }
                tx.save_choice(NAME, &all)
            })?;
            *this.saved.write() = all;
            Ok(())
        };
        self.store.run(job).await
    }

    /// Nothing is overwritten that whoever decided has not seen.
    fn swapped(&self, mut all: Vec<Template>, swap: &Swap) -> Result<Vec<Template>, Refusal> {
        let conflict = |message: String| Err(Refusal::new(Code::Conflict, message));
        if let Some(fixed) = swap.old.iter().chain(&swap.new).find(|it| self.is_in_file(it)) {
            let name = text::quoted(&fixed.name);
            return conflict(format!(
                "The template {name} is in the settings file, and can only be changed there."
            ));
        }
        if swap.old.as_ref().is_some_and(|old| !all.contains(old)) {
            return conflict("That template was changed or removed meanwhile.".into());
        }
        all.retain(|it| Some(it) != swap.old.as_ref());
        let Some(new) = &swap.new else { return Ok(all) };
        if all.iter().any(|it| it.is(new.realm, &new.name)) {
            return conflict(format!("A template named {} exists.", text::quoted(&new.name)));
        }
        if all.iter().filter(|it| it.realm == new.realm).count() >= MAX_PER_REALM {
            let message = format!(
                "A realm holds {MAX_PER_REALM} templates. The owner can delete some in the panel."
            );
            return Err(Refusal::new(Code::OutOfRange, message));
        }
        all.push(new.clone());
        Ok(all)
    }
}

impl Ledger for Templates {
    fn name(&self) -> &'static str {
        NAME
    }

    fn review(&self, _: &Scope, edit: &Edit) -> Result<(), Refusal> {
        self.swapped(self.saved.read().clone(), &swap_of(edit)?).map(drop)
    }

    fn carry_out<'a>(
        &'a self,
        write: Confirmed<Edit>,
        agent: &'a str,
        approver: &'a str,
    ) -> BoxFuture<'a, StepResult> {
        Box::pin(async move {
            let (agent, approver) = (Some(agent.to_owned()), Some(approver.to_owned()));
            let parties = Entry { agent, approver, ..Entry::default() };
            let id = write.action().target.as_str().into();
            match async { self.save(swap_of(write.action())?, parties).await }.await {
                Ok(()) => {
                    let observed =
                        Some(Observed { state: "saved".into(), values: serde_json::json!({}) });
                    StepResult { id, status: Status::Done, sent: true, observed, note: None }
                }
                Err(refusal) => StepResult::unsent(id, refusal.message),
            }
        })
    }
}

fn swap_of(edit: &Edit) -> Result<Swap, Refusal> {
    Swap::deserialize(&edit.value).map_err(|_| Refusal::invalid("This is not a template."))
}
