//! Taking the login out of the addresses in a setting.

/// pip and uv separate addresses with white space, and Go with commas and bars.
fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == '|'
}

/// The list without any user, password or query. Nothing is returned if an address is malformed,
/// since a password that holds a `/` or a `#` would be taken for part of the host.
pub fn without_logins(list: &str) -> Option<String> {
    let mut clean = String::new();
    for piece in list.split_inclusive(is_separator) {
        let address = piece.trim_end_matches(is_separator);
        let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + 3));
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let host = authority.rsplit('@').next()?;
        let port = host.rsplit(']').next()?.split_once(':').map(|(_, port)| port);
        if port.is_some_and(|port| port.parse::<u16>().is_err()) {
            return None;
        }
        clean.extend([scheme, host, path.split(['?', '#']).next()?, &piece[address.len()..]]);
    }
    Some(clean)
}

pub fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split(is_separator).filter(|address| !address.is_empty())
}

/// The HTTP or HTTPS URL in an address, without a prefix such as Cargo's `sparse+` or uv's `name=`.
pub fn url(address: &str) -> Option<&str> {
    address.find("https://").or_else(|| address.find("http://")).map(|start| &address[start..])
}
