//! Home Assistant going away, or saying odd things.

use serde_json::{Value, json};

use crate::support::fake_ha::{FakeHa, Mood};
use crate::support::*;

async fn listing(gate: &Gate) -> Value {
    gate.call("list_devices", json!({})).await
}

fn lamp_on() -> Value {
    json!({"name": "Lamp", "state": "on"})
}

#[tokio::test]
async fn while_it_restarts_reads_are_stale_and_nothing_is_queued() {
    let ha = FakeHa::start(Mood::Well).await;
    ha.add("switch.gone", "on", json!({}));
    let gate = ha.gate("").await;
    let approved = gate.approved(&gate.call("toggle_device", lamp_on()).await, lamp_on()).await;
    ha.turn(Mood::Starting);
    ha.house.lock().states.remove("switch.gone");
    ha.hang_up();
    until(async || listing(&gate).await["warnings"].to_string().contains("still starting")).await;

    let stale = listing(&gate).await;
    assert_eq!(
        (&stale["stale"], each(&stale["devices"], "id")),
        (&json!(true), vec!["light.lamp", "switch.gone"])
    );
    assert_says(&stale["stale_since"], "+09:00");
    for arguments in [lamp_on(), approved.clone()] {
        assert_refused(
            &gate.call("toggle_device", arguments).await,
            "source_unavailable",
            "still starting",
        );
    }
    ha.turn(Mood::Well);
    until(async || listing(&gate).await["stale"] == false).await;
    assert_eq!((each(&listing(&gate).await["devices"], "id"), ha.calls()), (vec!["light.lamp"], 0));
    // It dropped the connection, and then was starting. That is one outage.
    let counts = ["WARN", "is connected"].map(|news| gate.log().matches(news).count());
    assert_eq!(counts, [1, 2], "{}", gate.log());
    // The refused attempt did not spend the token.
    assert_eq!(gate.call("toggle_device", approved).await["status"], "done");
}

#[tokio::test]
async fn its_time_zone_outlives_a_restart_while_it_is_down() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    until(async || gate.stores("Asia/Tokyo")).await;
    ha.turn(Mood::Starting);
    let gate = gate.killed().await.started().await;
    gate.cli("agent add newcomer --scope home").await;
    assert_says(&gate.cli("audit").await["rows"][0]["at"], "+09:00");
}

#[tokio::test]
async fn a_refused_token_is_reported_and_tried_once() {
    let ha = FakeHa::start(Mood::RefusesToken).await;
    let gate = ha.gate("").await;
    assert_refused(
        &gate.call("get_device_status", json!({"name": "Lamp"})).await,
        "source_unavailable",
        "refused the token",
    );
    assert_eq!(listing(&gate).await["complete"], false);
    // Any other fault would have been tried again several times by now.
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    assert_eq!((ha.house.lock().sign_ins, gate.log().matches("refused the token").count()), (1, 1));
}

#[tokio::test]
async fn a_dead_peer_is_noticed() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    ha.turn(Mood::Hung);
    until(async || listing(&gate).await["warnings"].to_string().contains("stopped answering"))
        .await;
    ha.turn(Mood::Well);
    until(async || listing(&gate).await["stale"] == false).await;
}

#[tokio::test]
async fn a_lost_answer_is_unknown_and_never_sent_again() {
    let lost = async |mood| {
        let ha = FakeHa::start(Mood::Well).await;
        let gate = ha.gate("").await;
        ha.turn(mood);
        // The lamp is off already, which says nothing about a command that was not acknowledged.
        let receipt = gate.write("toggle_device", json!({"name": "Lamp", "state": "off"})).await;
        assert_eq!(
            (&receipt["status"], &receipt["results"][0]["sent"], ha.calls()),
            (&json!("unknown"), &json!(true), 1)
        );
    };
    tokio::join!(lost(Mood::DropsAtCall), lost(Mood::SwallowsCall));
}

