//! No write without a yes, and one write for each yes.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::fake_ha::{FakeHa, Mood};
use crate::support::*;

const TOOL: &str = "toggle_device";

fn lamp(state: &str) -> Value {
    json!({"name": "Lamp", "state": state})
}

#[tokio::test]
async fn nothing_that_an_agent_holds_is_a_yes() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    let proposal = gate.call(TOOL, lamp("on")).await;
    let id = id_of(&proposal);
    for guess in [id, &format!("{id}."), &format!("{id}.AAAA"), "yes", "main-token", "parent-token"]
    {
        let attempt = json!({"name": "Lamp", "state": "on", "confirmation_token": guess});
        assert_refused(&gate.call(TOOL, attempt).await, "invalid_token", "a person's approval");
    }
    assert_eq!(gate.decide("main", &proposal, "approve").await.0, 401);
    assert_eq!(send(gate.request(Method::GET, "/api/confirmations", "main")).await.0, 401);
    assert_eq!(
        send(gate.request(Method::GET, &format!("/api/confirmations/{id}/approve"), "parent"))
            .await
            .0,
        405
    );
    assert_eq!(
        send(gate.request(Method::POST, "/mcp", "parent").json(&rpc(1, "ping", json!({})))).await.0,
        401
    );
    for credential in ["", "main-token\n"] {
        assert_eq!(gate.run(&["approve", id], credential).await.0, 2);
    }
    // Nor does a yes through the API run anything by itself, or show the agent its token.
    let token = gate.approved(&proposal, lamp("on")).await["confirmation_token"].take();
    let status = gate.call("get_confirmation", json!({"confirmation_id": id})).await;
    assert_eq!(status["status"], "pending");
    assert!(!status.to_string().contains(token.as_str().unwrap()));
    assert_eq!(ha.calls(), 0);
}

#[tokio::test]
async fn a_token_works_once_for_one_agent_and_one_action() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    let proposal = gate.call(TOOL, lamp("toggle")).await;
    assert_eq!(
        id_of(&gate.call(TOOL, json!({"name": "light.lamp", "state": "on"})).await),
        id_of(&proposal)
    );
    assert_ne!(id_of(&gate.call_as("other", TOOL, lamp("toggle")).await), id_of(&proposal));
    let approved = gate.approved(&proposal, lamp("toggle")).await;

    assert_refused(
        &gate.call_as("other", TOOL, approved.clone()).await,
        "invalid_token",
        "not valid",
    );
    let mut brighter = approved.clone();
    brighter["brightness"] = 100.into();
    assert_refused(&gate.call(TOOL, brighter).await, "invalid_token", "another call");
    let scene = json!({"name": "Lamp", "confirmation_token": approved["confirmation_token"]});
    assert_refused(&gate.call("set_scene", scene).await, "invalid_token", "another call");
    assert_eq!(ha.calls(), 0);

    let receipts =
        futures::future::join_all((0..16).map(|_| gate.call(TOOL, approved.clone()))).await;
    assert_eq!(receipts[0]["status"], "done");
    assert!(receipts.iter().all(|receipt| *receipt == receipts[0]));
    let gate = gate.killed().await.started().await;
    assert_eq!(gate.call(TOOL, approved.clone()).await, receipts[0]);
    assert_refused(&gate.call_as("other", TOOL, approved).await, "invalid_token", "not valid");
    let foreign = gate
        .call_as("other", "get_confirmation", json!({"confirmation_id": id_of(&proposal)}))
        .await;
    assert_eq!(
        foreign,
        gate.call_as("other", "get_confirmation", json!({"confirmation_id": "none"})).await
    );
    assert_eq!(ha.calls(), 1);
}

#[tokio::test]
async fn the_command_line_approves_and_runs_once() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    let proposal = gate.call(TOOL, lamp("on")).await;
    assert_eq!(each(&gate.cli("pending").await["confirmations"], "preview"), ["Turn on Lamp."]);
    let approve = ["approve", id_of(&proposal)];
    let (first, second) =
        tokio::join!(gate.run(&approve, "parent-token\r\n"), gate.run(&approve, "parent-token"));
    assert!(
        [first, second].iter().any(|(code, receipt, _)| *code == 0 && receipt["status"] == "done")
    );
    assert_eq!((gate.outcome(&proposal).await["status"].take(), ha.calls()), (json!("done"), 1));
}

