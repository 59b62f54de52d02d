//! What each request means for each kind of device, and what its receipt may claim.

use serde_json::json;

use crate::support::fake_ha::{FakeHa, Mood};
use crate::support::*;

#[tokio::test]
async fn each_kind_is_previewed_changed_and_observed() {
    let gate = Gate::demo("").await;
    for (arguments, preview, field, value) in [
        (
            json!({"name": "Floor Lamp", "brightness": "30%"}),
            "Turn on Floor Lamp in Living Room at 30% brightness.",
            "brightness",
            json!(30),
        ),
        (
            json!({"name": "Floor Lamp", "colour": "Red"}),
            "Turn on Floor Lamp in Living Room in red.",
            "color",
            json!("#ff0000"),
        ),
        (
            json!({"name": "Floor Lamp", "state": "toggle"}),
            "Turn off Floor Lamp in Living Room.",
            "state",
            json!("off"),
        ),
        (
            json!({"name": "Kitchen Lights", "state": "on", "brightness": 0}),
            "Turn off Kitchen Lights.",
            "state",
            json!("off"),
        ),
        (
            json!({"name": "Café Machine", "state": true}),
            "Turn on Café Machine in Kitchen.",
            "state",
            json!("on"),
        ),
        (
            json!({"name": "Bedroom Fan", "speed": 40.0}),
            "Turn on Bedroom Fan at 40% speed.",
            "speed",
            json!(40),
        ),
        (
            json!({"name": "Living Room Blinds", "position": 25}),
            "Move Living Room Blinds to 25% open.",
            "position",
            json!(25),
        ),
        (
            json!({"name": "Sprinkler", "state": "on"}),
            "Open Sprinkler in Garden.",
            "state",
            json!("open"),
        ),
        (
            json!({"name": "Sprinkler", "state": "off"}),
            "Close Sprinkler in Garden.",
            "state",
            json!("closed"),
        ),
        (
            json!({"name": "Front Door", "state": "unlock"}),
            "Unlock Front Door in Hall.",
            "state",
            json!("unlocked"),
        ),
        (
            json!({"name": "Front Door", "state": "on"}),
            "Lock Front Door in Hall.",
            "state",
            json!("locked"),
        ),
        (
            json!({"name": "Front Door", "state": "lock"}),
            "Lock Front Door in Hall.",
            "state",
            json!("locked"),
        ),
        (
            json!({"name": "Alarm", "state": "Arm Night"}),
            "Arm Alarm in Hall in night mode.",
            "state",
            json!("armed_night"),
        ),
        (
            json!({"name": "Speaker", "state": "on", "volume": 15}),
            "Set the volume of Speaker in Living Room to 15%.",
            "volume",
            json!(15),
        ),
        (
            json!({"name": "Speaker", "state": "next"}),
            "Skip to the next track on Speaker in Living Room.",
            "media_title",
            json!("Track 2"),
        ),
        (
            json!({"name": "Robot Vacuum", "state": "on"}),
            "Start Robot Vacuum in Living Room.",
            "state",
            json!("cleaning"),
        ),
        (
            json!({"name": "Humidifier", "state": "on", "humidity": 50}),
            "Turn on Humidifier in Bedroom. Set Humidifier in Bedroom to 50% humidity.",
            "target_humidity",
            json!(50),
        ),
        (
            json!({"name": "Good Night", "state": "on"}),
            "Run the script Good Night.",
            "state",
            json!("off"),
        ),
    ] {
        let receipt = gate.write("toggle_device", arguments.clone()).await;
        assert_eq!(
            (&receipt["status"], &receipt["preview"]),
            (&json!("done"), &json!(preview)),
            "{receipt}"
        );
        assert_eq!(receipt["results"][0]["observed"][field], value, "{receipt}");
        assert_eq!(gate.device(arguments["name"].as_str().unwrap()).await[field], value);
    }
}

