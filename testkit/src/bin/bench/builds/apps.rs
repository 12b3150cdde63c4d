//! Four apps whose clean build takes over half a minute on two cores. Each prints a price.

use testkit::{Repo, json};

use crate::apps::{App, add_pnpm};

pub struct SlowApp {
    pub app: App,
    /// The policy's `cache`.
    pub cache: &'static [&'static str],
    /// Whether its build does less when it finds what an earlier one made.
    pub is_incremental: bool,
    /// Writes the part that takes the time.
    pub generate: fn(&Repo, Scale),
}

/// How large the apps are, in percent of their usual size.
#[derive(Clone, Copy)]
pub struct Scale(pub usize);

impl Scale {
    fn of(self, count: usize) -> usize {
        (count * self.0).div_ceil(100)
    }
}

pub const ALL: [SlowApp; 4] = [CARGO, MAKE, VITE, DJANGO];

/// Joins `count` copies of a text, each with its number in place of `NUMBER`.
fn numbered(template: &str, count: usize) -> String {
    (0..count).map(|number| template.replace("NUMBER", &number.to_string())).collect()
}

const CARGO: SlowApp = SlowApp {
    app: App {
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
                 [dependencies]\ncatalog = {path = 'catalog'}\n\n[workspace]\n",
            ),
        ],
        sources: [
            ("src/rules.rs", "pub const RATE: u32 = 100;\nBULK_LINE"),
            (
                "src/main.rs",
                "mod rules;\n\nfn main() {\n    catalog::load();\n    \
                 let items: u32 = std::env::args().nth(1).unwrap().parse().unwrap();\n    \
                 println!(\"cents {}\", items * rules::RATEDISCOUNT);\n}\n",
            ),
        ],
        bulk_line: "pub const BULK: u32 = COUNT;\n",
        discount: " - if items >= rules::BULK { 100 } else { 0 }",
    },
    cache: &["target"],
    is_incremental: true,
    generate: write_crates,
};

const CRATES: usize = 38;
const TYPES_IN_A_CRATE: usize = 40;
const SERDE: &str = "serde = {version = '=1.0.230', features = ['derive']}\n\
    serde_json = '=1.0.158'\n";
/// Further dependencies, each with a statement that uses it.
const RUST_LIBRARIES: [(&str, &str); 3] = [
    ("clap = '=4.6.10'", "clap::Command::new(\"price\").render_usage();"),
    ("regex = '=1.13.2'", "regex::Regex::new(\"^[0-9]+$\").unwrap();"),
    ("toml = '=1.2.3'", "\"rate = 100\".parse::<toml::Table>().unwrap();"),
];
const RUST_TYPE: &str = "
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ItemNUMBER { name: String, cents: u32, tags: Vec<String>, weight: Option<f64> }

fn loadNUMBER() {
    let json = serde_json::to_string(&ItemNUMBER::default()).unwrap();
    assert_eq!(serde_json::from_str::<ItemNUMBER>(&json).unwrap(), ItemNUMBER::default());
}
";

fn write_crates(repo: &Repo, scale: Scale) {
    let write = |name: &str, dependencies: &str, items: &str, statements: &str| {
        let package = format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
        let manifest = format!("{package}\n[dependencies]\n{dependencies}");
        repo.write(&format!("{name}/Cargo.toml"), manifest);
        let source = format!("{items}\npub fn load() {{\n{statements}}}\n");
        repo.write(&format!("{name}/src/lib.rs"), source);
    };
    let count = scale.of(CRATES);
    let types = numbered(RUST_TYPE, TYPES_IN_A_CRATE);
    let calls = numbered("    loadNUMBER();\n", TYPES_IN_A_CRATE);
    for number in 0..count {
        write(&format!("part{number}"), SERDE, &types, &calls);
    }
    let mut dependencies = numbered("partNUMBER = {path = '../partNUMBER'}\n", count);
    let mut statements = numbered("    partNUMBER::load();\n", count);
    for (library, statement) in RUST_LIBRARIES.iter().take(RUST_LIBRARIES.len() * scale.0 / 100) {
        dependencies += &format!("{library}\n");
        statements += &format!("    {statement}\n");
    }
    write("catalog", &dependencies, "", &statements);
}

