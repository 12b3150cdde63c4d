//! The vendors whose keys and servers proofrun can tell apart.

use proofrun_core::http;

#[derive(Debug, PartialEq, Eq)]
pub struct Vendor {
    pub name: &'static str,
    key_prefixes: &'static [&'static str],
    /// Its servers have this name, or one below it.
    domain: &'static str,
}

pub const ANTHROPIC: Vendor =
    Vendor { name: "Anthropic", key_prefixes: &["sk-ant-"], domain: "api.anthropic.com" };
pub const OPENAI: Vendor = Vendor {
    name: "OpenAI",
    key_prefixes: &["sk-proj-", "sk-svcacct-", "sk-admin-"],
    domain: "api.openai.com",
};
const ALL: &[Vendor] = &[
    ANTHROPIC,
    OPENAI,
    Vendor { name: "Google", key_prefixes: &["AIza"], domain: "googleapis.com" },
    Vendor { name: "Groq", key_prefixes: &["gsk_"], domain: "api.groq.com" },
    Vendor { name: "OpenRouter", key_prefixes: &["sk-or-"], domain: "openrouter.ai" },
    Vendor { name: "xAI", key_prefixes: &["xai-"], domain: "api.x.ai" },
];

impl Vendor {
    pub fn of_key(key: &str) -> Option<&'static Self> {
        ALL.iter().find(|vendor| vendor.key_prefixes.iter().any(|prefix| key.starts_with(prefix)))
    }

    pub fn of_address(address: &str) -> Option<&'static Self> {
        let url = http::parse(address.trim()).ok()?;
        let host = format!(".{}", url.domain()?.trim_end_matches('.'));
        ALL.iter().find(|vendor| host.ends_with(&format!(".{}", vendor.domain)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_makes_an_address_a_vendors() {
        for address in ["https://API.OpenAI.com./v1", " https://eu.api.openai.com:443"] {
            assert_eq!(Vendor::of_address(address), Some(&OPENAI), "{address}");
        }
        for address in [
            "https://api.openai.com.example.test",
            "https://api.openai.com@example.test",
            "https://example.test/api.openai.com",
            "https://notopenrouter.ai",
        ] {
            assert_eq!(Vendor::of_address(address), None, "{address}");
        }
    }
}
