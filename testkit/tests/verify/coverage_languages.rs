//! The rules of coverage, with each language's real toolchain.

use testkit::till::*;
use testkit::{Value, json, tools};

/// A program that prints its fee or its refund, whichever its argument names.
struct Language {
    tool: Option<&'static str>,
    /// A path and its text, in which `FEE` and `REFUND` stand for the amounts.
    program: (&'static str, &'static str),
    /// The paths of two more files that the change adds, and that nothing runs.
    spare: &'static str,
    test: &'static str,
    /// Their text, in which `NAME` stands for the file's name without its extension.
    unused: &'static str,
    /// It compiles all three files, if the language is compiled.
    build: &'static str,
    run: &'static str,
}

const PYTHON: Language = Language {
    tool: Some("python3"),
    program: (
        "app.py",
        "import sys\ndef fee():\n    return FEE\ndef refund():\n    return REFUND\n\
         print(fee() if sys.argv[1] == 'fee' else refund())\n",
    ),
    spare: "spare.py",
    test: "test_app.py",
    unused: "def NAME():\n    return 1\n",
    build: "python3 -m compileall -q .",
    run: "python3 app.py",
};

const JAVASCRIPT: Language = Language {
    tool: Some("node"),
    program: (
        "app.js",
        "function fee() {\n  return FEE;\n}\nfunction refund() {\n  return REFUND;\n}\n\
         console.log(process.argv[2] === 'fee' ? fee() : refund());\n",
    ),
    spare: "spare.js",
    test: "app_test.js",
    unused: "function NAME() {\n  return 1;\n}\n",
    build: "",
    run: "node app.js",
};

const TYPESCRIPT: Language = Language {
    program: (
        "app.ts",
        "declare const process: { argv: string[] };\n\
         function fee(): number {\n  return FEE;\n}\n\
         function refund(): number {\n  return REFUND;\n}\n\
         console.log(process.argv[2] === 'fee' ? fee() : refund());\n",
    ),
    spare: "spare.ts",
    test: "app_test.ts",
    unused: "export function NAME(): number {\n  return 1;\n}\n",
    build: "node $TYPESCRIPT/bin/tsc --strict --skipLibCheck --outDir ~/out *.ts",
    run: "node ~/out/app.js",
    ..JAVASCRIPT
};

const GO: Language = Language {
    tool: Some("go"),
    program: (
        "app.go",
        "package main\nimport \"os\"\n\
         func fee() int {\n\treturn FEE\n}\nfunc refund() int {\n\treturn REFUND\n}\n\
         func main() {\n\tif os.Args[1] == \"fee\" {\n\t\tprintln(fee())\n\t} else {\n\
         \t\tprintln(refund())\n\t}\n}\n",
    ),
    spare: "spare.go",
    test: "test_data.go",
    unused: "package main\nfunc NAME() int {\n\treturn 1\n}\n",
    build: "CGO_ENABLED=0 GOTELEMETRY=off go build -o ~/app *.go",
    run: "~/app",
};

const RUST: Language = Language {
    tool: None,
    program: (
        "app.rs",
        "fn fee() -> u8 {\n    FEE\n}\nfn refund() -> u8 {\n    REFUND\n}\nfn main() {\n\
         let is_fee = std::env::args().any(|it| it == \"fee\");\n\
         println!(\"{}\", if is_fee { fee() } else { refund() });\n}\n",
    ),
    spare: "spare.rs",
    test: "app_test.rs",
    unused: "pub fn NAME() -> u8 {\n    1\n}\n",
    build: "for file in *.rs; do rustc -Dwarnings --out-dir ~ $file $([ $file = app.rs ] || echo --crate-type=lib); done",
    run: "~/app",
};

const JAVA: Language = Language {
    tool: Some("java"),
    program: (
        "App.java",
        "class App {\nstatic int fee() {\n  return FEE;\n}\nstatic int refund() {\n  return REFUND;\n}\n\
         public static void main(String[] args) {\n\
         System.out.println(args[0].equals(\"fee\") ? fee() : refund());\n}\n}\n",
    ),
    spare: "Spare.java",
    test: "AppTest.java",
    unused: "class NAME {\nint one() {\n  return 1;\n}\n}\n",
    build: "java com.sun.tools.javac.Main -Xlint:all -Werror -d ~/out *.java",
    run: "java -cp ~/out App",
};

