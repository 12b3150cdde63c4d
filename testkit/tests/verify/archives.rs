//! A bad archive is refused with a line in the log, and leaves nothing behind.

use std::fs;
use std::io::Read;
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};
use testkit::till::Till;
use testkit::{Value, json};

use crate::caches::built_till;
use crate::warm::{archive, restore, save};

/// A path, a kind, a mode, and a link's target or a file's content.
type Entry<'a> = (&'a str, EntryType, u32, &'a str);

const FOLDERS: [&str; 3] = ["0", "0/layer", "0/layer/0"];

fn assert_refused(till: &Till, build: &str, why: &str) {
    restore(till, build).exits(0).says("is not used").says(why);
    let left = till.world().sh("find home/.cache -mindepth 3").exits(0).stdout;
    assert_eq!(left, "", "after {why}");
}

/// Writes an archive whose folders are followed by `entries`, and names it with its true digest.
fn craft(till: &Till, entries: &[Entry<'_>]) -> String {
    let mut tar = Builder::new(Vec::new());
    let folders = FOLDERS.map(|path| (path, EntryType::Directory, 0o755, ""));
    for &(path, kind, mode, text) in folders.iter().chain(entries) {
        let (mut header, content) = (Header::new_gnu(), if kind.is_file() { text } else { "" });
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_link_name_literal(if kind.is_file() { "" } else { text }).unwrap();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(content.len() as u64);
        header.set_device_major(1).unwrap();
        header.set_device_minor(3).unwrap();
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    publish(till, &zstd::encode_all(&tar.into_inner().unwrap()[..], 1).unwrap())
}

fn publish(till: &Till, bytes: &[u8]) -> String {
    fs::write(archive(till), bytes).unwrap();
    let digest: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}-{digest}", till.rev("main"))
}

#[test]
fn an_archive_that_is_missing_cut_short_or_altered_is_refused() {
    let till = built_till(&json!({}));
    let build = save(&till);
    let whole = fs::read(archive(&till)).unwrap();
    let half = &whole[..whole.len() / 2];
    let mut altered = whole.clone();
    altered[whole.len() / 2] ^= 1;
    for bytes in [half, &altered, &[&whole[..], b"more"].concat(), b""] {
        fs::write(archive(&till), bytes).unwrap();
        assert_refused(&till, &build, "does not have the digest");
    }
    assert_refused(&till, &publish(&till, half), "could not unpack");
    let of_another = publish(&till, &whole).replace(&till.rev("main"), &till.rev("main~"));
    assert_refused(&till, &of_another, "besides clean builds of that commit");

    fs::remove_file(archive(&till)).unwrap();
    assert_refused(&till, &build, "could not open");
    till.world().command("mkfifo").arg(archive(&till)).exits(0);
    assert_refused(&till, &build, "not a regular file");
}

#[test]
fn no_entry_is_written_outside_the_store() {
    use EntryType::{Block, Char, Directory, Link, Regular, Symlink};
    let till = crate::till("");
    let file = till.world().write("outside/file", "as it was");
    let (file, outside) = (file.to_str().unwrap(), file.parent().unwrap().to_str().unwrap());
    let climb = "0/layer/0/../../../../../../../../outside/file";
    let (link, no_path) = ("0/layer/0/a", "no build has such a path");
    let cases: [(&[Entry<'_>], &str); 12] = [
        (&[(file, Regular, 0o644, "x")], no_path),
        (&[(climb, Regular, 0o644, "x")], no_path),
        (&[("0/manifest.json", Symlink, 0o777, file)], no_path),
        (&[("0/layer/1", Symlink, 0o777, outside)], no_path),
        (&[(link, Symlink, 0o777, outside), ("0/layer/0/a/b", Regular, 0o644, "x")], "not in a"),
        (&[(link, Symlink, 0o777, file), (link, Regular, 0o644, "x")], "exists"),
        (&[(link, Symlink, 0o777, outside), (link, Directory, 0o700, "")], "exists"),
        (&[(link, Link, 0o644, file)], "not shared"),
        (&[("shared/1", Symlink, 0o777, file)], no_path),
        (&[(link, Char, 0o666, "")], "of that kind"),
        (&[(link, Block, 0o666, "")], "of that kind"),
        (&[(link, Regular, 0o4755, "x")], "setuid"),
    ];
    for (entries, why) in cases {
        assert_refused(&till, &craft(&till, entries), why);
        assert_eq!(till.world().read("outside/file"), "as it was");
        assert_eq!(fs::read_dir(outside).unwrap().count(), 1);
    }
}

#[test]
fn a_build_may_come_from_a_clock_that_is_only_slightly_ahead() {
    let till = built_till(&json!({}));
    save(&till);
    let tar = zstd::decode_all(&fs::read(archive(&till)).unwrap()[..]).unwrap();
    let mut json = String::new();
    let mut tar = tar::Archive::new(&tar[..]);
    tar.entries().unwrap().nth(1).unwrap().unwrap().read_to_string(&mut json).unwrap();
    let ending_in = |milliseconds: i64| {
        let mut build: Value = serde_json::from_str(&json).unwrap();
        build["ended"] = (UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 + milliseconds).into();
        let file = |path, content| (path, EntryType::Regular, 0o600, content);
        craft(&till, &[file("0/build-1.json", build.to_string().as_str()), file("0/read", "")])
    };
    assert_refused(&till, &ending_in(3_600_000), "far ahead");
    assert_refused(&till, &ending_in(-8 * 86_400_000), "older than");
    restore(&till, &ending_in(1000)).exits(0).says("Restored 1 build");
}

#[test]
fn a_build_that_does_not_fit_on_the_disk_is_refused() {
    let till = built_till(&json!({"build": "mkdir -p dist; head -c 2M /dev/zero >dist/app"}));
    let restore = restore(&till, &save(&till));
    let on_a_small_disk = r#"mount -t tmpfs -o size=1m none "$XDG_CACHE_HOME" && "$@" &&
        find "$XDG_CACHE_HOME" -mindepth 3 -printf 'left behind: %p\n'"#;
    let run =
        restore.under("unshare".into(), ["-Urm", "bash", "-c", on_a_small_disk, "-"]).exits(0);
    run.says("is not used").says("No space left").never_says("left behind");
}
