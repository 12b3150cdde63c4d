//! Over random histories, a verification that uses stored builds ends as clean builds would.
//!
//! Each app prints a sum of numbers from its modules and from a dependency. Its build is as careless
//! as real ones are: it never removes an output, and notices only what its tool does.
//! `HISTORY_SEED=7` chooses another history.

use std::collections::{BTreeMap, BTreeSet};

use testkit::{Repo, World, json, tools};

const STEPS: usize = 12;
const NAMES: [&str; 6] = ["ant", "bee", "cat", "dog", "eel", "fox"];

#[derive(Clone)]
struct App {
    /// The expression that each module returns.
    modules: BTreeMap<&'static str, String>,
    /// The modules that the main program adds up, which need not exist.
    used: BTreeSet<&'static str>,
    dependency: u32,
}

struct Toolchain {
    build: &'static str,
    run: &'static str,
    cache: &'static [&'static str],
    files: fn(&App) -> Vec<(String, String)>,
}

const MAKE: Toolchain = Toolchain {
    build: "make -s",
    run: "out/app",
    cache: &["out"],
    files: |app| {
        let makefile = "out/app: $(patsubst src/%.c,out/%.o,$(wildcard src/*.c))\n\tcc -o $@ out/*.o\n\
            out/%.o: src/%.c\n\tmkdir -p out; cc -c -o $@ $<\n";
        let declared = joined(app, |name| format!("int {name}(void);\n"));
        let sum = joined(app, |name| format!(" + {name}()"));
        let include = "#include <stdio.h>\n#include \"dependency.h\"\n";
        let main = format!("{include}{declared}int main(void) {{ printf(\"%d\", STEP{sum}); }}\n");
        let header = format!("#define STEP {}\n", app.dependency);
        let module = |name: &str, value: &str| {
            format!("{include}int {name}(void) {{ return STEP * {value}; }}\n")
        };
        let own =
            [("Makefile", makefile.into()), ("src/main.c", main), ("src/dependency.h", header)];
        with_modules(app, own, "c", module)
    },
};

const CARGO: Toolchain = Toolchain {
    build: "cargo build --quiet --offline",
    run: "target/debug/app",
    cache: &["target"],
    files: |app| {
        let package =
            |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
        let uses = format!("[dependencies]\nstep.path = 'step{}'\n", app.dependency);
        let declared = joined(app, |name| format!("mod {name};\n"));
        let sum = joined(app, |name| format!(" + {name}::value()"));
        let main = format!("{declared}fn main() {{ print!(\"{{}}\", step::STEP{sum}) }}\n");
        let module =
            |_: &str, value: &str| format!("pub fn value() -> u32 {{ step::STEP * {value} }}\n");
        let own = [
            ("Cargo.toml", package("app") + &uses),
            ("src/main.rs", main),
            ("step1/Cargo.toml", package("step")),
            ("step1/src/lib.rs", "pub const STEP: u32 = 1;\n".into()),
            ("step2/Cargo.toml", package("step")),
            ("step2/src/lib.rs", "pub const STEP: u32 = 2;\n".into()),
        ];
        with_modules(app, own, "rs", module)
    },
};

const TSC: Toolchain = Toolchain {
    build: "test -d node_modules || install -D package.json node_modules/step/index.json\ntsc",
    run: "node dist/main.js",
    cache: &["dist", "node_modules"],
    files: |app| {
        let options = json!({"outDir": "dist", "rootDir": "src", "incremental": true, "lib": ["es5"],
            "tsBuildInfoFile": "dist/info", "skipLibCheck": true, "types": [], "module": "commonjs"});
        let sum = joined(app, |name| format!(" + require('./{name}').value"));
        let main = format!(
            "declare const require: any, console: any;\nconsole.log(require('step').step{sum});\nexport {{}};\n"
        );
        let module = |_: &str, value: &str| format!("export const value: number = {value};\n");
        let own = [
            ("tsconfig.json", json!({"compilerOptions": options, "include": ["src"]}).to_string()),
            ("package.json", json!({"step": app.dependency}).to_string()),
            ("src/main.ts", main),
        ];
        with_modules(app, own, "ts", module)
    },
};

fn joined(app: &App, each: impl Fn(&str) -> String) -> String {
    app.used.iter().map(|name| each(name)).collect()
}

