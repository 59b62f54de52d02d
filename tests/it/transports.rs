//! What the transports let in, and what they push out.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

fn ping() -> Value {
    rpc(1, "ping", json!({}))
}

#[tokio::test]
async fn lan_names_work_and_foreign_hosts_and_origins_do_not() {
    let gate = Gate::with(&format!(
        "{HTTP}allowed_hosts = [\"https://Gate.example.org/\"]\n[demo]\n{PEOPLE}"
    ))
    .started()
    .await;
    for (host, origin, allowed) in [
        ("homeassistant.local:8765", None, true),
        ("raspberrypi", None, true),
        ("a0d7b954-hearthgate:8765", None, true),
        ("192.168.1.20:8765", Some("http://192.168.1.20:8765"), true),
        ("[fd00::1]:8765", None, true),
        ("gate.example.org", Some("https://gate.example.org"), true),
        ("evil.example.com", None, false),
        ("192.168.1.20.evil.example.com", None, false),
        ("evil.example.com", Some("http://evil.example.com"), false),
        ("localhost:8765", Some("http://evil.example.com"), false),
        ("localhost:8765", Some("null"), false),
        ("192.168.1.20:8765", Some("http://192.168.1.20:8123"), false),
    ] {
        for (method, path, holder) in
            [(Method::POST, "/mcp", "main"), (Method::GET, "/api/confirmations", "parent")]
        {
            let request = gate.request(method, path, holder).header("Host", host).json(&ping());
            let (status, reply) = send(
                origin
                    .into_iter()
                    .fold(request, |request, origin| request.header("Origin", origin)),
            )
            .await;
            assert_eq!(status, if allowed { 200 } else { 403 }, "{host} {origin:?}");
            assert_eq!(reply.to_string().contains("http.allowed_hosts"), !allowed);
        }
    }
}

#[tokio::test]
async fn a_transport_mismatch_does_not_look_like_a_bad_token() {
    let gate = Gate::demo("").await;
    for path in ["/sse", "/mcp/sse"] {
        let (_, reply) = send(gate.request(Method::POST, path, "main").json(&ping())).await;
        assert_eq!(reply["result"], json!({}));
        assert_eq!(gate.request(Method::GET, path, "main").send().await.unwrap().status(), 200);
    }
    assert_eq!(send(gate.request(Method::GET, "/mcp", "main")).await.0, 405);
    assert_eq!(send(gate.http.get(format!("{}/sse", gate.url))).await.0, 401);
    assert_eq!(send(gate.http.get(format!("{}/healthz", gate.url))).await.0, 200);
}

