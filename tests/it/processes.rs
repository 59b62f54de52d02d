//! Several processes on one state folder.

use serde_json::json;

use crate::support::*;

fn stdio_only() -> Gate {
    Gate::with(&format!("{HTTP}[demo]\n{PEOPLE}"))
}

#[tokio::test]
async fn a_stdio_server_alone_takes_approvals_from_the_command_line() {
    let gate = stdio_only();
    let mut session = Session::stdio(&gate, "main").await;
    let proposal =
        session.call("toggle_device", json!({"name": "Floor Lamp", "state": "on"})).await;
    let receipt = gate.cli(&format!("approve {} --token-env PARENT", id_of(&proposal))).await;
    assert_eq!(receipt["status"], "done");
    assert_eq!(
        session.call("get_device_status", json!({"name": "Floor Lamp"})).await["devices"][0]["state"],
        "on"
    );
}

#[tokio::test]
async fn a_stdio_session_outlives_each_owner() {
    let gate = stdio_only();
    let first = Session::stdio(&gate, "other").await;
    let mut second = Session::stdio(&gate, "main").await;
    let uri = json!({"uri": "hearthgate://device/light.floor_lamp"});
    second.ask("resources/subscribe", uri.clone()).await;
    // A request that meets the owner's end is answered with an error, and may be sent again.
    let recovers = async |session: &mut Session| {
        until(async || session.ask("tools/list", json!({})).await.get("result").is_some()).await
    };

    let Session::Stdio { mut process, .. } = first else { unreachable!() };
    process.kill().await.unwrap();
    recovers(&mut second).await;
    let gate = gate.started().await;
    recovers(&mut second).await;
    gate.write("toggle_device", json!({"name": "Floor Lamp", "state": "on"})).await;
    assert_eq!(second.next().await.unwrap()["params"], uri);
}

#[tokio::test]
async fn piped_requests_are_all_answered_before_the_end() {
    let gate = stdio_only();
    let mut session = Session::stdio(&gate, "main").await;
    let call = |id| rpc(id, "tools/call", json!({"name": "list_devices"})).to_string();
    session.send((0..300).map(call).collect::<Vec<_>>().join("\r\n")).await;
    let Session::Stdio { process, .. } = &mut session else { unreachable!() };
    drop(process.stdin.take());
    for _ in 0..300 {
        assert_eq!(tool_result(&session.next().await.unwrap())["complete"], true);
    }
    assert_eq!(session.next().await, None);
}

#[tokio::test]
async fn a_second_service_on_one_folder_is_refused() {
    let gate = Gate::demo("").await;
    let (code, _, errors) = gate.run(&["serve"], "").await;
    assert_eq!((code, errors.contains("Another `hearthgate serve`")), (2, true), "{errors}");
    assert_eq!(gate.device("Front Door").await["state"], "locked");
}

#[tokio::test]
async fn reads_need_no_server_and_writes_say_that_they_do() {
    let gate = stdio_only();
    let reads =
        futures::future::join_all((0..6).map(|_| gate.cli("call list_devices --agent main"))).await;
    assert!(reads.iter().all(|read| read["total"] == 24));
    let (code, result, _) =
        gate.run(&["call", "set_scene", r#"{"name": "Movie Night"}"#, "--agent", "main"], "").await;
    assert_eq!(code, 1);
    assert_refused(&result, "no_channel", "hearthgate serve");
}

#[tokio::test]
async fn a_deep_state_folder_is_private_and_reachable() {
    use std::os::unix::fs::PermissionsExt;
    let gate = Gate::with("");
    let deep = "folder/".repeat(20);
    std::fs::write(
        gate.path("settings.toml"),
        format!("state_dir = \"{deep}\"\n{HTTP}[demo]\n{PEOPLE}"),
    )
    .unwrap();
    let gate = gate.started().await;
    assert_eq!(gate.cli("pending").await["confirmations"], json!([]));
    for file in std::fs::read_dir(gate.path(&deep)).unwrap().map(Result::unwrap) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}