fn with_modules(
    app: &App,
    own: impl IntoIterator<Item = (&'static str, String)>,
    extension: &str,
    module: impl Fn(&str, &str) -> String,
) -> Vec<(String, String)> {
    let file =
        |(name, value): (&&str, &String)| (format!("src/{name}.{extension}"), module(name, value));
    let own = own.into_iter().map(|(path, content)| (path.to_owned(), content));
    own.chain(app.modules.iter().map(file)).collect()
}

impl App {
    /// Makes one change, and says what it was. One in three is careless.
    fn change(&mut self, random: &mut fastrand::Rng) -> String {
        let old = random.choice(Vec::from_iter(self.modules.keys().copied())).unwrap();
        let free: Vec<_> = NAMES.into_iter().filter(|it| !self.modules.contains_key(it)).collect();
        let (value, is_careful) = (random.u32(100..999).to_string(), random.u8(..3) > 0);
        match (random.u8(..8), random.choice(free)) {
            (0, Some(new)) => {
                self.modules.insert(new, value);
                self.used.insert(new);
                format!("Add {new}")
            }
            (1, _) if self.modules.len() > 1 => {
                self.modules.remove(old);
                self.used.retain(|name| *name != old || !is_careful);
                format!("Delete {old}")
            }
            (2, Some(new)) => {
                let value = self.modules.remove(old).unwrap();
                self.modules.insert(new, value);
                if is_careful && self.used.remove(old) {
                    self.used.insert(new);
                }
                format!("Rename {old}")
            }
            (3, _) => {
                self.dependency = 3 - self.dependency;
                "Change the dependency".into()
            }
            (4, _) if !is_careful => {
                self.modules.insert(old, "(".into());
                format!("Break {old}")
            }
            _ => {
                self.modules.insert(old, value);
                format!("Edit {old}")
            }
        }
    }
}

impl Toolchain {
    /// Commits `app`, with what a clean build of it prints. Returns whether that build worked.
    fn commit(&self, repo: &Repo, app: &App, message: &str) -> bool {
        repo.sh("rm -rf src").exits(0);
        for (path, content) in (self.files)(app) {
            repo.write(&path, content);
        }
        let by_hand = repo.sh(&format!("set -e\n{}\n{} >expected", self.build, self.run)).run();
        repo.git(["clean", "-qfdX"]);
        repo.commit(message);
        by_hand.code == Some(0)
    }

    fn live(&self, world: &World) {
        let seed = std::env::var("HISTORY_SEED").map_or(1, |seed| seed.parse().unwrap());
        let (repo, mut random) = (world.repo("app"), fastrand::Rng::with_seed(seed));
        let run = format!("printed=$({}); test \"$printed\" = \"$(cat expected)\"", self.run);
        let check = json!({"name": "prints what a clean build does", "run": run});
        let policy = json!({"build": self.build, "cache": self.cache, "checks": [check]});
        repo.write(".proofrun/policy.yml", policy.to_string());
        repo.write(".gitignore", self.cache.join("\n") + "\nCargo.lock\n");
        let modules = BTreeMap::from_iter(NAMES[..3].iter().map(|name| (*name, "1".to_owned())));
        let mut merged = App { used: modules.keys().copied().collect(), modules, dependency: 1 };
        assert!(self.commit(&repo, &merged, "Start"));

        let (mut from_cache, mut blocked) = (0, 0);
        for step in 0..STEPS {
            repo.git(["checkout", "-qB", "change", "main"]);
            let mut app = merged.clone();
            let message = app.change(&mut random);
            let works = self.commit(&repo, &app, &message);
            let run = repo.spawn().args(["--agent", "none", "--base", "main"]).run();
            let wanted = Some(i32::from(!works));
            assert_eq!(run.code, wanted, "seed {seed}, step {step}: {message}\n{run}");
            from_cache += usize::from(run.text().contains("Building the head from the cache"));
            blocked += usize::from(!works);
            if works && random.bool() {
                repo.git(["branch", "-f", "main", "change"]);
                merged = app;
            }
        }
        assert!(
            seed != 1 || from_cache > 2 && blocked > 0,
            "{from_cache} cached, {blocked} blocked"
        );
    }
}

#[test]
fn make() {
    MAKE.live(&World::new());
}

#[test]
fn cargo() {
    CARGO.live(World::new().add_rust());
}

#[test]
fn tsc() {
    let world = World::new();
    let package = tools::package("typescript");
    world
        .sh(&format!("cp -r {} typescript; chmod +x typescript/bin/tsc", package.display()))
        .exits(0);
    world.add_to_path(&world.path("typescript/bin"));
    TSC.live(&world);
}
