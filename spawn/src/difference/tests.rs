use proofrun_core::model::difference::Comparison;

use super::image::Image;
use super::lines::{Text, hunks};
use super::{Recorder, Recording, compare};

fn recorded(output: &[u8], files: &[(&str, &[u8])]) -> Recording {
    let artifacts = tempfile::tempdir().unwrap();
    let recorder = Recorder::start(tempfile::tempdir().unwrap().keep(), artifacts.path().into());
    recorder.feed(output);
    for (name, content) in files {
        std::fs::write(artifacts.path().join(name), content).unwrap();
    }
    recorder.finish(Some(0), &[]).unwrap()
}

fn of_outputs(bases: &[&str], head: &str) -> Comparison {
    let bases: Vec<_> = bases.iter().map(|it| recorded(it.as_bytes(), &[])).collect();
    compare(&Vec::from_iter(&bases), &recorded(head.as_bytes(), &[])).unwrap().comparison
}

fn text(comparison: Comparison) -> String {
    comparison.difference.map(|it| it.text()).unwrap_or_default()
}

/// A white PNG with squares of one grey, each given by its corner and its side.
fn png(height: usize, grey: u8, squares: &[(usize, usize, usize)]) -> Vec<u8> {
    let is_in = |x: usize, y: usize| {
        squares
            .iter()
            .any(|&(left, top, side)| x.wrapping_sub(left).max(y.wrapping_sub(top)) < side)
    };
    let pixels = (0..160 * height).map(|at| if is_in(at % 160, at / 160) { grey } else { 255 });
    let mut bytes = Vec::new();
    let encoder = png::Encoder::new(&mut bytes, 160, height as u32);
    encoder.write_header().unwrap().write_image_data(&Vec::from_iter(pixels)).unwrap();
    bytes
}

#[test]
fn only_the_lines_that_vary_on_the_base_are_left_out() {
    let timed = ["a\nat 1\nsum 5\n", "a\nat 3\nsum 5\n"];
    let polled = ["wait\nwait\nup\n", "wait\nwait\nwait\nup\n"];
    for (bases, head, expected) in [
        (timed, "a\nat 2\nsum 5\n", ""),
        (timed, "a\nat 2\nsum 6\n", "@@ line 3 @@\n a\n-sum 5\n+sum 6"),
        (timed, "a\noops\nat 2\nsum 5\n", "@@ line 2 @@\n a\n+oops\n sum 5"),
        (timed, "a\nsum 5\n", "@@ line 2 @@\n a\n-at 1\n sum 5"),
        (timed, "a\nerror: x\nsum 5\n", "@@ line 2 @@\n+error: x\n@@ line 2 @@\n a\n-at 1\n sum 5"),
        (polled, "wait\nwait\nwait\nwait\nwait\nup\n", ""),
        (polled, "wait\nup\n", ""),
        (["a\r\n"; 2], "a\n", "@@ line 1 @@\n-a\\r\n+a"),
        (["a\n"; 2], "a", "@@ line 1 @@\n-a\n+a [no line end]"),
    ] {
        assert_eq!(text(of_outputs(&bases, head)), expected, "{head:?}");
    }
}

