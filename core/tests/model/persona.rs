use proofrun_core::Result;
use proofrun_core::model::persona::Persona;

fn parse(text: &str) -> Result<Persona> {
    Persona::parse(text.as_bytes(), "qa.md")
}

#[test]
fn frontmatter_sets_the_model_turns_and_tasks_however_the_file_is_saved() {
    let clean = "---\nmodel: small\nmaxTurns: 3\ntools: Read, Bash\ndisallowedTools: [Edit]\ntasks:\n  - {subject: Lint, activate_when: Rust changed}\n---\nBe brief.\n";
    let expected = Persona {
        prompt: "Be brief.\n\nWork through these tasks:\n- Lint (only when: Rust changed)".into(),
        model: Some("small".into()),
        max_turns: Some(3),
        needing_sandbox: Vec::new(),
    };
    let windows = format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n"));
    for text in [clean, &windows, &clean.replace("maxTurns", "maxturns")] {
        assert_eq!(parse(text).as_ref(), Ok(&expected));
    }
    assert_eq!(parse("No frontmatter.\n---\n").unwrap().prompt, "No frontmatter.\n---");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    for (front, said) in [
        ("tools: [Read]", "`tools`"),
        ("disallowedTools: ['Bash(rm:*)']", "`disallowedTools`"),
        ("disallowedTools: ['Bash(gh pr merge*)', Bash]", "`Bash` would not hold"),
        ("disallowedTools: Edit Bash(git commit *)", "`Bash(git commit *)`"),
        ("disallowedTools: ['Bash(gh*)']", "`Bash(gh*)`"),
        ("disallowedTools: ['Bash(git *)']", "`Bash(git *)`"),
        ("disallowedTools: ['*']", "`*`"),
        ("disallowedTools: [mcp__proofrun__try]", "`mcp__proofrun__try`"),
        ("tools: ['Bash(gh *)']", "`tools`"),
        ("followups: [again]", "`followups`"),
        ("modle: x", "`modle` at line 2"),
    ] {
        let error = parse(&format!("---\n{front}\n---\nBody")).unwrap_err();
        assert!(error.message.contains(said), "{error}");
    }
    assert!(parse("---\nmodel: x\nBody").unwrap_err().message.contains("never closed"));
}

#[test]
fn a_rule_for_commands_that_need_a_github_login_is_accepted() {
    let rules = ["Bash(gh pr merge*)", "Bash(gh:*)", "bash(git push:*)", "Bash(gh api a,b)"];
    let front = format!("disallowedTools: 'WebFetch, mcp__github__*, {}'", rules.join(", "));
    assert_eq!(parse(&format!("---\n{front}\n---\n")).unwrap().needing_sandbox, rules);
}

#[test]
fn frontmatter_is_found_between_bare_carriage_returns() {
    let persona = Persona::parse(b"---\rmodel: large\r---\rBe brief.\r", "p.md").unwrap();
    assert_eq!((persona.model.as_deref(), &*persona.prompt), (Some("large"), "Be brief."));
}
