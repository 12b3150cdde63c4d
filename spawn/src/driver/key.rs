//! Finding the model key that a driver may send.
//!
//! A server that is not a known vendor's gets the key, unless that is an `api-key` which looks left
//! over from another `--agent`. To send such a key through a gateway, a person puts it in the
//! driver's own variable.

use proofrun_core::agent::request::AgentOptions;
use proofrun_core::model::agent_kind::API_KEY_VARIABLE;
use proofrun_core::os::env;
use proofrun_core::secrets::Secret;
use proofrun_core::{Cause, Error, Result};

use super::vendor::Vendor;

pub struct Key {
    pub secret: Secret,
    /// The variable that it came from.
    pub variable: &'static str,
}

/// Where one driver's key may be, and where it goes.
pub struct KeyRules {
    /// What errors call the program or server that gets the key.
    pub recipient: &'static str,
    /// The variable of `api-key`, and then the driver's own. The first that is set wins.
    pub variables: &'static [&'static str],
    /// The variable that names the server.
    pub address_variable: &'static str,
    /// The vendor whose API the driver speaks, and whose server it calls if no other is named.
    pub own: &'static Vendor,
    /// The vendor whose key `api-key` may still hold after `agent` was changed.
    pub foreign: &'static Vendor,
}

impl KeyRules {
    /// A task's reviewer of a second vendor never gets `api-key`, which is the first vendor's.
    pub fn find(&self, options: &AgentOptions) -> Result<Option<Key>> {
        for &variable in self.variables {
            if variable == API_KEY_VARIABLE && options.second_vendor {
                continue;
            }
            if let Some(secret) = Secret::from_env(&[variable]) {
                self.check(variable, secret.expose())?;
                return Ok(Some(Key { secret, variable }));
            }
        }
        Ok(None)
    }

    fn check(&self, variable: &str, key: &str) -> Result<()> {
        let is_input = variable == API_KEY_VARIABLE;
        let source = if is_input { "`api-key` or PROOFRUN_API_KEY" } else { variable };
        if let Some(owner) = Vendor::of_key(key) {
            self.check_server(owner, source, is_input)?;
        }
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::new(
                Cause::NoKey,
                "the model key holds a space, a line break or a character that is not ASCII",
                format!("copy the key again into {source}"),
            ));
        }
        Ok(())
    }

    /// Refuses to send `owner`'s key to another vendor.
    fn check_server(&self, owner: &Vendor, source: &str, is_input: bool) -> Result<()> {
        let Self { recipient, address_variable, .. } = self;
        let server = env(address_variable).map_or(Some(self.own), |it| Vendor::of_address(&it));
        let help = match server {
            Some(server) if server != owner => format!(
                "put {}'s key in {source}, or change `agent` or {address_variable}",
                server.name
            ),
            // An unknown server may be a gateway to the key's vendor, or may be any other vendor.
            // The driver's own variable shows that the key is meant for it, and `api-key` does not.
            None if is_input && owner == self.foreign => format!(
                "make {source} match `agent`; if {address_variable} is a gateway to {}, put the \
                 key in {} instead",
                owner.name, self.variables[1]
            ),
            _ => return Ok(()),
        };
        let message = format!(
            "the model key is another vendor's ({}), so it was not given to {recipient}",
            owner.name
        );
        Err(Error::new(Cause::NoKey, message, help))
    }
}
