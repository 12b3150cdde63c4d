//! The flags of `draft-policy`, its conversation with the agent, and what it tells the person.

use std::sync::Mutex;
use std::time::Duration;

use clap::Args;
use proofrun_core::Result;
use proofrun_core::agent::flags::{ChangeArgs, MAX_PROMPT};
use proofrun_core::agent::request::{AgentOptions, Change};
use proofrun_core::cli::log::{BOLD, DIM, GOOD, PLAIN, Page, UNSURE};
use proofrun_core::cli::{Exit, Output, Outputs};
use proofrun_core::git::Git;
use proofrun_core::model::persona::Persona;
use proofrun_core::model::record::Spend;
use proofrun_core::model::{answer, policy, text, wording};
use proofrun_core::os::files;
use proofrun_core::secrets::redact;
use serde_json::{Value, json};

use super::brief;
use super::draft::Draft;
use super::policy_file::PolicyFile;
use super::rehearsal::Rehearsal;
use super::tools::DraftingTools;
use crate::driver::{Budget, Limits, Payer, Question, Role, RunTool, Session};
use crate::evaluate::Diff;
use crate::jobs::agent::{seconds, with_model_of};
use crate::sandbox::{RunContext, RunOptions};

const MAX_WORDS: usize = 2000;

const NEXT_STEPS: &str = "\
1. Read it, since a model wrote it, and commit it to the default branch.
2. Edit something, and verify that:
     proofrun-spawn";

pub const OUTPUTS: [Output; 2] = [
    Output { name: "summary", help: "What the agent says of its policy" },
    Output {
        name: "missing",
        help: "What it would take to run the software, if the agent could not",
    },
];

#[derive(Args)]
pub struct DraftPolicy {
    /// Advice for the agent, such as which of several applications to start
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Seconds for the whole job, or 0 for a day
    #[arg(long, value_name = "SECONDS", default_value = "3600")]
    timeout: u64,
    #[command(flatten)]
    options: AgentOptions,
}

struct Answer {
    summary: String,
    /// The error says what it would take to run the software.
    draft: Result<Draft, String>,
}

impl DraftPolicy {
    pub fn run(self, outputs: &mut Outputs) -> Result<Exit> {
        self.options.check_local()?;
        text::within(MAX_PROMPT, self.prompt.as_ref().map_or(0, String::len), "the prompt")?;
        let file = PolicyFile::open(Git::here()?.folder())?;
        let head = Some("HEAD".to_owned());
        let policy = file.text.is_some().then(|| file.path.clone());
        let change = ChangeArgs { base: head.clone(), head, policy, ..Default::default() };

        let scratch = files::scratch()?;
        let (ledger, limits) = (scratch.path().join("spend.json"), &file.settings.limits);
        let budget = Budget::open(ledger, &Spend::default(), limits, Payer::PullRequest)?;
        let Answer { summary, draft } = self.ask(&change.resolve(None)?, &file, &budget)?;

        let mut page = Page::default();
        outputs.set("summary", &*summary)?;
        outputs.set("missing", draft.as_ref().err().map_or("", String::as_str))?;
        match &draft {
            Ok(Draft { text, .. }) => {
                file.add(text).map_err(|error| {
                    error.with_help(format!("add this by hand:\n{}", text.trim_end()))
                })?;
                page.line(&[(GOOD, "Wrote "), (PLAIN, policy::PATH)]).block("  │ ", PLAIN, text);
                page.line(&[(PLAIN, &summary)]).line(&[(DIM, &cost(&budget.spend()))]);
                page.line(&[]).line(&[(BOLD, "Left to do:")]).block("", PLAIN, NEXT_STEPS);
            }
            Err(missing) => {
                page.line(&[(UNSURE, "No policy was written. "), (PLAIN, &summary)]);
                page.line(&[(BOLD, "Missing: "), (PLAIN, missing)]);
                page.line(&[(DIM, &cost(&budget.spend()))]);
            }
        }
        outputs.show(&page).map(|()| if draft.is_ok() { Exit::Yes } else { Exit::No })
    }

    fn ask(&self, change: &Change, file: &PolicyFile, budget: &Budget) -> Result<Answer> {
        let (git, mode) = (&change.git()?, self.options.sandbox_mode());
        let persona = match &self.options.agent_persona {
            Some(name) => change.trusted.persona(name, mode)?,
            None => Persona::default(),
        };
        let (options, memory) = (&with_model_of(&self.options, &persona), files::scratch()?);
        let turns = Some(budget.turn_limit(persona.max_turns));
        let limits = Limits { turns, dollars: Some(budget.dollars_left()?) };
        let mut session = Session::new(options, memory.path(), budget, limits)?;

        let settings = file.settings.clone().with_services(&options.services)?;
        let context = &RunContext::new(Some(git), settings, mode, seconds(self.timeout))?;
        context.check_sandbox()?;
        let diff = Diff::of(git, &change.base, &change.head)?;
        let prompt = &brief::write(context, &diff, file, self.prompt.as_deref())?;

        let writable = &session.writable();
        let open = || {
            let options = RunOptions { writable, plain_copy: true, ..RunOptions::default() };
            context.start(&context.checkout(&change.head)?, options)
        };
        let rehearsal =
            &Rehearsal { context, git, change, file, options, worked: Mutex::default() };
        let tools = DraftingTools { rehearsal, open: &open, run: Mutex::default() };
        let tool = RunTool::new(context, open).offering(&tools);
        let question = Question {
            role: Role::Drafter,
            system: &persona.as_drafter(),
            prompt,
            schema: Some(&schema()),
            commit: Some(&change.head),
        };
        session.converse(question, &tool, |answer| match answer::json_in(answer) {
            Ok(answer) => weigh(&answer, rehearsal),
            Err(mistake) => Ok(Err(mistake)),
        })
    }
}

fn schema() -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    json!({
        "type": "object",
        "properties": {
            "policy": text("The policy, as YAML. If it is left out, the last one that `try` accepted."),
            "summary": text("One to three sentences on what the policy covers, and what it does not."),
            "missing": text("Only if the software cannot be run here: the smallest setup that would do."),
        },
        "required": ["summary"],
        "additionalProperties": false,
    })
}

/// The inner error is for the agent.
fn weigh(answer: &Value, rehearsal: &Rehearsal<'_>) -> Result<Result<Answer, String>> {
    let field = |name: &str| answer[name].as_str().filter(|it| !it.trim().is_empty());
    let words = |name| field(name).map(|it| text::one_line(&redact::text(it), MAX_WORDS));
    let summary = words("summary").unwrap_or_default();
    let policy = field("policy").map(str::to_owned).or_else(|| rehearsal.last_that_worked());
    Ok(match (policy, words("missing")) {
        _ if !answer["policy"].is_null() && !answer["policy"].is_string() => {
            Err("`policy` is YAML in a string.".into())
        }
        (Some(_), Some(_)) if field("policy").is_some() => {
            Err("Give either a `policy` or what is `missing`, and not both.".into())
        }
        (_, Some(missing)) => Ok(Answer { summary, draft: Err(missing) }),
        (Some(policy), None) => {
            rehearsal.run(&policy, Duration::MAX)?.map(|it| Answer { summary, draft: Ok(it) })
        }
        (None, None) => Err("The answer needs a `policy`, since `try` has accepted none.".into()),
    })
}

fn cost(spend: &Spend) -> String {
    let calls = (spend.calls > 0).then(|| text::count(spend.calls as usize, "model call"));
    Vec::from_iter(calls.into_iter().chain(wording::price(spend))).join(" · ")
}