const MAKE: SlowApp = SlowApp {
    app: App {
        name: "make",
        add_tools: |_| {},
        prepare: "true",
        build: "make --jobs $(nproc)",
        price: "out/price",
        files: &[
            (".gitignore", "out\n"),
            (
                "Makefile",
                "out/price: $(patsubst src/%.c,out/%.o,$(wildcard src/*.c))\n\t@cc -o $@ $^\n\n\
                 out/%.o: src/%.c\n\t@mkdir -p out\n\tcc -O2 -g -c -o $@ $<\n",
            ),
        ],
        sources: [
            ("src/rules.c", "const int RATE = 100;\nBULK_LINE"),
            (
                "src/main.c",
                "#include <stdio.h>\n#include <stdlib.h>\n\nextern const int RATE, BULK;\n\n\
                 int main(int count, char **words) {\n    int items = atoi(words[1]);\n    \
                 printf(\"cents %d\\n\", items * RATEDISCOUNT);\n}\n",
            ),
        ],
        bulk_line: "const int BULK = COUNT;\n",
        discount: " - (items >= BULK ? 100 : 0)",
    },
    cache: &["out"],
    is_incremental: true,
    generate: write_c_files,
};

const C_FILES: usize = 190;
const FUNCTIONS_IN_A_FILE: usize = 50;
const C_FUNCTION: &str = "
long total_PART_NUMBER(long *cents, int count) {
    long total = NUMBER;
    for (int next = 1; next < count; next++) {
        long moved = cents[next];
        int place = next;
        for (; place > 0 && cents[place - 1] > moved; place--) cents[place] = cents[place - 1];
        cents[place] = moved;
        total += moved % (NUMBER + 3) ? moved / (NUMBER + 7) : total / 3;
    }
    return total;
}
";

fn write_c_files(repo: &Repo, scale: Scale) {
    let functions = numbered(C_FUNCTION, FUNCTIONS_IN_A_FILE);
    for part in 0..scale.of(C_FILES) {
        repo.write(&format!("src/part{part}.c"), functions.replace("PART", &part.to_string()));
    }
}

const VITE: SlowApp = SlowApp {
    app: App {
        name: "Vite",
        add_tools: add_pnpm,
        prepare: "pnpm install",
        build: "pnpm install --frozen-lockfile && pnpm --recursive build",
        price: "node packages/web/dist/server/price.js",
        files: &[
            (".gitignore", "node_modules\ndist\n"),
            (
                "package.json",
                r#"{"name": "till", "private": true,
                    "devDependencies": {"typescript": "5.9.3", "vite": "8.4.6"}}"#,
            ),
            ("pnpm-workspace.yaml", "packages: [packages/*]\n"),
            ("packages/web/index.html", "<script type=\"module\" src=\"/page.ts\"></script>\n"),
        ],
        sources: [
            ("packages/web/rules.ts", "export const RATE: number = 100;\nBULK_LINE"),
            (
                "packages/web/price.ts",
                "import * as rules from './rules';\n\nconst items = Number(process.argv[2]);\n\
                 console.log(`cents ${items * rules.RATEDISCOUNT}`);\n",
            ),
        ],
        bulk_line: "export const BULK: number = COUNT;\n",
        discount: " - (items >= rules.BULK ? 100 : 0)",
    },
    cache: &[],
    is_incremental: false,
    generate: write_packages,
};

const PACKAGES: usize = 16;
const MODULES_IN_A_PACKAGE: usize = 100;
const TYPESCRIPT_MODULE: &str = "import { z } from 'zod';

const line = z.object({ nameNUMBER: z.string(), cents: z.number(), tags: z.array(z.string()) });
const order = z.object({ idNUMBER: z.string(), lines: z.array(line) }).extend({ paid: z.boolean() });

export function totalNUMBER(input: unknown): number {
  const { lines, paid } = order.parse(input);
  return paid ? 0 : lines.reduce((sum, { cents }) => sum + cents, NUMBER);
}
";