#[tokio::test]
async fn temperatures_convert_and_meet_the_limits_first() {
    let gate = Gate::demo("").await;
    let thermostat = |mut arguments: serde_json::Value| {
        arguments["area"] = "lounge".into();
        arguments
    };
    for (arguments, celsius) in [
        (json!({"temperature": 72, "unit": "fahrenheit"}), 22.0),
        (json!({"temperature": "68 °F"}), 20.0),
        (json!({"temperature": "21,5"}), 21.5),
        (json!({"change": -9, "unit": "F"}), 16.5),
        (json!({"temperature": 95, "unit": "°F", "mode": "Heating"}), 35.0),
    ] {
        let receipt = gate.write("adjust_thermostat", thermostat(arguments)).await;
        assert_says(&receipt["preview"], &format!("to {celsius} °C"));
        assert_eq!(gate.device("Thermostat").await["target_temperature"], celsius);
    }
    for (arguments, code, cause) in [
        (
            json!({"temperature": 100, "unit": "F"}),
            "out_of_range",
            "7 to 35 °C. That is 44.6 to 95 °F",
        ),
        (json!({"temperature": 72}), "out_of_range", "If °F was meant"),
        (json!({"change": 1}), "out_of_range", "36 °C"),
        (json!({}), "invalid_arguments", "temperature is missing"),
        (json!({"temperature": "warm"}), "invalid_arguments", "must be a number"),
        (json!({"temperature": "70F", "unit": "C"}), "invalid_arguments", "unit"),
        (json!({"temperature": 20, "change": 1}), "invalid_arguments", "only one"),
        (json!({"low": 24, "high": 18}), "invalid_arguments", "above high"),
        (json!({"mode": "turbo"}), "unsupported", "off, heat, cool and auto"),
    ] {
        assert_refused(&gate.call("adjust_thermostat", thermostat(arguments)).await, code, cause);
    }
}

#[tokio::test]
async fn off_and_toggle_never_unlock_or_open() {
    let gate = Gate::demo("[home]\nopenings = [\"switch.coffee_maker\"]").await;
    for (name, state) in [
        ("Front Door", "off"),
        ("Front Door", "toggle"),
        ("Alarm", "off"),
        ("Garage Door", "toggle"),
        ("Sprinkler", "toggle"),
        ("Café Machine", "toggle"),
    ] {
        assert_refused(
            &gate.call("toggle_device", json!({"name": name, "state": state})).await,
            "unsupported",
            name,
        );
    }
    let ajar = json!({"name": "Sprinkler", "state": "off", "position": 50});
    assert_refused(
        &gate.call("toggle_device", ajar).await,
        "invalid_arguments",
        "does not go with",
    );
}

#[tokio::test]
async fn openings_are_known_as_such_and_named() {
    let gate =
        Gate::demo("[home]\nopenings = [\"light.floor_lamp\"]\nharmless = [\"cover.garage_door\"]")
            .await;
    for (name, state, opening, words) in [
        ("Front Door", "open", true, "Unlock Front Door"),
        ("Front Door", "lock", false, "Lock"),
        ("Alarm", "unlock", true, "Disarm"),
        ("Sprinkler", "open", true, "Open"),
        ("Living Room Blinds", "open", false, "Open"),
        ("Garage Door", "open", false, "Open"),
        ("Floor Lamp", "off", true, "This may open Floor Lamp."),
        ("Movie Night", "on", true, "This may open Floor Lamp."),
        ("Welcome Home", "on", true, "This may unlock Front Door."),
        ("Good Night", "on", false, "Run"),
    ] {
        let proposal = gate.call("toggle_device", json!({"name": name, "state": state})).await;
        assert_says(&proposal["preview"], words);
        assert_eq!(
            gate.inbox("parent").await["confirmations"][0]["opening"],
            opening,
            "{name} {state}"
        );
        gate.decide("parent", &proposal, "deny").await;
    }
}

#[tokio::test]
async fn a_device_that_does_not_follow_is_never_done() {
    let gate = Gate::demo("").await;
    let on = |name| json!({"name": name, "state": "on"});
    assert_refused(
        &gate.call("toggle_device", on("Porch Light")).await,
        "unavailable",
        "Porch Light",
    );
    let jammed = gate.write("toggle_device", on("Shed Door")).await;
    assert_eq!(
        (&jammed["status"], &jammed["results"][0]["observed"]["state"]),
        (&json!("failed"), &json!("jammed"))
    );

    let all = gate.write("toggle_device", json!({"domain": "light", "state": "on"})).await;
    assert_says(&all["preview"], "unable to do this: Porch Light.");
    assert_eq!(all["status"], "unknown");
    assert_eq!(
        each(&all["results"], "status"),
        ["done", "done", "done", "done", "done", "unknown"]
    );
    assert_says(&all["message"], "Shed Light did not report");
}

