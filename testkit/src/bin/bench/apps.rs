//! An app with real dependencies, which prints the price of some items.

use std::env;
use std::time::Duration;

use testkit::{Repo, World};

use crate::project::Check;

/// How long a command that installs or builds an app may take.
pub const BUILD_LIMIT: Duration = Duration::from_secs(15 * 60);
const PNPM: &str = "pnpm@10.34.11";
/// How this machine reaches the package registries.
const REGISTRY_VARIABLES: &str = "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS PIP_CERT \
    CARGO_HTTP_CAINFO PIP_INDEX_URL NPM_CONFIG_REGISTRY HTTPS_PROXY https_proxy NO_PROXY no_proxy";

pub struct App {
    pub name: &'static str,
    /// Puts the toolchain on `PATH`.
    pub add_tools: fn(&World),
    /// Writes the lock file, and fills the package store as a runner's cache would.
    pub prepare: &'static str,
    pub build: &'static str,
    /// The command that takes a number of items.
    pub price: &'static str,
    pub files: &'static [(&'static str, &'static str)],
    /// The two files that the change edits. `BULK_LINE` and `DISCOUNT` stand for what it adds.
    pub sources: [(&'static str, &'static str); 2],
    /// `COUNT` stands for the number of items from which there is a discount.
    pub bulk_line: &'static str,
    pub discount: &'static str,
}

impl App {
    /// Writes the app, with no discount, into a new repository.
    pub fn create(&self, world: &World) -> Repo {
        self.create_with(world, |_| {})
    }

    /// The same, with whatever `add_files` writes.
    pub fn create_with(&self, world: &World, add_files: impl FnOnce(&Repo)) -> Repo {
        for name in REGISTRY_VARIABLES.split_whitespace() {
            if let Some(value) = env::var_os(name) {
                world.set_env(name, value);
            }
        }
        (self.add_tools)(world);
        let repo = world.repo("app");
        for (path, content) in self.files {
            repo.write(path, content);
        }
        self.write_sources(&repo, "", "");
        add_files(&repo);
        repo.sh(self.prepare).limit(BUILD_LIMIT).exits(0);
        repo
    }

    pub fn check(&self, items: usize, cents: usize) -> Check {
        (format!("cents {cents}"), format!("{} {items}", self.price))
    }

    /// Takes 100 cents off an order of `count` items or more.
    pub fn give_discount(&self, repo: &Repo, count: usize) {
        let bulk_line = self.bulk_line.replace("COUNT", &count.to_string());
        self.write_sources(repo, &bulk_line, self.discount);
    }

    fn write_sources(&self, repo: &Repo, bulk_line: &str, discount: &str) {
        for (path, template) in self.sources {
            repo.write(
                path,
                template.replace("BULK_LINE", bulk_line).replace("DISCOUNT", discount),
            );
        }
    }
}

pub fn add_pnpm(world: &World) {
    let folder = world.add_tool("node").add_tool("npm").mkdir("tools/pnpm");
    world.command("npm").args(["install", "--global", PNPM]).flag("prefix", &folder).exits(0);
    world.add_to_path(&folder.join("bin"));
}

pub const CARGO_PROJECT: App = App {
    name: "Cargo",
    add_tools: |world| _ = world.add_rust(),
    prepare: "cargo fetch",
    build: "cargo build --locked",
    price: "target/debug/price",
    files: &[
        (".gitignore", "target\n"),
        (
            "Cargo.toml",
            "[package]\nname = 'price'\nversion = '1.0.0'\nedition = '2021'\n\n\
             [dependencies]\nserde_json = '=1.0.158'\n",
        ),
    ],
    sources: [
        ("src/rules.rs", "pub const RATE: u32 = 100;\nBULK_LINE"),
        (
            "src/main.rs",
            "mod rules;\n\nfn main() {\n    \
             let items: u32 = serde_json::from_str(&std::env::args().nth(1).unwrap()).unwrap();\n    \
             println!(\"cents {}\", items * rules::RATEDISCOUNT);\n}\n",
        ),
    ],
    bulk_line: "pub const BULK: u32 = COUNT;\n",
    discount: " - if items >= rules::BULK { 100 } else { 0 }",
};
