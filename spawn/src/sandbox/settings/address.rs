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
        let continues_password = scheme.is_empty() && !clean.is_empty() && authority.contains('@');
        if port.is_some_and(|port| port.parse::<u16>().is_err())
            || continues_password
            || may_end_login(host, port.is_some(), path)
        {
            return None;
        }
        clean.extend([scheme, host, without_suffixes(path), &piece[address.len()..]]);
    }
    Some(clean)
}

/// A path without a query, or a login such as Bun's `/:_authToken=...`.
fn without_suffixes(path: &str) -> &str {
    let starts = ["?", "#", ":_auth", ":_password=", ":username="].map(|mark| path.find(mark));
    &path[..starts.into_iter().flatten().min().unwrap_or(path.len())]
}

/// Whether an `@` after the host may really end a login, as in `https://user:12/rest@host`. It is
/// trusted only after a real host's name, as an npm scope or in a name such as `feed@Local`.
fn may_end_login(host: &str, has_port: bool, path: &str) -> bool {
    let Some((before, _)) = path.rsplit_once('@').filter(|_| !host.is_empty()) else {
        return false;
    };
    let is_host = host.contains(['.', '[']) || host.split(':').next() == Some("localhost");
    !is_host || before.contains(':') || has_port && !before.ends_with('/')
}

/// Whether a setting's name holds a login. Bundler names a mirror after the address it replaces.
pub fn name_holds_login(name: &str) -> bool {
    name.split_once(':').is_some_and(|(_, rest)| rest.contains('@'))
}

/// The steps of each URL's path that look like a token, rather than like words and versions.
pub fn tokens(list: &str) -> impl Iterator<Item = &str> {
    let paths = split(list).filter_map(|address| address.split_once("://"));
    let paths = paths.filter(|(scheme, _)| !scheme.ends_with("file"));
    let steps = paths.flat_map(|(_, rest)| rest.split('/').skip(1));
    steps.filter(|step| step.split(['-', '_', '.', '@']).any(looks_random))
}

pub fn looks_random(part: &str) -> bool {
    let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_word = |word: &str| word.len() <= 20 && word.bytes().all(|it| it.is_ascii_lowercase());
    // A name such as `PublicPackages` has at least two small letters after each capital.
    let mut words = letters.split(|c: char| c.is_ascii_uppercase());
    let is_words = words.next().is_some_and(is_word) && words.all(|it| it.len() > 1 && is_word(it));
    part.len() >= 8 && !is_words
}

pub fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split(is_separator).filter(|address| !address.is_empty())
}

/// The HTTP or HTTPS URL in an address, without a prefix such as Cargo's `sparse+` or uv's `name=`.
pub fn url(address: &str) -> Option<&str> {
    address.find("https://").or_else(|| address.find("http://")).map(|start| &address[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_refused_if_its_login_could_be_taken_for_its_host() {
        for login in
            ["a:12/rest", "a.b:12/rest", "a:12/", "a:12?x", "to/ken", "a:12,rest", "a:p@s/s"]
        {
            assert_eq!(without_logins(&format!("https://{login}@mirror.test/")), None, "{login}");
        }
        for address in ["https://m.test:8443/@scope", "https://m.test/feed@Local/", "/opt/node@22"]
        {
            assert_eq!(without_logins(address).as_deref(), Some(address));
        }
    }

    #[test]
    fn a_token_in_a_path_is_told_from_names() {
        let names = "https://m.test/artifactory/PublicPackages/crates.io-index/python312/v3";
        assert_eq!(tokens(names).count(), 0);
        for token in
            ["k3Jd9sLq0PzXw7Vb", "qWeRTyUIoPasDFgh", "0b9c2f1e-77aa-4c1d-9e3f-5a6b7c8d9e0f"]
        {
            assert!(tokens(&format!("https://m.test/{token}/simple")).eq([token]));
        }
    }
}