#[tokio::test]
async fn arguments_need_not_come_as_an_object() {
    let gate = Gate::demo("").await;
    let mut sessions = Session::both(&gate, "main").await;
    let forms = [
        (json!(null), true),
        (json!(""), true),
        (json!([]), true),
        (json!(r#"{"limit":1}"#), false),
    ];
    for (arguments, is_complete) in forms {
        assert_eq!(gate.call("list_devices", arguments.clone()).await["complete"], is_complete);
        for session in &mut sessions {
            assert_eq!(
                session.call("list_devices", arguments.clone()).await["complete"],
                is_complete
            );
        }
    }
    let nameless = gate.rpc("main", "initialize", json!({"protocolVersion": "2025-06-18"})).await;
    assert_says(&nameless["error"]["message"], "lacks a parameter");
}

#[tokio::test]
async fn an_sse_session_belongs_to_its_agent() {
    let gate = Gate::demo("").await;
    let Session::Sse { path, events, .. } = Session::sse(&gate, "main").await else {
        unreachable!()
    };
    let post = async |agent| send(gate.request(Method::POST, &path, agent).json(&ping())).await.0;
    assert_eq!([post("other").await, post("nobody").await, post("main").await], [404, 401, 202]);
    drop(events);
    until(async || post("main").await == 404).await;
}

#[tokio::test]
async fn a_batch_is_answered_as_one() {
    let gate = Gate::demo("").await;
    let batch = json!([ping(), {"jsonrpc": "2.0", "method": "notifications/initialized"}, rpc(2, "tools/list", json!({}))]);
    let mut replies = vec![send(gate.request(Method::POST, "/mcp", "main").json(&batch)).await.1];
    for mut session in Session::both(&gate, "main").await {
        session.send(&batch).await;
        replies.push(session.next().await.unwrap());
    }
    for reply in replies {
        let mut ids: Vec<_> =
            reply.as_array().unwrap().iter().map(|reply| reply["id"].as_u64()).collect();
        ids.sort();
        assert_eq!(ids, [Some(1), Some(2)]);
    }
}

#[tokio::test]
async fn a_subscriber_hears_of_its_devices_until_it_unsubscribes() {
    let gate = Gate::demo("").await;
    let uri = json!({"uri": "hearthgate://device/light.floor_lamp"});
    let toggle =
        async |name| gate.write("toggle_device", json!({"name": name, "state": "toggle"})).await;
    for mut session in Session::both(&gate, "main").await {
        assert_eq!(session.ask("resources/subscribe", uri.clone()).await["result"], json!({}));
        toggle("Ceiling Light").await;
        let state = toggle("Floor Lamp").await["results"][0]["observed"]["state"].take();
        assert_eq!(session.next().await.unwrap()["params"], uri);
        assert_says(
            &session.ask("resources/read", uri.clone()).await["result"]["contents"][0]["text"],
            &format!("\"state\":{state}"),
        );
        session.ask("resources/unsubscribe", uri.clone()).await;
        toggle("Floor Lamp").await;
        assert_eq!(session.ask("ping", json!({})).await["result"], json!({}));
    }
}

#[tokio::test]
async fn a_2026_stream_keeps_to_the_scope_and_ends_at_revocation() {
    let gate = Gate::demo("[[agents]]\nname = \"third\"\nscopes = [\"home\"]\ntoken_env = \"THIRD\"\nareas = [\"Kitchen\"]").await;
    let uris = ["hearthgate://device/light.ceiling", "hearthgate://device/light.kitchen"];
    let params = json!({"notifications": {"resourceSubscriptions": uris}, "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    }});
    let request =
        gate.request(Method::POST, "/mcp", "third").header("MCP-Protocol-Version", "2026-07-28");
    let mut events = Events::of(request.header("Mcp-Method", "subscriptions/listen").json(&rpc(
        1,
        "subscriptions/listen",
        params,
    )))
    .await;
    assert!(events.next().await.unwrap().contains("acknowledged"));
    for name in ["Ceiling Light", "Kitchen Lights"] {
        gate.write("toggle_device", json!({"name": name, "state": "off"})).await;
    }
    assert!(events.next().await.unwrap().contains("light.kitchen"));
    gate.cli("agent revoke third").await;
    assert!(events.next().await.unwrap().contains("\"result\""));
    assert_eq!(events.next().await, None);
}

#[tokio::test]
async fn tls_is_served_from_a_certificate_file() {
    let mut gate = Gate::with(&format!(
        "{HTTP}cert_file = \"cert.pem\"\nkey_file = \"key.pem\"\n[demo]\n{PEOPLE}"
    ));
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(gate.path("cert.pem"), made.cert.pem()).unwrap();
    std::fs::write(gate.path("key.pem"), "not a key").unwrap();
    let (code, _, errors) = gate.run(&["serve"], "").await;
    assert_eq!((code, errors.contains("key.pem: holds no private key")), (2, true), "{errors}");

    std::fs::write(gate.path("key.pem"), made.signing_key.serialize_pem()).unwrap();
    gate.http = http_client(Some(&gate.path("cert.pem")));
    let gate = gate.started().await;
    assert!(gate.url.starts_with("https://"));
    assert_eq!(gate.write("set_scene", json!({"name": "Movie Night"})).await["status"], "done");
}
