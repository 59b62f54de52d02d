//! The audit log: what it holds, what it shows up, and what cannot happen without it.

use serde_json::json;

use crate::support::fake_ha::{FakeHa, Mood};
use crate::support::*;

const FAIL: &str =
    "CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'disk is full'); END";

#[tokio::test]
async fn a_write_leaves_its_whole_story_and_no_secret() {
    let gate = Gate::demo("").await;
    let scene = json!({"name": "Movie Night"});
    let approved = gate.approved(&gate.call("set_scene", scene.clone()).await, scene).await;
    gate.call("set_scene", approved.clone()).await;
    let rows = gate.cli("audit").await["rows"].take();
    assert_eq!(each(&rows, "event"), ["done", "executing", "approved", "proposed"]);
    assert_eq!(each(&rows, "agent"), ["main"; 4]);
    assert_eq!(each(&rows, "approver"), ["parent", "parent", "parent", ""]);
    assert_eq!(each(&rows, "channel"), ["api", "api", "api", ""]);
    for secret in ["main-token", "parent-token", approved["confirmation_token"].as_str().unwrap()] {
        assert!(!gate.stores(secret) && !gate.log().contains(secret));
    }
}

#[tokio::test]
async fn without_its_audit_row_a_write_does_not_run() {
    let ha = FakeHa::start(Mood::Well).await;
    let gate = ha.gate("").await;
    let (on, off) =
        (json!({"name": "Lamp", "state": "on"}), json!({"name": "Lamp", "state": "off"}));
    let approved = gate.approved(&gate.call("toggle_device", on.clone()).await, on).await;
    let waiting = gate.call("toggle_device", off).await;
    gate.database().execute_batch(FAIL).unwrap();

    assert_refused(
        &gate.call("toggle_device", approved.clone()).await,
        "storage_failed",
        "nothing was done",
    );
    assert_refused(
        &gate.call("toggle_device", json!({"name": "Lamp", "brightness": 5})).await,
        "storage_failed",
        "audit log",
    );
    assert_eq!(gate.decide("parent", &waiting, "approve").await.0, 503);
    assert_eq!(gate.decide("parent", &waiting, "deny").await.1["status"], "denied");
    assert_eq!((gate.device("Lamp").await["state"].take(), ha.calls()), (json!("off"), 0));

    gate.database().execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(gate.decide("parent", &waiting, "approve").await.0, 409);
    assert_eq!(gate.call("toggle_device", approved).await["status"], "done");
    assert_eq!(gate.cli("audit verify").await["ok"], true);
}

#[tokio::test]
async fn verify_finds_every_kind_of_tampering_even_after_more_rows() {
    for (sql, fault) in [
        ("UPDATE audit SET approver = 'x' WHERE seq = 3", "row 3 was altered"),
        ("UPDATE audit SET at = 0 WHERE seq = 2", "row 2 was altered"),
        ("UPDATE audit SET count = 9 WHERE seq = 1", "count in row 1"),
        ("DELETE FROM audit WHERE seq = 1", "row 1 is missing"),
        ("DELETE FROM audit WHERE seq = 3", "row 3 is missing"),
        ("DELETE FROM audit WHERE seq = 5", "missing"),
        ("DELETE FROM audit_head", "row"),
        (
            "DELETE FROM audit WHERE seq = 5; UPDATE audit_head SET next_seq = 5, next_link = (SELECT mac FROM audit WHERE seq = 4)",
            "altered",
        ),
    ] {
        let gate = Gate::demo("").await;
        gate.call("set_scene", json!({"name": "None Such"})).await;
        until(async || gate.cli("audit verify").await["rows"] == 1).await;
        gate.write("set_scene", json!({"name": "Movie Night"})).await;
        assert_eq!(gate.cli("audit verify").await["rows"], 5);
        gate.database().execute_batch(sql).unwrap();
        for _ in 0..2 {
            let (code, verdict, _) = gate.run(&["audit", "verify"], "").await;
            assert_eq!(code, 1, "{sql}");
            assert_says(&verdict["fault"], fault);
            assert_eq!(
                gate.write("set_scene", json!({"name": "Movie Night"})).await["status"],
                "done"
            );
        }
    }
}

#[tokio::test]
async fn repeated_refusals_share_one_row_and_reads_leave_none() {
    let gate = Gate::demo("").await;
    let written = || std::fs::metadata(gate.path("state/hearthgate.sqlite3-wal")).unwrap().len();
    let before = written();
    for name in ["Floor Lamp", "None Such"] {
        gate.call("get_device_status", json!({"name": name})).await;
    }
    assert_eq!((gate.cli("audit").await["rows"].take(), written()), (json!([]), before));

    for number in 0..50 {
        gate.call("set_scene", json!({"name": format!("Scene {number}")})).await;
    }
    until(async || gate.cli("audit").await["rows"][0]["count"] == 50).await;
    assert_eq!(each(&gate.cli("audit").await["rows"], "detail"), ["set_scene: not_found"]);
    assert_eq!(gate.cli("audit verify").await["ok"], true);
}

#[tokio::test]
async fn the_log_keeps_to_its_size_and_still_verifies() {
    let gate = Gate::with(&format!(
        "{HTTP}[demo]\nhome = \"house.json\"\n{PEOPLE}[audit]\nmax_megabytes = 1"
    ));
    let lamps: Vec<_> = (0..200)
        .map(|n| json!({"entity_id": format!("light.l{n}"), "name": format!("{n:0>100}")}))
        .collect();
    std::fs::write(gate.path("house.json"), json!({"entities": lamps}).to_string()).unwrap();
    let gate = gate.started().await;
    for brightness in 1..=100 {
        gate.call("toggle_device", json!({"domain": "light", "brightness": brightness})).await;
    }
    let sql = "SELECT sum(pgsize) FROM dbstat WHERE name = 'audit'";
    let bytes: i64 = gate.database().query_row(sql, [], |row| row.get(0)).unwrap();
    assert!((1 << 19..=1 << 20).contains(&bytes), "{bytes} bytes");
    assert_eq!(gate.cli("audit verify").await["ok"], true);
    assert_says(&gate.cli("audit --limit 1").await["rows"][0]["detail"], "at 100% brightness");
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_left_alone() {
    let gate = Gate::demo("").await.killed().await;
    gate.database().execute_batch("PRAGMA user_version = 999").unwrap();
    let (code, _, errors) = gate.run(&["serve"], "").await;
    assert_eq!((code, errors.contains("newer Hearthgate")), (1, true), "{errors}");
}
