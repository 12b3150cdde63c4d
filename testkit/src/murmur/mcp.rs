//! The hosted MCP server.

use serde_json::{Map, Value, json};

use super::service::{Refusal, Service};
use super::{Call, Outage, Tools};
use crate::http::{Request, Response};

const SPAWN: &str = "description agent out model reasoning_effort purpose output_schema on_idle";

/// Each tool, with its arguments besides `slug` and `workspace`.
fn tools(set: Tools) -> Vec<(&'static str, String)> {
    let mut tools = vec![("wait", "timeout_seconds".into()), ("status", String::new())];
    let queue_add = match set {
        Tools::Hosted => return [tools, vec![("spawn", SPAWN.into())]].concat(),
        Tools::Stdio => "description agent tasks",
        Tools::Full => "description agent tasks preempt model reasoning_effort",
    };
    tools.push(("spawn", format!("{SPAWN} force_new resurrect tags")));
    tools.push(("queue_add", queue_add.into()));
    tools.extend(["interrupt", "clear_queue", "kill"].map(|name| (name, String::new())));
    tools
}

pub fn serve(service: &mut Service, request: &Request) -> Option<Response> {
    let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let well_formed = request.method == "POST"
        && header("content-type") == "application/json"
        && header("accept").contains("application/json")
        && body["jsonrpc"] == "2.0";
    if !well_formed {
        return Some(Response::new(400, "text/plain", "Bad Request"));
    }
    let name = body["params"]["name"].as_str().or(body["method"].as_str()).unwrap_or_default();
    let arguments = body["params"]["arguments"].as_object().cloned().unwrap_or_default();
    service.calls.push(Call { name: name.into(), arguments: arguments.clone(), ..Call::default() });

    let outage = service.outage(name);
    match outage {
        Some(Outage::Busy) => {
            return Some(Response::new(429, "text/plain", "Slow down").header("retry-after", "0"));
        }
        Some(Outage::Down) => return Some(Response::new(503, "text/html", "<h1>Down</h1>")),
        _ => {}
    }
    let key = header("authorization").strip_prefix("Bearer ").unwrap_or_default();
    let mut reply = match name {
        "tools/list" => json!({"result": list(service.tools, body["params"]["cursor"].as_str())}),
        _ => call(service, name, key, arguments),
    };
    (reply["jsonrpc"], reply["id"]) = ("2.0".into(), body["id"].clone());
    let response = if service.streams {
        let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {}});
        let lines = format!("{reply:#}").replace('\n', "\r\ndata: ");
        let stream = format!(": hi\r\n\r\ndata:{progress}\r\n\r\nid: 1\r\ndata: {lines}\r\n\r\n");
        Response::new(200, "text/event-stream; charset=utf-8", stream)
    } else {
        Response::new(200, "application/json", reply.to_string())
    };
    outage.is_none().then_some(response)
}

/// In two pages.
fn list(set: Tools, cursor: Option<&str>) -> Value {
    let describe = |(name, arguments): (&str, String)| {
        let arguments = arguments.split_whitespace().chain(["slug", "workspace"]);
        let properties: Map<_, _> = arguments.map(|name| (name.to_owned(), json!({}))).collect();
        json!({"name": name, "inputSchema": {"type": "object", "properties": properties}})
    };
    let tools: Vec<_> = tools(set).into_iter().map(describe).collect();
    match cursor {
        None => json!({"tools": tools[..2], "nextCursor": "rest"}),
        Some(_) => json!({"tools": tools[2..]}),
    }
}

fn call(service: &mut Service, name: &str, key: &str, mut arguments: Map<String, Value>) -> Value {
    let Some((_, known)) = tools(service.tools).into_iter().find(|(tool, _)| *tool == name) else {
        return json!({"error": {"code": -32602, "message": format!("tool '{name}' not found")}});
    };
    // An argument that it does not know is dropped without a word.
    arguments.retain(|name, _| known.split(' ').chain(["slug", "workspace"]).any(|it| it == name));
    let invalid = |(name, value): (&String, &Value)| match &**name {
        "on_idle" => !matches!(value.as_str(), Some("terminate" | "sleep" | "keep_alive")),
        "timeout_seconds" => !value.as_u64().is_some_and(|seconds| (1..=30).contains(&seconds)),
        "force_new" | "preempt" => !value.is_boolean(),
        "tags" => !value.is_array(),
        _ => value.as_str().is_none_or(str::is_empty),
    };
    let outcome = match arguments.iter().find(|argument| invalid(*argument)) {
        Some((name, value)) => Err(Refusal("InvalidArgument", format!("bad {name}: {value}"))),
        None => service.run(name, key, &arguments),
    };
    let is_error = outcome.is_err();
    let text = match outcome {
        Ok(Value::String(text)) => text,
        Ok(value) => value.to_string(),
        Err(Refusal("NotFound", message)) => message,
        Err(Refusal(code, message)) => format!("rpc error: code = {code} desc = {message}"),
    };
    json!({"result": {"content": [{"type": "text", "text": text}], "isError": is_error}})
}
