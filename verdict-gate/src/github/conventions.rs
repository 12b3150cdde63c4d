//! How a repository merges: the methods that it allows, and what a squash's message should say.

use proofrun_core::model::policy::MergeMethod;

use super::client::{GitHub, items, string};
use super::failure::Failure;

/// REST shows the allowed methods only to a token that can write.
const CONVENTIONS: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    squashMergeAllowed
    mergeCommitAllowed
    rebaseMergeAllowed
    pullRequest(number: $number) {
      viewerMergeBodyText(mergeType: SQUASH)
      commits(last: 100) {
        nodes {
          commit {
            parents(first: 1) { totalCount }
            authors(first: 20) { nodes { name email user { login } } }
          }
        }
      }
    }
  }
}";

#[derive(Default)]
pub struct Conventions {
    /// The allowed methods, in the order squash, merge, rebase.
    pub methods: Vec<MergeMethod>,
    /// The body that the repository's settings give a squash's message.
    pub squash_body: String,
    /// The authors and co-authors of the pull request's commits, apart from its merges.
    pub authors: Vec<Author>,
}

pub struct Author {
    pub name: String,
    pub email: String,
    pub login: Option<String>,
}

impl GitHub {
    pub fn conventions(&self, number: u64) -> Result<Conventions, Failure> {
        let data = self.query_pull(CONVENTIONS, number)?;
        let (repository, pull) = (&data["repository"], &data["repository"]["pullRequest"]);
        let methods = [
            ("squashMergeAllowed", MergeMethod::Squash),
            ("mergeCommitAllowed", MergeMethod::Merge),
            ("rebaseMergeAllowed", MergeMethod::Rebase),
        ];
        let methods = methods.into_iter().filter(|(field, _)| repository[field] == true);
        let authors = items(&pull["commits"]["nodes"])
            .map(|node| &node["commit"])
            .filter(|commit| commit["parents"]["totalCount"].as_u64() < Some(2))
            .flat_map(|commit| items(&commit["authors"]["nodes"]))
            .filter_map(|author| {
                let (name, email) = (string(&author["name"])?, string(&author["email"])?);
                Some(Author { name, email, login: string(&author["user"]["login"]) })
            });
        Ok(Conventions {
            methods: methods.map(|(_, method)| method).collect(),
            squash_body: string(&pull["viewerMergeBodyText"]).unwrap_or_default(),
            authors: authors.collect(),
        })
    }
}