#[tokio::test]
async fn after_a_crash_waiting_writes_are_expired_and_running_ones_unknown() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    let (dim, off) =
        (json!({"name": "Lamp", "brightness": 5}), json!({"name": "Lamp", "state": "off"}));
    let (waiting, unspent) =
        (gate.call("toggle_device", dim).await, gate.call("toggle_device", off.clone()).await);
    let unspent = gate.approved(&unspent, off).await;
    let running = gate.call("toggle_device", lamp_on()).await;
    let spent = gate.approved(&running, lamp_on()).await;
    ha.turn(Mood::SwallowsCall);
    tokio::select! {
        receipt = gate.call("toggle_device", spent.clone()) => panic!("{receipt}"),
        () = until(async || ha.calls() == 1) => {}
    }
    let gate = gate.killed().await.started().await;
    assert_eq!(gate.outcome(&waiting).await["status"], "expired");
    assert_refused(&gate.call("toggle_device", unspent).await, "expired", "restarted");
    assert_eq!(gate.call("toggle_device", spent).await["status"], "unknown");
    assert_says(
        &gate.inbox("parent").await["notices"][0],
        "Turn on Lamp. Hearthgate stopped while this ran.",
    );
    assert_eq!((gate.cli("audit verify").await["ok"].take(), ha.calls()), (json!(true), 1));
}

#[tokio::test]
async fn a_device_that_only_echoes_or_barely_differs_is_not_done() {
    let ha = FakeHa::start(Mood::Well).await;
    ha.add("switch.radio", "off", json!({"assumed_state": true}));
    ha.add(
        "light.stuck",
        "on",
        json!({"supported_color_modes": ["brightness"], "brightness": 128}),
    );
    ha.add("light.group", "off", json!({"entity_id": ["light.lamp"]}));
    ha.add("light.mute", "unknown", json!({}));
    ha.add("light.pair", "on", json!({"entity_id": ["light.mute"]}));
    let gate = ha.gate("").await;
    let write = async |arguments| gate.write("toggle_device", arguments).await["status"].take();
    let statuses = tokio::join!(
        write(json!({"name": "radio", "state": "on"})),
        write(json!({"name": "stuck", "brightness": 52})),
        write(json!({"name": "group", "state": "on"})),
        write(json!({"name": "pair", "state": "off"})),
    );
    assert_eq!(<[Value; 4]>::from(statuses), ["unknown"; 4]);
}

#[tokio::test]
async fn odd_records_cost_only_themselves() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    ha.event(
        json!({"a": {"light.broken": {"s": 5}}, "c": {"light.unheard_of": {"+": {"s": "on"}}}}),
    );
    ha.add("light.odd_one", "on", json!({"friendly_name": " ", "brightness": "high", "supported_features": null, "entity_id": 7}));
    ha.add(
        "climate.den",
        "heat",
        json!({"temperature": 70, "min_temp": 45, "max_temp": 95, "supported_features": 1}),
    );
    ha.event(json!({"c": {"light.lamp": {"+": {"s": "on", "a": {"brightness": 51}, "c": "x"}, "-": {"a": ["friendly_name"]}}}}));
    until(async || {
        listing(&gate).await["total"] == 3 && gate.device("light.lamp").await["brightness"] == 20
    })
    .await;
    assert_eq!(each(&listing(&gate).await["devices"], "name"), ["den", "lamp", "odd one"]);
    let proposal = gate
        .call("adjust_thermostat", json!({"name": "den", "temperature": 21, "unit": "C"}))
        .await;
    assert_eq!(proposal["preview"], "Set den to 70 °F.");
    ha.event(json!({"r": ["light.lamp"]}));
    until(async || listing(&gate).await["total"] == 2).await;
}

#[tokio::test]
async fn a_message_of_nearly_64_mib_and_a_burst_of_changes_are_taken() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    ha.event(json!({"padding": "x".repeat((64 << 20) - 1000)}));
    for number in 1..=5000 {
        ha.event(json!({"c": {"light.lamp": {"+": {"s": number.to_string()}}}}));
    }
    until(async || gate.device("Lamp").await["state"] == "5000").await;
    assert_eq!(ha.house.lock().sign_ins, 1);
}
