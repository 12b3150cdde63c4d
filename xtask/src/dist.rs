//! `cargo xtask dist`: the same sources and toolchain give the same bytes, in any folder.

use std::env::{self, consts::ARCH};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha256};

use crate::Result;
use crate::project::{BINARIES, Run, Tools, command, root};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const MAX_GZIPPED_BYTES: usize = 6_000_000;
/// The line of the launcher from which the installer differs.
const INSTALLER_MARK: &str = "# A release's install.sh";

#[derive(clap::Args)]
pub struct Dist {
    /// Build only for this processor
    #[arg(long, default_values = ["x86_64", "aarch64"], value_parser = ["x86_64", "aarch64"])]
    arch: Vec<String>,
    /// The repository that will publish the files, such as https://github.com/OWNER/proofrun
    #[arg(long)]
    repository: Option<String>,
    /// Build again from a copy in another folder, and fail unless the checksums are the same
    #[arg(long, conflicts_with = "binaries")]
    twice: bool,
    /// Where to write the files
    #[arg(long, default_value = "target/dist")]
    out: PathBuf,
    /// Pack the four binaries in this folder as they are, instead of building
    #[arg(long, requires = "arch")]
    binaries: Option<PathBuf>,
}

impl Dist {
    /// A release for this machine's processor alone.
    pub fn native(out: PathBuf, binaries: Option<PathBuf>) -> Self {
        Self { arch: vec![ARCH.into()], repository: None, twice: false, out, binaries }
    }

    pub fn run(self) -> Result {
        let out = root().join(&self.out);
        fs::create_dir_all(&out)?;
        let source = command(root().join("launch")).arg("source-digest").read()?;
        let mut manifest = format!("# version {VERSION}\n# source {source}");
        if let Some(url) = self.repository.as_ref().map(|url| url.trim_end_matches('/')) {
            manifest += &format!("# origin {url}/releases/download/v{VERSION}\n");
        }
        let mut oversized = Vec::new();
        for arch in &self.arch {
            let binaries = match &self.binaries {
                Some(folder) => folder.clone(),
                None => build(arch, &root())?,
            };
            if self.binaries.is_none() {
                oversized.extend(weigh(arch, &binaries)?);
            }
            let sums = pack(arch, &binaries, &out)?;
            if self.twice {
                reproduce(arch, &sums)?;
            }
            manifest += &sums;
        }
        fs::write(out.join("install.sh"), installer(&manifest)?)?;
        fs::write(out.join("SHA256SUMS"), &manifest)?;
        println!("Wrote {}\n{manifest}", out.display());
        // Last, so that one long build shows all that is wrong.
        if !oversized.is_empty() {
            let names = oversized.join(", ");
            return Err(format!("over {MAX_GZIPPED_BYTES} bytes gzipped: {names}").into());
        }
        Ok(())
    }
}

fn reproduce(arch: &str, sums: &str) -> Result {
    let copy = tempfile::tempdir()?;
    let files = "git ls-files -z --cached --others --exclude-standard";
    let script = format!("{files} | xargs -0 cp --parents --target-directory \"$0\"");
    command("bash").args(["-o", "pipefail", "-c", &script]).arg(copy.path()).run()?;
    let again = pack(arch, &build(arch, copy.path())?, copy.path())?;
    if again != sums {
        return Err(format!("two builds differ:\n{sums}\n{again}").into());
    }
    println!("{arch}: a build in another folder has the same checksums");
    Ok(())
}

/// Builds the binaries for one processor, checks them, and returns their folder.
fn build(arch: &str, sources: &Path) -> Result<PathBuf> {
    let target = format!("{arch}-unknown-linux-gnu");
    let mut cargo = cargo_for(arch, &target)?;
    let home = env::var("CARGO_HOME").or(env::var("HOME").map(|home| format!("{home}/.cargo")))?;
    let flags = [
        "-Ctarget-feature=+crt-static".to_owned(),
        "-Cforce-unwind-tables=no".to_owned(),
        // Rust's own lld can put similar code side by side, which takes a twentieth off the download.
        format!("-Clink-arg=-B{}", lld_folder()?.display()),
        "-Clink-arg=-fuse-ld=lld".to_owned(),
        "-Clink-arg=-Wl,--bp-compression-sort=both".to_owned(),
        format!("--remap-path-prefix={}=.", sources.display()),
        format!("--remap-path-prefix={home}=cargo"),
    ];
    // With `--target`, the flags do not reach proc macros, which cannot be static.
    cargo.args(["build", "--release", "--locked", "--target-dir=target", "--target", &target]);
    cargo.args(BINARIES.map(|name| format!("--package=proofrun-{name}")));
    cargo.env("CFLAGS", format!("-ffile-prefix-map={home}=cargo"));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).current_dir(sources).run()?;

    let built = sources.join("target").join(target).join("release");
    let folder = built.with_file_name("trimmed");
    fs::create_dir_all(&folder)?;
    // Nothing unwinds, yet the standard library brings tables for it that are a tenth of the size.
    // The C runtime on aarch64 reads their start, so an empty table takes their place.
    let empty_table = built.join("empty-eh-frame");
    fs::write(&empty_table, [0; 4])?;
    for name in BINARIES.map(|name| format!("proofrun-{name}")) {
        let mut objcopy = command(format!("{arch}-linux-gnu-objcopy"));
        objcopy.arg("--remove-section=.eh_frame_hdr");
        objcopy.arg(format!("--update-section=.eh_frame={}", empty_table.display()));
        objcopy.arg(built.join(&name)).arg(folder.join(&name)).run()?;
        check(arch, &folder.join(name))?;
    }
    Ok(folder)
}

