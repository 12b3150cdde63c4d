//! Murmur's agents, as both of its interfaces see them.
//!
//! Time passes only when someone looks: each read of an agent moves it one step. After a
//! follow-up, the first step still shows it at rest, with an empty queue and its last output.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Map, Value, json};

use super::{Call, Murmur, Outage, Reply, Tools};

const PERSONAS: [&str; 2] = ["verifier", "reviewer"];
const STEPS: [&str; 3] = ["STARTING", "A_LATER_RELEASES_PHASE", "RUNNING"];

/// A gRPC code and its message.
pub struct Refusal(pub &'static str, pub String);
pub type Outcome<T> = Result<T, Refusal>;

#[derive(Clone, Debug, Default)]
pub struct Agent {
    /// Without `PHASE_`.
    pub phase: String,
    /// What it was spawned with, and what follow-ups have changed since, by their MCP names.
    pub settings: Map<String, Value>,
    /// Every prompt that it has started on.
    pub prompts: Vec<String>,
    pub queue: VecDeque<String>,
    /// The steps left in its turn.
    steps: VecDeque<&'static str>,
    working: bool,
    output: Option<Value>,
}

#[derive(Default)]
pub struct Service {
    pub agents: BTreeMap<String, Agent>,
    pub replies: VecDeque<Reply>,
    pub outages: VecDeque<(String, Outage)>,
    pub calls: Vec<Call>,
    pub tools: Tools,
    pub streams: bool,
    pub force_new_replaces: bool,
}

impl Agent {
    fn ended(&self) -> bool {
        matches!(&*self.phase, "COMPLETED" | "FAILED" | "CANCELED")
    }

    /// Takes the next prompt, before its phase shows it.
    fn start(&mut self) {
        if let Some(prompt) = (!self.working).then(|| self.queue.pop_front()).flatten() {
            self.prompts.push(prompt);
            (self.working, self.steps) = (true, STEPS.into());
        }
    }

    fn stop(&mut self, phase: &str) {
        (self.working, self.phase) = (false, phase.to_owned());
        self.start();
    }

    fn finish(&mut self, reply: Reply) {
        let output = match reply {
            Reply::Text(text) => json!({"response": text}),
            Reply::Json(value) => {
                json!({"response": "Done.", "structuredOutput": value.to_string()})
            }
            Reply::Error(text) => json!({"response": text, "isError": true}),
            Reply::Ends(phase) => return self.stop(phase),
        };
        self.output = Some(output);
        self.stop(match self.settings.get("on_idle").and_then(Value::as_str) {
            _ if !self.queue.is_empty() => "TASK_COMPLETE",
            Some("terminate") => "COMPLETED",
            Some("keep_alive") => "IDLE",
            _ => "SLEEPING",
        });
    }

    fn status(&self) -> Value {
        let mut status = json!({"phase": format!("PHASE_{}", self.phase), "vm": {"id": 1}});
        if let Some(output) = &self.output {
            status["output"] = output.clone();
        }
        if !self.queue.is_empty() {
            status["queuedFollowUps"] = json!(self.queue);
        }
        if self.working {
            status["currentDescription"] = json!(self.prompts.last());
        }
        status
    }
}

impl Service {
    /// The outage, if any, that is due for this call.
    pub fn outage(&mut self, name: &str) -> Option<Outage> {
        let due = self.outages.iter().position(|(call, _)| call == name)?;
        self.outages.remove(due).map(|(_, outage)| outage)
    }

    /// Runs one call. Arguments go by their MCP names.
    pub fn run(&mut self, name: &str, key: &str, arguments: &Map<String, Value>) -> Outcome<Value> {
        let text = |name| arguments.get(name).and_then(Value::as_str).unwrap_or_default();
        let is = |name| arguments.get(name) == Some(&json!(true));
        let (slug, persona) = (text("slug"), text("agent"));
        if key != Murmur::KEY {
            return Err(Refusal("Unauthenticated", format!("agent \"{slug}\" not found")));
        } else if text("workspace") != Murmur::WORKSPACE {
            let message = format!("workspace \"{}\" not found", text("workspace"));
            return Err(Refusal("NotFound", message));
        } else if !persona.is_empty() && !PERSONAS.contains(&persona) {
            return Err(Refusal("NotFound", format!("agent \"{persona}\" not found in catalog")));
        }
        let id = format!("github_oauth/acme/w/{}/{slug}", Murmur::WORKSPACE);
        if name == "spawn" {
            self.make_room(slug, &id, is("force_new"))?;
            let mut agent = Agent { phase: "STARTING".into(), ..Agent::default() };
            agent.settings = arguments.clone();
            agent.queue.push_back(text("description").to_owned());
            agent.start();
            self.agents.insert(slug.to_owned(), agent);
            return Ok(json!({"slug": slug, "dashboard_url": "https://murmur.example/a"}));
        }
        let missing = || Refusal("NotFound", format!("agent \"{id}\" not found"));
        let agent = self.agents.get_mut(slug).ok_or_else(missing)?;
        match name {
            "status" => {
                let status = agent.status();
                step(agent, &mut self.replies);
                Ok(status)
            }
            "wait" => {
                // Like the service, it returns at once if the agent reads as at rest.
                let stale = !STEPS.contains(&&*agent.phase);
                let before = agent.status();
                step(agent, &mut self.replies);
                Ok(if stale { before } else { agent.status() })
            }
            "kill" => {
                if !agent.ended() {
                    agent.queue.clear();
                    agent.stop("CANCELED");
                }
                Ok(format!("killed {slug}").into())
            }
            _ if agent.ended() => {
                Err(Refusal("FailedPrecondition", format!("{id} is not running — spawn it first")))
            }
            "clear_queue" => Ok(json!({"cleared": agent.queue.drain(..).count()})),
            "interrupt" if !agent.working => Err(Refusal("FailedPrecondition", "no turn".into())),
            "interrupt" => {
                agent.stop("IDLE");
                Ok(format!("interrupt sent to {slug}").into())
            }
            _ => {
                if is("preempt") {
                    agent.queue.clear();
                    agent.stop("IDLE");
                }
                let sticky =
                    |name: &String| ["agent", "model", "reasoning_effort"].contains(&&**name);
                agent.settings.extend(arguments.clone().into_iter().filter(|(it, _)| sticky(it)));
                agent.queue.push_back(text("description").to_owned());
                agent.start();
                Ok(format!("follow-up sent to {slug}").into())
            }
        }
    }

    fn make_room(&self, slug: &str, id: &str, force_new: bool) -> Outcome<()> {
        match self.agents.get(slug).map(Agent::ended) {
            Some(false) if !(force_new && self.force_new_replaces) => {
                Err(Refusal("AlreadyExists", format!("{id} is already running")))
            }
            Some(true) if !force_new => Err(Refusal("FailedPrecondition", format!("{id} is dead"))),
            _ => Ok(()),
        }
    }
}

fn step(agent: &mut Agent, replies: &mut VecDeque<Reply>) {
    match agent.steps.pop_front().filter(|_| agent.working) {
        Some(phase) => agent.phase = phase.to_owned(),
        None if agent.working => replies.pop_front().into_iter().for_each(|it| agent.finish(it)),
        None => {}
    }
}
