//! A network namespace in which every address is a stand-in. It has no route to the real network.
//!
//! `servers.py` lists its names, addresses and ports.

use crate::{Cmd, Running, World, tools};

/// The machine's proxy, with the login that it requires.
pub const PROXY: &str = "http://me:s3cret-l0gin@proxy.corp.test:3128";
/// The same, but it refuses addresses, and tunnels only to port 443.
pub const STRICT_PROXY: &str = "http://me:s3cret-l0gin@proxy.corp.test:3129";

const SET_UP: &str = r#"
PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
for address in 11.0.0.1 10.0.0.1 10.0.0.2 10.0.0.3 169.254.7.7; do ip address add $address/32 dev lo; done
for file in hosts resolv.conf nsswitch.conf; do mount --bind $file /etc/$file; done
exec python3 servers.py
"#;

pub struct Internet {
    world: World,
    servers: Running,
}

impl Internet {
    pub fn start(world: &World) -> Self {
        world.write("internet/servers.py", include_str!("servers.py"));
        world.write("internet/hosts", "127.0.0.1 localhost alias.test\n10.0.0.1 db\n");
        world.write("internet/resolv.conf", "nameserver 127.0.0.53\n");
        world.write("internet/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
        world.write("internet/log", "");
        let unshare = world.command(tools::path("unshare")).cwd("internet");
        let servers =
            unshare.args(["--map-root-user", "--net", "--mount", "bash", "-ec", SET_UP]).start();
        servers.until_it_says("ready");
        Self { world: world.clone(), servers }
    }

    /// Has `command` run on this network, as a user who is not root.
    pub fn enter(&self, command: Cmd) -> Cmd {
        let pid = self.servers.pid().to_string();
        let enter = ["--preserve-credentials", "--user", "--net", "--mount", "--target", &pid];
        // Entering a mount namespace moves a process to its root folder.
        let unshare = ["bash", "-c", r#"cd "$FOLDER"; exec unshare "$@""#, "-"];
        let user = ["--map-user=1000", "--map-group=1000"];
        command
            .under(tools::path("nsenter"), enter.into_iter().chain(unshare).chain(user))
            .under(tools::path("bash"), ["-c", r#"FOLDER=$PWD exec "$@""#, "-"])
    }

    /// What the servers have seen, one line each: `lookup NAME`, `connect ADDRESS:PORT` or
    /// `proxy METHOD TARGET`.
    pub fn log(&self) -> String {
        self.world.read("internet/log")
    }

    /// From now on, the machine has IPv6.
    pub fn add_ipv6(&self) {
        let pid = self.servers.pid().to_string();
        let enter = ["--preserve-credentials", "--user", "--net", "--target", &pid];
        let add = "PATH=$PATH:/usr/sbin:/sbin ip address add 2600::1/128 dev lo nodad";
        self.world.sh(add).under(tools::path("nsenter"), enter).exits(0);
    }

    /// From now on, only the proxy can resolve public names.
    pub fn hide_public_names(&self) {
        self.world.write("internet/hide-public-names", "");
    }
}