#[tokio::test]
async fn a_no_is_final_and_takes_back_an_unspent_yes() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    let proposal = gate.call(TOOL, lamp("on")).await;
    let approved = gate.approved(&proposal, lamp("on")).await;
    assert_eq!(gate.cli(&format!("deny {}", id_of(&proposal))).await["status"], "denied");
    assert_refused(&gate.call(TOOL, approved).await, "conflict", "denied");
    assert_eq!(gate.decide("parent", &proposal, "approve").await.0, 409);
    assert!(
        each(&gate.cli("audit --event refused").await["rows"], "detail")
            .contains(&"approve: conflict")
    );
    assert_eq!(ha.calls(), 0);
}

#[tokio::test]
async fn proposals_and_tokens_expire() {
    let gate = Gate::demo("[confirmations]\ndevice_seconds = 4").await;
    let unlock = json!({"name": "Front Door", "state": "unlock"});
    let answered = gate.call(TOOL, unlock.clone()).await;
    let approved = gate.approved(&answered, unlock).await;
    let ignored = gate.call("set_scene", json!({"name": "Welcome Home"})).await;
    assert_eq!(gate.outcome(&ignored).await["status"], "expired");
    assert_eq!(gate.decide("parent", &ignored, "approve").await.0, 410);
    assert_refused(&gate.call(TOOL, approved).await, "expired", "Nothing was done");
    assert_eq!(gate.device("Front Door").await["state"], "locked");
}

#[tokio::test]
async fn a_scene_that_changes_after_its_preview_does_not_run() {
    let ha = FakeHa::start(Mood::Well).await;
    ha.add("lock.hidden", "locked", json!({"friendly_name": "Cellar Door"}));
    ha.add("scene.cosy", "unknown", json!({"entity_id": ["light.lamp"]}));
    let gate = ha.gate("").await;
    let cosy = json!({"name": "cosy"});
    let approved = gate.approved(&gate.call("set_scene", cosy.clone()).await, cosy.clone()).await;
    ha.event(json!({"c": {"scene.cosy": {"+": {"s": "edited", "a": {"entity_id": ["light.lamp", "lock.hidden"]}}}}}));
    until(async || gate.device("cosy").await["state"] == "edited").await;
    assert_refused(
        &gate.call("set_scene", approved).await,
        "conflict",
        "changed since the preview",
    );
    assert_eq!(ha.calls(), 0);

    // Only the approver learns the name of a member that the agent may not see.
    let again = gate.call("set_scene", cosy).await;
    assert_eq!(again["preview"], "Set the scene cosy. This may unlock or open something else.");
    assert_says(
        &gate.inbox("parent").await["confirmations"][0]["preview"],
        "may unlock Cellar Door",
    );
}

#[tokio::test]
async fn an_approver_decides_only_for_their_realms_and_agents() {
    let more = "[[approvers]]\nname = \"second\"\ntoken_env = \"SECOND\"\nagents = [\"other\"]\n\
                [[approvers]]\nname = \"third\"\ntoken_env = \"THIRD\"\nrealms = [\"work\"]";
    let gate = Gate::demo(more).await;
    let proposal = gate.call("set_scene", json!({"name": "Movie Night"})).await;
    for approver in ["second", "third"] {
        assert_eq!(gate.inbox(approver).await["confirmations"], json!([]));
        for decision in ["approve", "deny"] {
            let absent = gate.decide(approver, &json!({"confirmation_id": "none"}), decision).await;
            assert_eq!(gate.decide(approver, &proposal, decision).await, absent);
        }
    }
    gate.call_as("other", "set_scene", json!({"name": "Movie Night"})).await;
    assert_eq!(each(&gate.inbox("second").await["confirmations"], "agent"), ["other"]);
}

#[tokio::test]
async fn with_nobody_to_ask_the_tool_says_so() {
    let agent = "[[agents]]\nname = \"main\"\nscopes = [\"home\"]\ntoken_env = \"MAIN\"";
    let gate = Gate::with(&format!("{HTTP}[demo]\n{agent}")).started().await;
    assert_refused(
        &gate.call("set_scene", json!({"name": "Movie Night"})).await,
        "no_channel",
        "Nobody can be asked",
    );
}

#[tokio::test]
async fn ten_noes_pause_that_agent_with_one_notice() {
    let gate = Gate::demo("").await;
    let scene = json!({"name": "Movie Night"});
    for _ in 0..10 {
        gate.decide("parent", &gate.call_as("other", "set_scene", scene.clone()).await, "deny")
            .await;
    }
    for _ in 0..3 {
        assert_refused(
            &gate.call_as("other", "set_scene", scene.clone()).await,
            "writes_paused",
            "10 more minutes",
        );
    }
    assert_eq!(gate.inbox("parent").await["notices"].as_array().unwrap().len(), 1);
    assert_eq!(gate.call_as("other", "get_device_status", scene.clone()).await["total"], 1);
    assert_eq!(gate.write("set_scene", scene).await["status"], "done");
}