fn write_packages(repo: &Repo, scale: Scale) {
    let (count, mut parts) = (scale.of(PACKAGES), json!({}));
    let compile = "tsc --strict --skipLibCheck --target es2022 --moduleResolution bundler \
        --outDir dist index.ts";
    for name in (0..count).map(|number| format!("part{number}")) {
        let write = |file: &str, text: String| repo.write(&format!("packages/{name}/{file}"), text);
        let manifest = json!({
            "name": name, "type": "module", "main": "dist/index.js",
            "scripts": {"build": compile}, "dependencies": {"zod": "3.23.8"},
        });
        write("package.json", manifest.to_string());
        write("index.ts", numbered("export * from './orderNUMBER';\n", MODULES_IN_A_PACKAGE));
        for number in (0..MODULES_IN_A_PACKAGE).map(|number| number.to_string()) {
            write(&format!("order{number}.ts"), TYPESCRIPT_MODULE.replace("NUMBER", &number));
        }
        parts[&name] = "workspace:*".into();
    }
    let bundle = "vite build && vite build --ssr price.ts --outDir dist/server";
    let manifest = json!({
        "name": "web", "type": "module", "scripts": {"build": bundle}, "dependencies": parts,
    });
    repo.write("packages/web/package.json", manifest.to_string());
    let page = "import * as partNUMBER from 'partNUMBER';\nconsole.log(partNUMBER);\n";
    repo.write("packages/web/page.ts", numbered(page, count));
}

const DJANGO: SlowApp = SlowApp {
    app: App {
        name: "Django",
        add_tools: |_| {},
        prepare: "python3 -m venv .venv && .venv/bin/pip download --dest .venv -r requirements.txt",
        build: "python3 -m venv .venv && \
            .venv/bin/pip install --disable-pip-version-check --requirement requirements.txt && \
            .venv/bin/python manage.py collectstatic --no-input",
        price: ".venv/bin/python manage.py price",
        files: &[
            (".gitignore", ".venv\n__pycache__\nstatic\n"),
            (
                "manage.py",
                "import os\n\nfrom django.core.management import execute_from_command_line\n\n\
                 os.environ['DJANGO_SETTINGS_MODULE'] = 'shop.settings'\n\
                 execute_from_command_line()\n",
            ),
            ("shop/__init__.py", ""),
            (
                "shop/settings.py",
                "DJANGO_APPS = ['admin', 'auth', 'contenttypes', 'staticfiles']\n\
                 INSTALLED_APPS = ['shop'] + [f'django.contrib.{name}' for name in DJANGO_APPS]\n\
                 STATIC_URL = '/static/'\nSTATIC_ROOT = 'static'\n",
            ),
        ],
        sources: [
            ("shop/rules.py", "RATE = 100\nBULK_LINE"),
            (
                "shop/management/commands/price.py",
                "from django.core.management import BaseCommand\n\nfrom shop import rules\n\n\n\
                 class Command(BaseCommand):\n    requires_system_checks = []\n\n    \
                 def add_arguments(self, parser):\n        \
                 parser.add_argument('items', type=int)\n\n    \
                 def handle(self, items, **options):\n        \
                 print('cents', items * rules.RATEDISCOUNT)\n",
            ),
        ],
        bulk_line: "BULK = COUNT\n",
        discount: " - (100 if items >= rules.BULK else 0)",
    },
    cache: &[".venv"],
    is_incremental: true,
    generate: |repo, scale| {
        let packages = PYTHON_PACKAGES.iter().take(scale.of(PYTHON_PACKAGES.len()));
        repo.write("requirements.txt", packages.map(|it| format!("{it}\n")).collect::<String>());
    },
};

/// Installing these is nearly all of that build.
const PYTHON_PACKAGES: &[&str] = &[
    "Django==5.1.4",
    "djangorestframework==3.15.2",
    "celery==5.4.0",
    "boto3==1.35.90",
    "numpy==2.1.3",
    "pandas==2.2.3",
    "scipy==1.14.1",
    "scikit-learn==1.5.2",
    "matplotlib==3.9.3",
    "sympy==1.13.3",
    "stripe==11.4.1",
    "twilio==9.4.1",
    "plotly==5.24.1",
];
