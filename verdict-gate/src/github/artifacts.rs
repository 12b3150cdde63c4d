//! Downloading a workflow's artifact.

use std::io::Read;

use proofrun_core::{Error, OrFail, Result};

use super::call::Call;
use super::client::{GitHub, unreadable};

impl GitHub {
    /// The bytes of an artifact that was uploaded unzipped, which this route gives as they are.
    pub fn artifact(&self, id: u64, limit: usize) -> Result<Vec<u8>> {
        let path = format!("/actions/artifacts/{id}/zip");
        let call = Call { is_redirected: true, ..Call::new("GET", &path, "actions: read") };
        let response = match self.rest(&call) {
            Err(failure) if failure.status == Some(410) => {
                return Err(Error::input("the artifact has expired", "verify the change again"));
            }
            response => response?,
        };
        let mut bytes = Vec::new();
        if response.status == 302 {
            // The address is signed, and on another host, which must not get the token.
            let url = response.header("location").ok_or_else(|| unreadable("it has no address"))?;
            let mut download = self.http.download(url, self.timeout())?.take(limit as u64 + 1);
            download.read_to_end(&mut bytes).or_fail("download the artifact")?;
        } else {
            bytes = response.body;
        }
        if bytes.len() > limit {
            let message = format!("the artifact is larger than {limit} bytes");
            return Err(Error::input(message, "verify the change again"));
        }
        Ok(bytes)
    }
}
