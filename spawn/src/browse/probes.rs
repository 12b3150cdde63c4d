//! Collecting the probes that a page's code reports on its console.

use std::path::Path;

use proofrun_core::os::env;

/// Whether a console message is a probe's. If so, it is noted as a folder in `$PROOFRUN_HITS`.
pub fn collect(message: &str) -> bool {
    let Some(name) = name_in(message) else { return false };
    if let Some(hits) = env("PROOFRUN_HITS") {
        // It is there already if the probe has been hit before.
        let _ = std::fs::create_dir_all(Path::new(&hits).join(name));
    }
    true
}

fn name_in(message: &str) -> Option<&str> {
    let name = message.strip_prefix("proofrun-probe ")?;
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    let (first, second) = name.split_once('-')?;
    (is_number(first) && is_number(second)).then_some(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_probe_is_two_numbers_and_nothing_else() {
        assert_eq!(super::name_in("proofrun-probe 12-0"), Some("12-0"));
        for other in ["1", "1-", "-1", "1-2-3", "1-2 ", "1-2\n", "../1-2", "1-٢"] {
            assert_eq!(super::name_in(&format!("proofrun-probe {other}")), None, "{other}");
        }
    }
}
