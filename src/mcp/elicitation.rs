//! Asking at the client's own prompt. Before revision 2026-07-28 the server sends a request; from
//! then on it answers "input required", and the client calls again with the person's answer.

use std::sync::LazyLock;

use ring::hmac;
use rmcp::model::*;
use rmcp::service::{RequestContext, RoleServer};

use crate::access::Caller;
use crate::crypto;
use crate::model::{Code, Refusal};
use crate::tools::Tools;
use crate::writes::Question;

const KEY: &str = "approve";
static STATE_KEY: LazyLock<hmac::Key> =
    LazyLock::new(|| hmac::Key::new(hmac::HMAC_SHA256, &crypto::random_bytes()));

type Context = RequestContext<RoleServer>;

pub(super) enum Outcome {
    Result(String),
    InputRequired(InputRequiredResult),
}

/// A tool call, with the question to the client that it may lead to or answer.
pub(super) async fn call(
    tools: &Tools,
    caller: &Caller,
    request: CallToolRequestParams,
    context: &Context,
    has_session: bool,
) -> Result<Outcome, Refusal> {
    // Only the call that was answered with a question can bring its answer.
    let seal = |id: &str| {
        let call = serde_json::json!([id, caller.name(), request.name, request.arguments]);
        format!("{id}.{}", crypto::encode(hmac::sign(&STATE_KEY, call.to_string().as_bytes())))
    };
    if let Some(state) = &request.request_state {
        let id = state.split('.').next().unwrap_or_default().to_owned();
        if crypto::sha256(state) != crypto::sha256(seal(&id)) {
            return Err(Refusal::new(
                Code::InvalidToken,
                "requestState is not one that this call was given. Call again without it.",
            ));
        }
        let response = request.input_responses.and_then(|mut responses| responses.remove(KEY));
        let answer =
            response.and_then(|response| serde_json::from_value(response).ok()).and_then(said_yes);
        return tools.answer(caller, id, answer).await.map(Outcome::Result);
    }
    let calls_again = context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
    let has_prompt = (calls_again || has_session) && {
        // A client that names no mode has forms.
        let prompt = context.client_capabilities().and_then(|client| client.elicitation);
        prompt.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
    };
    let reply = tools
        .call(caller, &request.name, request.arguments.clone().unwrap_or_default(), has_prompt)
        .await?;
    let Some(question) = reply.question else { return Ok(Outcome::Result(reply.json)) };
    let id = question.confirmation_id.clone();
    if calls_again {
        let ask = InputRequest::Elicitation(ElicitRequest::new(form(question)));
        return Ok(Outcome::InputRequired(InputRequiredResult::new(
            Some([(KEY.to_owned(), ask)].into()),
            Some(seal(&id)),
        )));
    }
    let answer = Box::pin(ask(context, form(question), tools.settled(caller, &id))).await;
    tools.answer(caller, id, answer).await.map(Outcome::Result)
}

/// Withdraws the prompt if the write is decided elsewhere first, or expires.
async fn ask(
    context: &Context,
    form: ElicitRequestParams,
    settled: impl Future<Output = ()>,
) -> Option<bool> {
    let request = ServerRequest::ElicitRequest(ElicitRequest::new(form));
    let asked = context.peer.send_cancellable_request(request, Default::default()).await.ok()?;
    let withdrawal = CancelledNotificationParam::new(Some(asked.id.clone()), None);
    tokio::select! {
        response = asked.await_response() => match response {
            Ok(ClientResult::ElicitResult(response)) => said_yes(response),
            _ => None,
        },
        () = settled => {
            let _ = context.peer.notify_cancelled(withdrawal).await;
            None
        }
    }
}

/// Some clients accept an empty form unseen, so a yes needs a box ticked.
fn form(question: Question) -> ElicitRequestParams {
    let schema = ElicitationSchema::builder()
        .required_bool_property(KEY, |field| field.title("Yes, do this").with_default(false));
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question.text,
        requested_schema: schema.build_unchecked(),
    }
}

/// `None` if the prompt was dismissed without a choice.
fn said_yes(response: ElicitResult) -> Option<bool> {
    match response.action {
        ElicitationAction::Accept => response.content?.get(KEY)?.as_bool(),
        ElicitationAction::Decline => Some(false),
        _ => None,
    }
}
