use crate::{files, pages, read};

#[test]
fn every_link_reaches_its_file_and_heading() {
    for page in pages() {
        let text = read(&page);
        let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for target in targets.filter(|target| !target.starts_with("https://")) {
            let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            assert!(file.exists(), "{}: {target}", page.display());
            let is_heading = |line: &str| {
                let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                line.starts_with('#')
                    && words.replace(|c: char| !c.is_alphanumeric() && c != '-', "") == anchor
            };
            assert!(
                anchor.is_empty() || read(&file).lines().any(is_heading),
                "{}: {target}",
                page.display()
            );
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    for page in files("docs", "md") {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(read("README.md").contains(&format!("(docs/{name})")), "{name}");
    }
}
