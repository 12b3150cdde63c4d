//! What a machine may lack for `proofrun-browse`. None of it is the change's fault.

use proofrun_core::Error;
use proofrun_core::evidence::{Refusal, RefusalKind};

#[derive(Clone, Copy)]
pub enum Lack {
    Node,
    Browser,
    WorkingBrowser,
    Playwright,
}

/// Why a tour could not be made.
pub enum Stop {
    Lack(Lack),
    Error(Error),
}

impl Lack {
    const ALL: [Self; 4] = [Self::Node, Self::Browser, Self::WorkingBrowser, Self::Playwright];

    /// It is printed as a line of its own, which no text from a page can be.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Node => {
                "proofrun-browse needs Node.js 20 or later on `PATH`. Install it in a step before \
                 proofrun."
            }
            Self::Browser => {
                "proofrun-browse needs Chrome or Chromium. Install one in a step before proofrun, \
                 or set `CHROME_BIN` to its path."
            }
            Self::WorkingBrowser => {
                "proofrun-browse could not start the machine's browser. Install a Chrome or \
                 Chromium that is not a snap, or set `CHROME_BIN` to the path of one."
            }
            Self::Playwright => {
                "proofrun-browse needs playwright-core, which proofrun could not fetch. Its log \
                 says why. Check that npm, or `NPM_CONFIG_REGISTRY`, names a registry that works."
            }
        }
    }

    /// The refusal that hinders a command which failed with this output, if it shows a lack.
    pub fn shown_by(output: &str) -> Option<Refusal> {
        let sentences = Self::ALL.map(Self::sentence);
        let sentence = output.lines().find(|line| sentences.contains(line))?;
        Some(Refusal { kind: RefusalKind::Difference, sentence: sentence.into() })
    }
}

impl From<Lack> for Stop {
    fn from(lack: Lack) -> Self {
        Self::Lack(lack)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
