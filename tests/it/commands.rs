//! `demo`, `init`, `doctor` and the exit codes.

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::fake_ha::{FakeHa, Mood};
use crate::support::*;

#[tokio::test]
async fn the_demo_prints_all_that_an_agent_needs() {
    let mut gate = Gate::with("");
    let mut demo = gate.command(&["demo", "--listen", "127.0.0.1:0"]).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    let token = loop {
        let line = soon(lines.next_line()).await.unwrap().unwrap();
        if let Some(url) = line.split(' ').find_map(|word| word.strip_suffix("/mcp")) {
            gate.url = url.to_owned();
        } else if let Some((_, token)) = line.split_once("Bearer ") {
            break token.to_owned();
        }
    };
    let proposal = gate.call_as(&token, "set_scene", json!({"name": "movie night"})).await;
    assert_eq!(proposal["preview"], "Set the scene Movie Night in Living Room.");
    for template in ["leaving home", "running late to sam@home.example"] {
        let proposal = gate.call_as(&token, "run_actions", json!({"template": template})).await;
        assert_says(&proposal["preview"], "\n2. ");
    }
}

#[tokio::test]
async fn init_tries_the_token_and_keeps_it_sealed() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = Gate::with("");
    let state = gate.path("state");
    let init = async |token| {
        let typed = format!("{}/\r\n {token} \r\n", ha.url.trim_start_matches("http://"));
        gate.run(&["init", "--state-dir", state.to_str().unwrap()], &typed).await
    };
    assert!(init("ha-token").await.2.contains("left as it is"));
    std::fs::remove_file(gate.path("settings.toml")).unwrap();
    let (code, _, errors) = init("wrong").await;
    assert_eq!(
        (code, errors.contains("refused the token"), gate.path("settings.toml").exists()),
        (1, true, false)
    );

    let (code, made, errors) = init("Bearer ha- token").await;
    assert_eq!(code, 0, "{errors}");
    let approver = made["approver_token"].as_str().unwrap();
    assert!(!gate.stores("ha-token") && !gate.stores(approver));
    gate.cli("agent add helper --scope home").await;
    let mut session = Session::stdio(&gate, "helper").await;
    let proposal = session.call("toggle_device", json!({"name": "Lamp", "state": "on"})).await;
    assert_eq!(gate.run(&["approve", id_of(&proposal)], approver).await.1["status"], "done");
}

#[tokio::test]
async fn doctor_names_each_fault_with_its_exit_code() {
    let ha = FakeHa::start(Mood::Well).await;
    let source =
        |variable| format!("[home_assistant]\nurl = \"{}\"\ntoken_env = \"{variable}\"\n", ha.url);
    let twin = "[[approvers]]\nname = \"second\"\ntoken_env = \"MAIN\"";
    for (settings, exit, words) in [
        (source("HA") + PEOPLE, 0, "It sees 1 device"),
        (
            source("HA") + "[home]\nopenings = [\"switch.typo\"]",
            0,
            "No device has the id switch.typo",
        ),
        (source("SECOND"), 1, "refused the token"),
        (source("UNSET_TOKEN"), 2, "UNSET_TOKEN is not set"),
        (source("HA") + PEOPLE + twin, 2, "same token"),
        ("[home_asistant]".to_owned(), 2, r#"nearest known one is \"home_assistant\""#),
    ] {
        let (code, report, errors) = Gate::with(&settings).run(&["doctor", "--probe"], "").await;
        assert_eq!(
            (code, format!("{report}{errors}").contains(words)),
            (exit, true),
            "{report}{errors}"
        );
    }
}

#[tokio::test]
async fn call_exits_by_what_it_got() {
    let gate = Gate::demo("").await;
    for (tool, arguments, exit) in [
        ("list_devices", "{}", 0),
        ("list_devices", r#"{"limit": 1}"#, 3),
        ("list_devices", "[1]", 2),
        ("get_device_status", r#"{"name": "None Such"}"#, 2),
        ("toggle_device", r#"{"name": "Porch Light", "state": "on"}"#, 1),
        ("toggle_device", r#"{"name": "Shed Door", "state": "lock"}"#, 0),
    ] {
        assert_eq!(
            gate.run(&["call", tool, "-", "--agent", "main"], arguments).await.0,
            exit,
            "{tool} {arguments}"
        );
    }
    let jamming = gate.cli("pending").await["confirmations"][0].take();
    assert_eq!(gate.run(&["approve", id_of(&jamming)], "parent-token").await.0, 1);
}

#[tokio::test]
async fn a_settings_file_from_windows_reads_the_same() {
    let gate = Gate::with("");
    let text = format!("\u{feff}state_dir = 'state'\n[demo]\n{PEOPLE}").replace('\n', "\r\n");
    for bytes in
        [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        std::fs::write(gate.path("settings.toml"), bytes).unwrap();
        assert_eq!(each(&gate.cli("agent list").await["agents"], "name"), ["main", "other"]);
    }
}