const RUBY: Language = Language {
    tool: Some("ruby"),
    program: (
        "app.rb",
        "def fee\n  FEE\nend\ndef refund\n  REFUND\nend\nputs(ARGV[0] == 'fee' ? fee : refund)\n",
    ),
    spare: "spare.rb",
    test: "app_spec.rb",
    unused: "def NAME\n  1\nend\n",
    build: "",
    run: "ruby app.rb",
};

const PHP: Language = Language {
    tool: Some("php"),
    program: (
        "app.php",
        "<?php\nfunction fee() {\n  return FEE;\n}\nfunction refund() {\n  return REFUND;\n}\n\
         echo $argv[1] === 'fee' ? fee() : refund();\n",
    ),
    spare: "spare.php",
    test: "AppTest.php",
    unused: "<?php\nfunction NAME() {\n  return 1;\n}\n",
    build: "",
    run: "php app.php",
};

const C: Language = Language {
    tool: None,
    program: (
        "app.c",
        "#include <stdio.h>\nint fee(void) {\n  return FEE;\n}\nint refund(void) {\n  return REFUND;\n}\n\
         int main(int count, char **words) {\n\
         printf(\"%d\\n\", *words[count - 1] == 'f' ? fee() : refund());\n}\n",
    ),
    spare: "spare.c",
    test: "app_test.c",
    unused: "int NAME(void) {\n  return 1;\n}\n",
    build: "cc -Wall -Werror -o ~/app *.c",
    run: "~/app",
};

const BASH: Language = Language {
    tool: None,
    program: ("app.sh", "fee() {\n  echo FEE\n}\nrefund() {\n  echo REFUND\n}\n\"$1\"\n"),
    spare: "spare.sh",
    test: "app_test.sh",
    unused: "NAME() {\n  echo 1\n}\n",
    build: "",
    run: "bash app.sh",
};

impl Language {
    /// The change edits both amounts, and adds the unused files.
    fn change(&self) -> Till {
        let typescript = tools::package("typescript");
        let policy = json!({
            "build": self.build,
            "env": {"TYPESCRIPT": typescript},
            "sandbox": {"read": [typescript]},
        });
        let till = crate::till(&policy.to_string());
        till.world().add_rust();
        if let Some(tool) = self.tool {
            till.world().add_tool(tool);
        }
        let (path, text) = self.program;
        till.rebase_on(path, &text.replace("FEE", "1").replace("REFUND", "2"));
        till.write(path, text.replace("FEE", "20").replace("REFUND", "30"));
        for path in [self.spare, self.test] {
            till.write(path, self.unused.replace("NAME", path.split('.').next().unwrap()));
        }
        till.commit("Raise the fee and the refund");
        till
    }

    fn prints(&self, what: &str, amount: &str) -> Value {
        passes(&format!("{} {what}", self.run), amount)
    }
}

fn only_what_a_check_enters_counts_as_run(language: &Language) {
    let till = language.change();
    let (fee, refund) = (language.prints("fee", "20"), language.prints("refund", "30"));

    let run = till.verify_as(&verdict(CORRECT, [fee.clone()])).exits(2);
    let run = run.says("refund` is never entered").never_says("fee` is never entered");
    let run = run.says(&format!("- {}:", language.spare)).never_says(language.test);
    let builds = run.stderr.matches("build on the head with probes").count();
    assert_eq!(builds, usize::from(!language.build.is_empty()), "{}", run.stderr);

    let whole = leaving_out(&verdict(CORRECT, [fee, refund]), &[language.spare]);
    let run = till.verify_as(&whole).exits(0).says("Ran 2 of 3 changed statements.");
    run.says(&format!("a test that the agent did not run: {}", language.test));

    let elsewhere =
        with(&verdict(CORRECT, [passes("./price 1", "100")]), "alters_behaviour", false);
    let run = till.verify_as(&leaving_out(&elsewhere, &["**"])).exits(1);
    run.says("Ran 0 of 3 changed statements.").says("A check that reaches the change");
}

macro_rules! in_each {
    ($($name:ident: $language:ident),*) => {
        $(#[test] fn $name() { only_what_a_check_enters_counts_as_run(&$language) })*
    };
}

in_each!(
    python: PYTHON, javascript: JAVASCRIPT, typescript: TYPESCRIPT, go: GO, rust: RUST,
    java: JAVA, ruby: RUBY, php: PHP, c: C, bash: BASH
);
