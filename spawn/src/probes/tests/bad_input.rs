use super::super::syntax::MAX_DEPTH;
use super::super::{MAX_BYTES, MAX_CHANGES, Placement, Unprobed};
use super::{bash, c, go, java, javascript, php, placed, probed, python, ruby, rust};

const SAMPLES: [(&str, &str); 12] = [
    ("a.py", python::SAMPLE),
    ("a.js", javascript::SAMPLE),
    ("a.ts", javascript::TYPESCRIPT),
    ("a.tsx", javascript::SAMPLE),
    ("a.vue", javascript::COMPONENT),
    ("a.sh", bash::SAMPLE),
    ("a.c", c::SAMPLE),
    ("a.go", go::SAMPLE),
    ("a.java", java::SAMPLE),
    ("a.php", php::SAMPLE),
    ("a.rb", ruby::SAMPLE),
    ("a.rs", rust::SAMPLE),
];

#[test]
fn a_file_that_cannot_be_probed_says_why() {
    let nested = format!("{}1{}", "[\n".repeat(MAX_DEPTH), "]\n".repeat(MAX_DEPTH));
    let utf16: Vec<_> = "run()\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(Vec<u8>, Unprobed); 8] = [
        ("run(1,\nmore(]\n".into(), Unprobed::DoesNotParse),
        (
            "\n".repeat(MAX_BYTES).chars().chain(['a']).collect::<String>().into(),
            Unprobed::TooLarge,
        ),
        ("a\n".repeat(MAX_CHANGES + 1).into(), Unprobed::TooLarge),
        (nested.into(), Unprobed::TooLarge),
        ("run();".repeat(10_000).into(), Unprobed::Minified),
        (b"run('caf\xe9')\n".into(), Unprobed::NotUtf8),
        ([&[0xff, 0xfe], &utf16[..]].concat(), Unprobed::NotUtf8),
        (utf16, Unprobed::NotUtf8),
    ];
    for (text, why) in cases {
        for path in ["a.py", "a.js", "a.ts"] {
            assert_eq!(placed(path, None, &text), Placement::Unprobed(why), "{path}");
        }
    }
}

#[test]
fn the_parser_is_stopped_if_it_scans_the_same_text_over_and_over() {
    let unclosed = "/*\n".repeat(10_000);
    assert_eq!(placed("a.js", None, unclosed.as_bytes()), Placement::Unprobed(Unprobed::TooLarge));
}

#[test]
fn a_character_can_straddle_two_of_the_parsers_reads() {
    let text = "größe😀 = 'é'\n".repeat(1_000);
    assert_eq!(probed(placed("a.js", None, text.as_bytes())).statements.len(), 1_000);
}

#[test]
fn a_short_file_with_a_long_line_is_not_minified() {
    let icon = format!("draw('{}')\n", "M0 0".repeat(1_000));
    assert_eq!(probed(placed("a.js", None, icon.as_bytes())).statements.len(), 1);
}

#[test]
fn if_the_base_cannot_be_read_the_whole_file_has_changed() {
    let file = probed(placed("a.py", Some(b"one()\ntwo('\xe9')\n"), b"one()\ntwo()\n"));
    assert_eq!(file.statements.len(), 2);
}

#[test]
fn an_old_syntax_error_matters_only_in_what_changed() {
    let old = "function a() { one(1 2); two() }\nfunction b() { three() }\n";
    let edited = |from| placed("a.js", Some(old.as_bytes()), old.replace(from, "four").as_bytes());
    assert_eq!(probed(edited("three")).functions[0].name, "b");
    assert_eq!(edited("two"), Placement::Unprobed(Unprobed::DoesNotParse));
}

#[test]
fn crlf_and_a_byte_order_mark_change_no_statement() {
    for (path, text) in SAMPLES {
        let text = text.replace("#!/", if text.contains("# ~~") { "# " } else { "//" });
        let clean = probed(placed(path, None, text.as_bytes()));
        for other in [text.replace('\n', "\r\n"), format!("\u{feff}{text}")] {
            let placement = placed(path, Some(text.as_bytes()), other.as_bytes());
            assert_eq!(placement, Placement::Reformatted, "{path}");
            let file = probed(placed(path, None, other.as_bytes()));
            assert_eq!((&file.functions, &file.statements), (&clean.functions, &clean.statements));
        }
    }
}

/// Cuts, copies or inserts something at a few places.
fn mutated(text: &str, random: &mut fastrand::Rng) -> Vec<u8> {
    let pieces = [
        "(",
        ")",
        "{",
        "}",
        "\"",
        "'''",
        "`",
        "\\",
        "\n",
        "\r",
        "\t",
        "é",
        "\u{feff}",
        "/**",
        "#",
        "@",
        "=>",
        "lambda ",
        "<script>",
        "<script ",
        "</script>",
        "<!--",
    ];
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..40));
        let (replaced, new) = match random.u8(..7) {
            0 => (start..bytes.len(), Vec::new()),
            1 | 2 => (start..end, Vec::new()),
            3 | 4 => (start..start, bytes[start..end].to_vec()),
            _ => (start..start, pieces[random.usize(..pieces.len())].into()),
        };
        bytes.splice(replaced, new);
    }
    bytes
}

#[test]
fn a_damaged_file_never_panics_and_its_probes_only_add_text() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut files_probed = 0;
    for (path, text) in SAMPLES.into_iter().cycle().take(500) {
        let damaged = mutated(text, &mut random);
        let (old, new) = match random.u8(..4) {
            0 => (None, &damaged[..]),
            1 => (Some(&damaged[..]), text.as_bytes()),
            _ => (Some(text.as_bytes()), &damaged[..]),
        };
        let Placement::Probed(file) = placed(path, old, new) else { continue };
        files_probed += 1;
        let mut written = file.text.iter();
        assert!(new.iter().all(|byte| written.any(|other| other == byte)));
        let lines = new.split(|&byte| byte == b'\n').count();
        assert!(file.statements.iter().all(|statement| *statement.lines.end() <= lines));
    }
    assert!(files_probed > 50, "only {files_probed} were probed");
}
