//! RubyGems and Bundler.

use super::job::{BOTH_MODES, Job};

/// Two gems, with the compact index that both tools read.
const PUBLISH: &str = r#"cd /home/mirror; mkdir -p lib gems info quick/Marshal.4.8; echo --- >info/tiny
for n in 1 2; do
    echo "puts 'tiny $n'" >lib/tiny.rb
    echo "Gem::Specification.new('tiny', '$n') { _1.summary = _1.author = 'a'; _1.files = ['lib/tiny.rb'] }" >spec
    gem build -q spec -o gems/tiny-$n.gem
    ruby -rzlib -e 'print Zlib.deflate(Marshal.dump(Gem::Specification.load("spec")))' >quick/Marshal.4.8/tiny-$n.gemspec.rz
    echo "$n |checksum:$(sha256sum <gems/tiny-$n.gem | cut -c-64)" >>info/tiny
done
printf -- '---\ntiny 1,2 %s\n' $(md5sum <info/tiny | cut -c-32) >versions
for it in specs latest_specs prerelease_specs; do
    ruby -e 'print Marshal.dump([1, 2].map { ["tiny", Gem::Version.new(_1), "ruby"] })' | gzip >$it.4.8.gz
done
"#;

#[test]
#[ignore = "needs Ruby"]
fn rubygems() {
    let job = Job::new();
    job.step(&format!("printf ':sources:\\n- %s/\\n' $LOGIN_MIRROR >~/.gemrc; {PUBLISH}"));
    job.works(
        BOTH_MODES,
        "gem install --user-install tiny -v $(cat version)",
        "ruby -rtiny version",
    );
}

#[test]
#[ignore = "needs Ruby"]
fn bundler() {
    let job = Job::new();
    job.step(&format!("bundle config --global mirror.https://gems.test $LOGIN_MIRROR; {PUBLISH}"));
    job.write("Gemfile", "source 'https://gems.test'\ngem 'tiny', File.read('version')");
    let build = "bundle config --local path vendor/bundle; bundle install";
    job.works(BOTH_MODES, build, "bundle exec ruby -e 'require \"tiny\"'");
}
