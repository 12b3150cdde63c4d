//! What people and other tools do to a pull request, and what they see on it.

use super::merging::head_ref;
use super::state::{CheckRun, Comment, Deployment, Merge, PullState, State, Status, WorkflowRun};
use super::{BOT, Edit, FakeGitHub, writes};

#[derive(Clone)]
pub struct Pull {
    pub github: FakeGitHub,
    pub number: u64,
}

impl Pull {
    pub(super) fn with<T>(&self, act: impl FnOnce(&mut State, &PullState) -> T) -> T {
        let mut state = self.github.state();
        let pull = state.pull_mut(self.number).clone();
        act(&mut state, &pull)
    }

    /// Changes or reads its fields: draft, labels, reviews, author and so on.
    pub fn edit<T>(&self, change: impl FnOnce(&mut PullState) -> T) -> T {
        change(self.github.state().pull_mut(self.number))
    }

    pub fn head(&self) -> String {
        self.with(|state, pull| state.head(pull))
    }

    /// The tip of its base branch.
    pub fn base(&self) -> String {
        self.with(|state, pull| state.base(pull))
    }

    /// Pushes one commit and returns it.
    pub fn push(&self, files: &[(&str, &str)]) -> String {
        self.push_edits(&writes(files))
    }

    pub fn push_edits(&self, edits: &[Edit]) -> String {
        self.with(|state, pull| {
            state.pull_mut(pull.number).queued = None;
            let message = format!("Change {}", state.tick());
            state.git.commit(&head_ref(pull), Some(&state.head(pull)), &message, edits)
        })
    }

    /// Force-pushes the same commits on the base's tip.
    pub fn rebase(&self) -> String {
        self.with(|state, pull| {
            let head = state
                .rebased(&state.base(pull), &state.head(pull))
                .expect("a rebase without conflicts");
            state.git.set(&head_ref(pull), &head);
            head
        })
    }

    pub fn retarget(&self, base: &str) {
        let now = self.github.state().tick();
        self.edit(|pull| (pull.base, pull.retargeted_at) = (base.into(), Some(now)));
    }

    /// Joins the merge queue and returns the merge group's commit.
    pub fn enqueue(&self) -> String {
        self.github.state().enqueue(self.number, None).expect("a pull request that may be queued")
    }

    pub fn say(&self, author: &str, body: &str) -> Comment {
        self.github.state().add_comment(self.number, author, body)
    }

    pub fn comments(&self) -> Vec<Comment> {
        self.github
            .state()
            .comments
            .iter()
            .filter(|comment| comment.pull == self.number)
            .cloned()
            .collect()
    }

    /// What the gate has replied to commands, oldest first.
    pub fn replies(&self) -> Vec<String> {
        self.comments().into_iter().filter(is_reply).map(|comment| comment.body).collect()
    }

    /// The reactions to the last comment that a person wrote.
    pub fn reactions(&self) -> Vec<String> {
        let last = self.comments().into_iter().rfind(|comment| comment.author != BOT);
        last.into_iter().flat_map(|it| it.reactions).map(|reaction| reaction.content).collect()
    }

    /// The one comment that the workflow's token posted, apart from its replies.
    #[track_caller]
    pub fn report(&self) -> Comment {
        let mut ours: Vec<_> =
            self.comments().into_iter().filter(|it| it.author == BOT && !is_reply(it)).collect();
        assert_eq!(ours.len(), 1, "expected exactly one comment by {BOT}: {ours:#?}");
        ours.remove(0)
    }

    /// The newest status with this context on the head.
    pub fn status(&self, context: &str) -> Option<Status> {
        self.with(|state, pull| state.status(&state.head(pull), context).cloned())
    }

    /// Posts another tool's status on the head.
    pub fn set_status(&self, context: &str, result: &str) {
        self.with(|state, pull| {
            let status = Status {
                id: state.tick(),
                sha: state.head(pull),
                context: context.into(),
                state: result.into(),
                description: String::new(),
                target_url: None,
                creator: "other[bot]".into(),
            };
            state.statuses.push(status);
        });
    }

    /// Runs the workflow file `name` on the head, in a suite of its own. A job without a conclusion is running.
    pub fn run_workflow(&self, name: &str, jobs: &[(&str, Option<&'static str>)]) -> u64 {
        self.with(|state, pull| {
            let (suite, sha) = (state.tick(), state.head(pull));
            state.runs.push(WorkflowRun {
                id: suite,
                sha: sha.clone(),
                path: format!(".github/workflows/{name}"),
                event: "pull_request",
                start: super::RunStart::Runs,
                reads: 0,
            });
            for &(name, conclusion) in jobs {
                let id = state.tick();
                state.checks.push(CheckRun {
                    id,
                    suite,
                    sha: sha.clone(),
                    name: name.into(),
                    conclusion,
                });
            }
            suite
        })
    }

    /// Records a deployment of the head whose newest status is `result`.
    pub fn deploy(&self, environment: &str, result: &'static str, url: &str) {
        self.with(|state, pull| {
            let (id, sha) = (state.tick(), state.head(pull));
            state.deployments.push(Deployment {
                id,
                sha,
                environment: environment.into(),
                state: result,
                url: url.into(),
                transient: false,
            });
        });
    }

    /// Each time that it reached its base.
    pub fn merges(&self) -> Vec<Merge> {
        self.github
            .state()
            .merges
            .iter()
            .filter(|merge| merge.pull == self.number)
            .cloned()
            .collect()
    }
}

fn is_reply(comment: &Comment) -> bool {
    comment.author == BOT && comment.body.starts_with("<!-- proofrun-reply ")
}
