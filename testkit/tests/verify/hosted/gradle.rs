//! Gradle, unpacked in the home folder and linked into `PATH`.

use testkit::tools;

use super::job::{Job, NAMESPACES};

const PUBLISH: &str = r#"for n in 1 2; do
    mkdir -p /home/mirror/test/tiny/$n; cd /home/mirror/test/tiny/$n
    echo tiny $n >tiny-$n.txt
    echo "<project><groupId>test</groupId><artifactId>tiny</artifactId><version>$n</version></project>" >tiny-$n.pom
done"#;

const BUILD: &str = r#"configurations { tiny }
dependencies { tiny "test:tiny:${file('version').text}@txt" }
tasks.register('fetch', Copy) { from configurations.tiny; into 'out'; rename { 'tiny' } }
"#;

const INIT_SCRIPT: &str = r#"// Ask the build team for the password, which is now $PASSWORD.
def secret = '$PASSWORD'
allprojects {
    repositories {
        maven {
            name = 'firm'
            url = '$MIRROR'
            allowInsecureProtocol = true
            credentials { username = 'me'; password = secret }
        }
    }
}"#;

#[test]
#[ignore = "needs Gradle"]
fn gradle_uses_the_mirror_in_an_init_script() {
    let job = Job::new();
    let program = tools::path("gradle").canonicalize().unwrap();
    job.provide(program.ancestors().nth(2).unwrap(), "/opt/gradle");
    job.step(&format!(
        "mkdir -p ~/apps ~/.local/bin ~/.gradle/init.d; cp -R /opt/gradle ~/apps/gradle-9
        ln -s ~/apps/gradle-9/bin/gradle ~/.local/bin
        cat >~/.gradle/init.d/mirror.gradle <<END\n{INIT_SCRIPT}\nEND
        printf '%s\\n' org.gradle.daemon=false firmPassword=$PASSWORD >~/.gradle/gradle.properties
        {PUBLISH}"
    ));
    job.write("settings.gradle", "").write("build.gradle", BUILD);
    job.works(NAMESPACES, "gradle --quiet fetch", "cat out/tiny");
}
