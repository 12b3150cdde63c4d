use std::io::Read;

use base64::Engine;
use proofrun_core::model::line;
use proofrun_core::model::record::{self, Failure, Outcome, Record};
use serde_json::{Value, json};

use crate::{SAMPLE, sample};

fn noise(rng: &mut fastrand::Rng, length: usize) -> String {
    (0..length).map(|_| rng.alphanumeric()).collect()
}

/// Only the history has another shape, and each of its entries keeps its tree and its check.
#[track_caller]
fn assert_format_2_is_whole(record: &Record, stored: &str) {
    let mut stored: Value = serde_json::from_str(stored).unwrap();
    for entry in stored["history"].as_array_mut().unwrap() {
        let runs = if entry["seen"] == "failed" { "hBh" } else { "H" };
        *entry = json!({"tree": entry["id"]["tree"], "check": entry["id"]["exact"], "runs": runs});
    }
    assert_eq!(json!(record), stored);
}

#[test]
fn format_1_opens_whole_as_json_and_as_a_line() {
    let stored: Value = serde_json::from_str(SAMPLE).unwrap();
    assert_eq!(json!(sample()), stored);
    assert_eq!(line::decode(include_str!("../samples/record-1.line")).unwrap(), sample());
}

#[test]
fn format_2_opens_whole_as_json_and_as_a_line() {
    let stored = include_str!("../samples/record-2.json");
    let record = Record::from_json(stored).unwrap();
    assert_format_2_is_whole(&record, stored);
    assert_eq!(line::decode(include_str!("../samples/record-2.line")).unwrap(), record);
}

#[test]
fn format_2_keeps_withdrawn_checks_moved_lines_and_why_a_file_was_not_measured() {
    let stored = include_str!("../samples/record-2-withdrawn.json");
    let record = Record::from_json(stored).unwrap();
    assert_format_2_is_whole(&record, stored);
    assert_eq!((record.withdrawn.len(), record.subject.head_lines.len()), (1, 1));
    assert!(record.levels.unwrap().files[1].why.is_some());
}

#[test]
fn format_3_opens_whole_as_json_and_as_a_line() {
    let stored = include_str!("../samples/record-3.json");
    let record = Record::from_json(stored).unwrap();
    assert_eq!(json!(record), serde_json::from_str::<Value>(stored).unwrap());
    assert_eq!(line::decode(include_str!("../samples/record-3.line")).unwrap(), record);
    assert_eq!((record.last_suites().len(), record.ended.len(), record.failures.len()), (2, 1, 1));
}

#[test]
fn format_3_keeps_coverage_differences_concerns_and_a_persons_message() {
    let stored = include_str!("../samples/record-3-pass.json");
    let record = Record::from_json(stored).unwrap();
    assert_eq!(json!(record), serde_json::from_str::<Value>(stored).unwrap());
    assert_eq!(line::decode(&line::encode(&record).unwrap()).unwrap(), record);
}

#[test]
fn a_line_keeps_every_failure_of_several_large_verdicts_and_the_commands_of_the_last() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut record = sample();
    let mut failure = record.failures.remove(0);
    record.failures.clear();
    for _ in 0..3 {
        failure.check.run = noise(&mut rng, 12_000);
        failure.preparation.setup = noise(&mut rng, 11_000);
        record.failures.push(failure.clone());
    }
    record.results[0].check = failure.check.clone();
    let Outcome::Verdict(verdict) = &mut record.outcome else { panic!("the sample has a verdict") };
    verdict.checks = vec![failure.check.clone()];
    verdict.setup = failure.preparation.setup.clone();

    let read = line::decode(&line::encode(&record).unwrap()).unwrap();
    let ids = |record: &Record| Vec::from_iter(record.failures.iter().map(Failure::id));
    assert_eq!(ids(&read), ids(&record));
    let suites = Vec::from_iter(read.failures.iter().map(Failure::suite));
    assert_eq!(suites, [None, None, failure.suite()]);
}

#[test]
fn a_newer_format_asks_for_an_upgrade() {
    let error = Record::from_json(r#"{"format": 99, "all": "different"}"#).unwrap_err();
    assert!(error.help.as_ref().unwrap().contains("upgrade"), "{error:?}");
}

#[test]
fn a_line_cuts_output_to_fit_and_never_a_command() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut record = sample();
    record.results[0].check.run = noise(&mut rng, 20_000);
    record.results[0].observed.output = noise(&mut rng, 200_000);
    let encoded = line::encode(&record).unwrap();
    assert!(encoded.len() <= line::MAX_BYTES);
    let read = line::decode(&encoded).unwrap();
    assert_eq!(read.results[0].check, record.results[0].check);
    assert!(read.results[0].observed.output.contains("cut"));

    record.results[0].check.run = noise(&mut rng, 40_000);
    assert!(line::encode(&record).unwrap_err().message.contains("do not fit"));
}

#[test]
fn a_damaged_line_never_reads_as_another_record() {
    let good = line::encode(&sample()).unwrap();
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        let (mut bad, at) = (good.clone(), rng.usize(..good.len()));
        match rng.u8(..4) {
            0 => bad.truncate(at),
            1 => bad.insert(at, rng.alphanumeric()),
            2 => bad.replace_range(at..=at, &rng.char(..).to_string()),
            _ => bad.push_str(&noise(&mut rng, 4)),
        }
        // Gzip's header has a few bytes that mean nothing.
        assert!(line::decode(&bad).map_or(true, |read| read == sample() && at < 30 || bad == good));
    }
}

#[test]
fn decompression_is_bounded() {
    let spaces = std::io::repeat(b' ').take(record::MAX_BYTES as u64 * 4);
    let mut gzip = Vec::new();
    flate2::read::GzEncoder::new(spaces, Default::default()).read_to_end(&mut gzip).unwrap();
    let bomb = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(gzip);
    let error = line::decode(&format!("{}{bomb}", line::PREFIX)).unwrap_err();
    assert!(error.message.contains("expands past"), "{error}");
}
