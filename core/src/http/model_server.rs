//! The server that `--agent api` speaks to.

use url::Url;

use super::address::{is_loopback, parse};
use crate::os::env;
use crate::{Error, Result};

/// The address in OPENAI_BASE_URL.
pub fn model_server() -> Result<Url> {
    let help = "set it to the server's address, such as https://api.openai.com/v1 or \
            http://localhost:11434/v1";
    // There is no default, since the key could be any vendor's.
    let base = env("OPENAI_BASE_URL")
        .ok_or_else(|| Error::input("`--agent api` needs OPENAI_BASE_URL", help))?;
    let url = parse(base.trim())
        .map_err(|_| Error::input("OPENAI_BASE_URL is not an HTTP or HTTPS URL", help))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Error::input(
            "OPENAI_BASE_URL holds a user name or password",
            "take it out, and give the key in `api-key` or PROOFRUN_API_KEY",
        ));
    }
    Ok(url)
}

/// Refuses an address at which others could read the key.
pub fn may_send_model_key(url: &Url) -> Result<()> {
    if url.scheme() == "http" && !is_loopback(url.as_str()) {
        return Err(Error::input(
            "OPENAI_BASE_URL is plain HTTP to another machine, so the model key was not sent",
            "use https://; if the server needs no key, unset PROOFRUN_API_KEY and OPENAI_API_KEY",
        ));
    }
    Ok(())
}