fn lld_folder() -> Result<PathBuf> {
    let library = command("rustc").arg("--print=target-libdir").read()?;
    Ok(Path::new(library.trim_end()).with_file_name("bin/gcc-ld"))
}

fn cargo_for(arch: &str, target: &str) -> Result<Command> {
    if arch == ARCH {
        return Ok(command("cargo"));
    }
    if arch != "aarch64" {
        return Err(format!("build for {arch} on an {arch} machine, or pass --arch {ARCH}").into());
    }
    Tools::install("xtask/aarch64-tools.txt")?;
    let mut cargo = command("cargo");
    let library = command("rustc").args(["--print=target-libdir", "--target", target]).read()?;
    if !Path::new(library.trim_end()).exists() {
        let toolchain = Tools::install("xtask/aarch64-rust.txt")?.bin("rust")?;
        cargo = command(toolchain.join("cargo"));
        // The outer cargo's library path would load its own compiler into this one.
        cargo.env("RUSTC", toolchain.join("rustc")).env_remove("LD_LIBRARY_PATH");
    }
    cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    Ok(cargo)
}

/// Fails unless the binary is static and able to start.
fn check(arch: &str, binary: &Path) -> Result {
    let headers = command("readelf").args(["--program-headers", "--dynamic"]).arg(binary).read()?;
    if headers.contains("INTERP") || headers.contains("NEEDED") {
        return Err(format!("{} is not static", binary.display()).into());
    }
    let version = match arch == ARCH {
        true => command(binary).arg("--version").read()?,
        false => command(format!("qemu-{arch}")).arg(binary).arg("--version").read()?,
    };
    println!("{arch} {} is static and starts", version.trim_end());
    Ok(())
}

/// Prints each binary's size, and returns those that are too big.
fn weigh(arch: &str, binaries: &Path) -> Result<Vec<String>> {
    let mut oversized = Vec::new();
    for name in BINARIES.map(|name| format!("proofrun-{name}")) {
        let bytes = fs::read(binaries.join(&name))?;
        let gzipped = gzip(&bytes)?.len();
        println!("{arch}/{name}: {} bytes, {gzipped} gzipped", bytes.len());
        if gzipped > MAX_GZIPPED_BYTES {
            oversized.push(format!("{arch}/{name}"));
        }
    }
    Ok(oversized)
}

/// Writes one archive, and returns its lines of the manifest.
fn pack(arch: &str, binaries: &Path, out: &Path) -> Result<String> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |name: &str, mode, bytes: &[u8]| {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, format!("{arch}/{name}"), bytes)
    };
    let mut lines = String::new();
    for name in BINARIES.map(|name| format!("proofrun-{name}")) {
        let bytes = fs::read(binaries.join(&name))?;
        add(&name, 0o755, &bytes)?;
        lines += &format!("{}  {arch}/{name}\n", sha256(&bytes));
    }
    add("LICENSE", 0o644, &fs::read(root().join("LICENSE"))?)?;
    let bytes = gzip(&archive.into_inner()?)?;
    let name = format!("proofrun-{VERSION}-{arch}-linux.tar.gz");
    fs::write(out.join(&name), &bytes)?;
    Ok(format!("{}  {name}\n{lines}", sha256(&bytes)))
}

/// The launcher with the manifest inside it. Nothing runs before its last line, so a download
/// that was cut short does nothing.
fn installer(manifest: &str) -> Result<String> {
    let launcher = fs::read_to_string(root().join("launch"))?;
    let (shared, _) = launcher.split_once(INSTALLER_MARK).ok_or("the launcher lost its mark")?;
    let find = format!("  root=\n  read_manifest <<'MANIFEST'\n{manifest}MANIFEST\n");
    Ok(format!("{shared}find_manifest() {{\n{find}}}\n\n{{ main install \"$@\"; }}\n"))
}

fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
