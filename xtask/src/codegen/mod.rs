//! `cargo xtask codegen`: each flag is defined once, in clap, and the rest is written from that.

mod actions;
mod interface;
mod reference;
mod router;

use std::fs;
use std::path::Path;

use crate::Result;
use crate::project::{self, Run, command, root};
use interface::Interfaces;

#[derive(clap::Args)]
pub struct Codegen {
    /// Write nothing, and fail if a file is out of date
    #[arg(long)]
    check: bool,
}

impl Codegen {
    pub fn run(self) -> Result {
        let binaries = project::build()?;
        if self.check {
            return check(&binaries);
        }
        fs::create_dir_all(root().join("schemas"))?;
        for (path, text) in stale(&binaries)? {
            fs::write(root().join(&path), text)?;
            println!("Wrote {path}");
        }
        Ok(())
    }
}

pub fn check(binaries: &Path) -> Result {
    let paths: Vec<_> = stale(binaries)?.into_iter().map(|(path, _)| path).collect();
    if paths.is_empty() {
        return Ok(());
    }
    Err(format!("out of date: {}\nhelp: run `cargo xtask codegen`", paths.join(", ")).into())
}

/// Each generated file that differs from what it should be, with the text that it should have.
fn stale(binaries: &Path) -> Result<Vec<(String, String)>> {
    let all = Interfaces::load(binaries)?;
    let router = router::interface(&all)?;
    let mut files = vec![
        ("action.yml".to_owned(), router::action(&all, &router)?),
        ("docs/reference.md".to_owned(), reference::page(&all, &router)),
    ];
    for (folder, binary) in &all.0 {
        files.push((format!("{folder}/action.yml"), actions::single(folder, binary)));
    }
    for name in ["policy", "verdict"] {
        let schema =
            command(binaries.join("proofrun-verdict-gate")).args(["schema", name]).read()?;
        files.push((format!("schemas/{name}.json"), schema));
    }
    files.retain(|(path, text)| fs::read_to_string(root().join(path)).ok().as_ref() != Some(text));
    Ok(files)
}