#[tokio::test]
async fn a_group_and_its_members_get_one_command() {
    let ha = FakeHa::start(Mood::Well).await;
    ha.add("light.other", "off", json!({}));
    ha.add("light.inner", "off", json!({"entity_id": ["light.lamp"]}));
    ha.add("light.outer", "off", json!({"entity_id": ["light.inner"]}));
    ha.add("light.twin", "off", json!({"entity_id": ["light.lamp"]}));
    let proposal = ha
        .gate("")
        .await
        .call("toggle_device", json!({"domain": "light", "state": "toggle"}))
        .await;
    assert_eq!(proposal["targets"], json!(["light.outer", "light.other"]));
    assert_eq!(proposal["preview"], "Turn on outer and other.");
}

#[tokio::test]
async fn openings_are_found_behind_groups_wrappers_and_modes() {
    let ha = FakeHa::start(Mood::Well).await;
    ha.add("switch.relay", "off", json!({}));
    ha.add("lock.door", "locked", json!({"entity_id": ["switch.relay"]}));
    ha.add("group.doors", "locked", json!({"entity_id": ["lock.door"]}));
    ha.add("alarm_control_panel.alarm", "armed_away", json!({"supported_features": 3}));
    for (scene, member) in [
        ("scene.grouped", "group.doors"),
        ("scene.odd", "select.gate"),
        ("scene.plain", "sensor.lux"),
    ] {
        ha.add(scene, "unknown", json!({"entity_id": ["light.lamp", member]}));
    }
    let gate = ha.gate("").await;
    for (name, state, opening) in [
        ("relay", "on", true),
        ("grouped", "on", true),
        ("odd", "on", true),
        ("plain", "on", false),
        ("alarm", "arm_home", true),
        ("alarm", "arm_away", false),
    ] {
        let proposal = gate.call("toggle_device", json!({"name": name, "state": state})).await;
        assert_eq!(
            gate.inbox("parent").await["confirmations"][0]["opening"],
            opening,
            "{proposal}"
        );
        gate.decide("parent", &proposal, "deny").await;
    }
}

#[tokio::test]
async fn no_voice_can_silence_an_alarm_or_lessen_its_mode() {
    let ha = FakeHa::start(Mood::Well).await;
    // Whether it is an opening to arm it for home, night and away.
    let cases = [
        ("disarmed", [false, false, false]),
        ("armed_home", [false, false, false]),
        ("armed_night", [true, false, false]),
        ("armed_vacation", [true, true, false]),
        ("arming", [true, true, false]),
        ("pending", [true, true, true]),
        ("triggered", [true, true, true]),
    ];
    let id = |state| format!("alarm_control_panel.{state}");
    for (state, _) in cases {
        ha.add(&id(state), state, json!({"supported_features": 7}));
    }
    let gate = ha.gate("").await;
    for (state, openings) in cases {
        for mode in ["arm_home", "arm_night", "arm_away"] {
            gate.call("toggle_device", json!({"name": id(state), "state": mode})).await;
        }
        let inbox = gate.inbox("parent").await;
        let asked = inbox["confirmations"].as_array().unwrap().iter();
        let own = asked.filter(|it| it["targets"][0] == id(state)).map(|it| &it["opening"]);
        assert_eq!(own.collect::<Vec<_>>(), openings.map(|it| json!(it)).each_ref(), "{state}");
    }
}

#[tokio::test]
async fn a_request_that_would_do_more_or_less_than_it_says_is_caught() {
    let gate = Gate::demo("").await;
    let toggle = async |arguments| gate.call("toggle_device", arguments).await;
    assert_refused(
        &toggle(json!({"name": "", "domain": "lock", "state": "unlock"})).await,
        "ambiguous",
        "every such device",
    );
    assert_eq!(
        toggle(json!({"device_class": "lock", "state": "lock"})).await["targets"],
        json!(["lock.front_door", "lock.shed"])
    );
    assert_refused(
        &toggle(json!({"name": "Sprinkler", "state": "close", "position": 100})).await,
        "invalid_arguments",
        "would open it",
    );
    let nudge = gate.call("adjust_thermostat", json!({"name": "Thermostat", "change": -0.2})).await;
    assert_says(&nudge["preview"], "19.5 °C");
    assert_says(
        &gate.call("list_devices", json!({"domain": "gadget"})).await["warnings"][0],
        "humidifier, light, lock",
    );
}