#[test]
fn json_is_compared_by_its_values() {
    let bases = [r#"{"id":1,"items":[{"a":1,"b":2}]}"#, r#"{"id":3,"items":[{"a":1,"b":2}]}"#];
    assert_eq!(text(of_outputs(&bases, "{\n \"items\": [{\"b\": 2, \"a\": 1}], \"id\": 2}\n")), "");
    let changed = text(of_outputs(&bases, r#"{"id":2,"items":[{"a":1,"b":"2"}]}"#));
    assert!(changed.ends_with("-$.items[0].b: 2\n+$.items[0].b: \"2\""), "{changed}");
    for (base, head) in [
        ("[100000000000000000000001]", "[100000000000000000000002]"),
        ("{\"a\":1}\n{\"b\":2}\n", "{\"a\":1,\"b\":2}\n"),
        (r#"{"a":{"b":1}}"#, r#"{"a.b":1}"#),
        (r#"{"a":[]}"#, r#"{"a":{}}"#),
    ] {
        assert!(of_outputs(&[base], head).difference.is_some(), "{head}");
    }
}

#[test]
fn errors_come_first_repeats_are_grouped_and_pages_that_vary_are_left_out() {
    let tour = |token: u8, status: u16, extra: &str, cell: &str| {
        let pages = (1..=5).map(|n| format!("== /{n}\nstatus: 200\n{extra}row {n}\n{cell}end\n"));
        let varying = format!("== /t/{token}\nstatus: 200\n== /s\nstatus: {status}\nis {cell}\n");
        pages.collect::<String>() + &varying
    };
    let bases = [tour(1, 200, "", "cell\n"), tour(3, 500, "", "cell\n")];
    let head = tour(2, 404, "error: boom\n", "");
    assert_eq!(
        text(of_outputs(&[&bases[0], &bases[1]], &head)),
        "@@ /1; /2; /3 and 2 more @@\n+error: boom\n@@ /1; /2; /3 and 2 more @@\n row 1\n-cell\n end"
    );
    assert!(text(of_outputs(&["== a\n== b\n"], "== b\n== a\n")).contains("another order"));
    assert!(text(of_outputs(&["== a\n== b\n"], "== a\n")).contains("-== b"));
}

#[test]
fn a_page_whose_address_varies_is_named_and_must_keep_its_status() {
    let cart = |id: u8, status: u16| format!("== /cart\naddress: /cart?{id}\nstatus: {status}\n");
    let against = |status| of_outputs(&[&cart(1, 200), &cart(3, 200)], &cart(2, status));
    assert_eq!((against(200).difference, against(200).left_out), (None, vec!["/cart".into()]));
    assert!(text(against(500)).contains("-status: 200\n+status: 500"), "{}", text(against(500)));
}

#[test]
fn next_to_nothing_is_left_if_nearly_every_line_varies() {
    let run = |id: u8| (0..50).map(|n| format!("{id} {n}\n--\n")).collect::<String>() + "done\n";
    assert!(of_outputs(&[&run(1), &run(3)], &run(2)).is_blank);
    assert!(of_outputs(&["\n"; 2], "\n").is_blank);
    let table = |ms: u8| format!("item ms\nlatte {ms}\nmocha {ms}\n");
    assert_eq!(of_outputs(&[&table(1), &table(3)], &table(2)).left_out, ["the output"]);
    assert!(!of_outputs(&["at 1\nsum 5\n", "at 3\nsum 5\n"], "at 2\nsum 5\n").is_blank);
}

#[test]
fn the_digest_covers_what_is_not_shown_and_no_noise() {
    let run = |time: u8, sign: &str, last: &str| {
        let rows = (0..2000).map(|n| format!("{sign}{n}\nsame {n}\n"));
        format!("at {time}\nthen\n{}{last}\n", rows.collect::<String>())
    };
    let difference = |time: u8, last: &str| {
        let bases = [run(time, "", "x"), run(time + 2, "", "x")];
        of_outputs(&[&bases[0], &bases[1]], &run(time + 1, "-", last)).difference.unwrap()
    };
    assert_eq!(difference(1, "y").digest, difference(5, "y").digest);
    assert_ne!(difference(1, "y").digest, difference(1, "z").digest);
    assert_eq!(difference(1, "y").more_lines, 2 * (2001 - 50));
}

#[test]
fn a_long_line_shows_where_it_differs_and_no_part_of_a_secret() {
    let key = format!("ghp_{}", "Z9".repeat(18));
    let line =
        |end: &[u8]| [b"x".repeat(9000), format!(" {key}{}", " ".repeat(60)).into(), end.into()];
    let [base, head] = [b"\xff1", b"\xfe2"].map(|end| recorded(&line(end).concat(), &[]));
    let shown = text(compare(&[&base], &head).unwrap().comparison);
    assert!(shown.contains("\\xff1\n+") && shown.ends_with("\\xfe2"), "{shown}");
    assert!(shown.contains("[redacted]") && !shown.contains("Z9"), "{shown}");
}

#[test]
fn an_image_differs_outside_its_specks_and_the_cells_that_vary() {
    let with = |bytes: Vec<u8>| recorded(b"", &[("a.png", &bytes)]);
    let bases = [with(png(160, 0, &[(20, 20, 4)])), with(png(160, 0, &[(24, 24, 4)]))];
    let against = |head: &Recording| compare(&[&bases[0], &bases[1]], head).unwrap();
    assert_eq!(text(against(&with(png(160, 0, &[(40, 40, 4)]))).comparison), "");
    assert_eq!(text(against(&with(png(160, 239, &[(100, 100, 9)]))).comparison), "");
    assert!(text(against(&with(png(200, 0, &[]))).comparison).contains("160x200 on the head"));
    assert!(text(against(&with(b"\x89PNG".into())).comparison).contains("damaged"));

    let head = with(png(160, 238, &[(100, 100, 3)]));
    let compared = against(&head);
    let files = Vec::from_iter(compared.draw(0).unwrap());
    assert!(text(compared.comparison).starts_with("The picture a.png differs in 9 pixels."));
    assert!(files[2].0.ends_with("1-marked.png"));
    assert_eq!(Image::decode(&files[2].1).unwrap().size(), (160, 160));
}

#[test]
fn files_are_paired_by_name_unless_their_names_vary() {
    let run =
        |id: &str, rest: &[(&str, &[u8])]| recorded(b"", &[&[(id, &b"x"[..])], rest].concat());
    let steady: [(&str, &[u8]); 3] = [("a.csv", b"1\n"), ("b.bin", b"\0a"), ("c.txt", b"c")];
    let (first, second) = (run("1", &steady), run("3", &steady));
    let against = |head| text(compare(&[&first, &second], &head).unwrap().comparison);
    assert_eq!(against(run("2", &steady)), "");
    assert_eq!(
        against(run("2", &[("a.csv", b"2\n"), ("b.bin", b"\0b")])),
        "@@ a.csv, line 1 @@\n-1\n+2\n@@ b.bin @@\n-2 bytes\n+2 bytes, with other content\n\
         @@ c.txt @@\n-a file of 1 byte"
    );
}

#[test]
fn the_hunks_turn_one_text_into_the_other_across_any_number_of_windows() {
    let mut rng = fastrand::Rng::with_seed(1);
    for length in (0..200).chain([80_000]) {
        let before: Vec<_> = (0..length).map(|_| format!("{}\n", rng.usize(..=length))).collect();
        let mut after = before.clone();
        for _ in 0..rng.usize(1..30) {
            let start = rng.usize(..=after.len());
            let end = after.len().min(start + rng.usize(..4));
            after.splice(start..end, vec!["new\n".to_owned(); rng.usize(..4)]);
        }
        let texts = [&before, &after].map(|lines| Text::new(lines.concat().into()));
        let found = hunks(texts[0].lines(), texts[1].lines());
        assert!(found.iter().map(|it| it.before.len() + it.after.len()).sum::<usize>() <= 30 * 6);
        let mut patched = before;
        for hunk in found.into_iter().rev() {
            patched.splice(hunk.before, after[hunk.after].to_vec());
        }
        assert_eq!(patched, after);
    }
}
