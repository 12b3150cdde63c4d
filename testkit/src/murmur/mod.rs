//! A fake Murmur: its hosted MCP server, its CLI and the CLI's image, over one set of agents.
//!
//! Where Murmur's behaviour is not known, the fake does the least convenient thing. Its catalog
//! has the personas `verifier` and `reviewer`.

mod cli;
mod mcp;
mod service;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Map, Value};
pub use service::Agent;
use service::Service;

use crate::World;
use crate::http::{Response, Server};

/// How a turn ends. A turn with no reply scripted runs until there is one.
#[derive(Clone, Debug)]
pub enum Reply {
    Text(String),
    /// A structured output.
    Json(Value),
    /// An output with `isError`.
    Error(String),
    /// The agent goes to this phase, such as `FAILED`, with no new output.
    Ends(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub enum Outage {
    /// A rate limit.
    Busy,
    /// A server error, before the call has any effect.
    Down,
    /// The call takes effect, and the connection drops.
    ReplyLost,
}

/// What the MCP server offers.
#[derive(Clone, Copy, Debug, Default)]
pub enum Tools {
    /// Only what the hosted server is known to have: `spawn`, `wait` and `status`.
    Hosted,
    /// What the stdio server documents.
    #[default]
    Stdio,
    /// Everything that the CLI can do.
    Full,
}

/// How proofrun reaches the fake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Json,
    EventStream,
    Cli,
    Docker,
}

impl Via {
    pub const ALL: [Self; 4] = [Self::Json, Self::EventStream, Self::Cli, Self::Docker];
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    /// A tool's name, or `tools/list`.
    pub name: String,
    /// By their MCP names.
    pub arguments: Map<String, Value>,
    /// For the CLI: the whole command line.
    pub argv: Vec<String>,
    /// For the CLI: its environment.
    pub env: BTreeMap<String, String>,
}

pub struct Murmur {
    server: Server,
    service: Arc<Mutex<Service>>,
}

impl Murmur {
    pub const KEY: &str = "mur_dummy";
    pub const WORKSPACE: &str = "shop";

    /// Starts the fake, and points the world's commands at it through an action's inputs.
    pub fn start(world: &World, via: Via) -> Self {
        let service = Arc::new(Mutex::new(Service::default()));
        let shared = service.clone();
        let server = Server::start(move |request| {
            let service = &mut shared.lock().unwrap();
            match &*request.path {
                "/mcp" => mcp::serve(service, &request),
                "/program" => {
                    Some(Response::new(200, "text/plain", cli::serve(service, &request.body)))
                }
                _ => Some(Response::new(404, "text/plain", "agent not found")),
            }
        });
        let murmur = Self { server, service };
        murmur.service().streams = via == Via::EventStream;
        let program = if via == Via::Docker { "docker" } else { "murmur" };
        world.script(format!("bin/{program}"), &cli::script(&murmur.url(), program));
        if matches!(via, Via::Json | Via::EventStream) {
            world.set_env("PROOFRUN_INPUT_API_URL", murmur.url());
        }
        world.set_env("PROOFRUN_INPUT_WORKSPACE", Self::WORKSPACE);
        world.set_env("PROOFRUN_API_KEY", Self::KEY);
        murmur
    }

    /// The base URL of the MCP server.
    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn offers(&self, tools: Tools) -> &Self {
        self.service().tools = tools;
        self
    }

    /// Lets `force_new` replace a live agent. Otherwise that fails.
    pub fn force_new_replaces(&self) -> &Self {
        self.service().force_new_replaces = true;
        self
    }

    /// Scripts the end of the next turn that has none.
    pub fn reply(&self, reply: Reply) -> &Self {
        self.service().replies.push_back(reply);
        self
    }

    pub fn says(&self, text: &str) -> &Self {
        self.reply(Reply::Text(text.to_owned()))
    }

    /// Spoils the next call of this name.
    pub fn spoil(&self, call: &str, outage: Outage) -> &Self {
        self.service().outages.push_back((call.to_owned(), outage));
        self
    }

    #[track_caller]
    pub fn agent(&self, slug: &str) -> Agent {
        self.service().agents.get(slug).cloned().expect("Murmur has that agent")
    }

    /// The calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.service().calls)
    }

    /// Their names.
    pub fn take_names(&self) -> Vec<String> {
        self.take_calls().into_iter().map(|call| call.name).collect()
    }

    fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }
}
