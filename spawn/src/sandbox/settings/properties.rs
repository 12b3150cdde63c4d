//! Java's `.properties` files, in which a proxy's host and port are apart but make one address.

use std::collections::BTreeMap;

use serde_json::Value;

const HOST: &str = ".proxyHost";

pub fn parse(text: &str) -> Value {
    let mut pairs = BTreeMap::new();
    let mut lines = text.lines().map(str::trim_start);
    while let Some(first) = lines.next() {
        if first.starts_with(['#', '!']) {
            continue;
        }
        let mut line = first.to_owned();
        while line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {
            line.pop();
            line += lines.next().unwrap_or_default();
        }
        if let Some(end) = line.find(['=', ':', ' ', '\t']) {
            let rest = line[end..].trim_start();
            let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim();
            // Tools that write these files escape every colon.
            pairs.insert(line[..end].to_owned(), value.replace("\\:", ":"));
        }
    }
    let with_port = |(key, value): (&String, &String)| match key.strip_suffix(HOST) {
        Some(scheme) if !value.is_empty() => {
            let usual = if scheme.ends_with("https") { "443" } else { "80" };
            let port = pairs.get(&format!("{scheme}.proxyPort")).map_or(usual, String::as_str);
            (key.clone(), format!("{value}:{port}"))
        }
        _ => (key.clone(), value.clone()),
    };
    pairs.iter().map(with_port).collect()
}

pub fn line(key: &str, value: &str) -> String {
    let host = value.rsplit_once(':').filter(|_| key.ends_with(HOST)).map(|(host, _)| host);
    format!("{key}={}\n", host.unwrap_or(value))
}
