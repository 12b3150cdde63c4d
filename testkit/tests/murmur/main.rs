//! The Murmur back end, against a fake of the service, by each route.

mod collect;
mod faults;
mod inputs;
mod lifecycle;
mod verify;
mod workflows;

use testkit::murmur::{Murmur, Via};
use testkit::{Cmd, World};

/// The slug in every test.
const SLUG: &str = "helper";

struct Scene {
    world: World,
    murmur: Murmur,
}

impl Scene {
    fn new(via: Via) -> Self {
        let world = World::new();
        Self { murmur: Murmur::start(&world, via), world }
    }

    /// One scene for each route.
    fn each() -> impl Iterator<Item = Self> {
        Via::ALL.into_iter().map(Self::new)
    }

    fn spawn(&self, prompt: &str) -> Cmd {
        self.world.spawn().in_actions().flag("slug", SLUG).flag("prompt", prompt)
    }

    fn queue_add(&self, prompt: &str) -> Cmd {
        self.world.queue_add().in_actions().flag("slug", SLUG).flag("prompt", prompt)
    }

    fn kill(&self) -> Cmd {
        self.world.kill().in_actions().flag("slug", SLUG)
    }

    /// With an agent that is working on "first".
    fn working(self) -> Self {
        self.spawn("first").flag("on-idle", "sleep").flag("wait", "false").exits(0);
        self.murmur.take_calls();
        self
    }

    /// With an agent that answered "old" and fell asleep.
    fn asleep(self) -> Self {
        self.murmur.says("old");
        self.spawn("first").flag("on-idle", "sleep").exits(0);
        self.murmur.take_calls();
        self
    }

    /// The prompts that the agent has started on, and those that it has queued.
    fn prompts(&self) -> (Vec<String>, Vec<String>) {
        let agent = self.murmur.agent(SLUG);
        (agent.prompts, agent.queue.into())
    }
}
