//! Cargo, Go, Maven and .NET.

use std::path::Path;

use testkit::tools;

use super::job::{BOTH_MODES, Job, NAMESPACES};

/// With rustup's proxies, as the image has them.
#[test]
#[ignore = "copies the Rust toolchain"]
fn cargo() {
    let mut job = Job::new();
    let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
    for part in ["bin", "lib"] {
        job.provide(&toolchain.join(part), &format!("/opt/rust/{part}"));
    }
    job.provide(&tools::path("rustup"), "/opt/rustup");
    job.export("PATH=~/.cargo/bin:$PATH");
    job.step(
        r#"mkdir -p ~/.cargo/bin /home/mirror/ti/ny; cp /opt/rustup ~/.cargo/bin
        for it in cargo rustc; do ln -s rustup ~/.cargo/bin/$it; done
        rustup toolchain link image /opt/rust; rustup default image
        printf '[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+%s/"\n' $MIRROR >~/.cargo/config.toml
        printf '[registry]\ntoken = "%s"\n' $PASSWORD >~/.cargo/credentials.toml
        cd /home/mirror; echo '{"dl": "'$MIRROR'/{version}.crate"}' >config.json
        for n in 1 2; do
            mkdir -p tiny-$n.0.0/src
            printf '[package]\nname = "tiny"\nversion = "%s.0.0"\n' $n >tiny-$n.0.0/Cargo.toml
            echo "fn main() { println!(\"tiny $n\") }" >tiny-$n.0.0/src/main.rs
            echo "pub const N: u8 = $n;" >tiny-$n.0.0/src/lib.rs
            tar czf $n.0.0.crate tiny-$n.0.0
            printf '{"name": "tiny", "vers": "%s.0.0", "deps": [], "features": {}, "cksum": "%s"}\n' \
                $n $(sha256sum <$n.0.0.crate | cut -c-64) >>ti/ny/tiny
        done"#,
    );
    job.write("src/main.rs", r#"fn main() { println!("tiny {}", tiny::N) }"#);
    let build = "cargo init --name app; cargo add tiny@$(cat version); cargo build
        cargo install --force tiny@$(cat version).0.0";
    job.works(BOTH_MODES, build, "test \"$(tiny)\" = \"$(cargo run -q)\" && tiny");
}

#[test]
#[ignore = "copies Go, and compiles its runtime"]
fn go() {
    let mut job = Job::new();
    let root = tools::path("go").canonicalize().unwrap();
    job.provide(root.ancestors().nth(2).unwrap(), "/opt/hostedtoolcache/go/1/x64");
    job.export("PATH=/opt/hostedtoolcache/go/1/x64/bin:~/go/bin:$PATH");
    job.step(
        r#"go env -w GOPROXY=$MIRROR GONOSUMDB=example.test CGO_ENABLED=0 GOAUTH="echo $PASSWORD"
        go telemetry off
        cd /home/mirror; versions=example.test/tiny/@v; mkdir -p $versions
        for n in 1 2; do
            module=example.test/tiny@v0.$n.0; mkdir $module
            echo 'module example.test/tiny' | tee $module/go.mod >$versions/v0.$n.0.mod
            echo "package tiny; const N = $n" >$module/tiny.go
            echo '{"Version": "v0.'$n'.0"}' >$versions/v0.$n.0.info
            python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as it: [it.write(name) for name in sys.argv[2:]]' $versions/v0.$n.0.zip $module/*
        done"#,
    );
    job.write(
        "main.go",
        "package main\nimport \"example.test/tiny\"\nfunc main() { println(\"tiny\", tiny.N) }",
    );
    let build = "go mod init app; go get example.test/tiny@v0.$(cat version).0; go install .";
    job.works(BOTH_MODES, build, "app");
}

/// The mirror's package is a plugin, so that Maven needs no other. Its goal `run` executes `java`.
pub fn maven_job(java: &str) -> Job {
    let job = Job::new();
    let plugin = format!(
        "public class Tiny extends org.apache.maven.plugin.AbstractMojo {{
            public void execute() {{
                try {{ {java} }} catch (Exception error) {{ throw new RuntimeException(error); }}
            }}
        }}"
    );
    job.write("/home/mirror/Tiny.java", plugin);
    job.step(
        r#"mkdir ~/.m2; cat >~/.m2/settings.xml <<END
<settings><mirrors><mirror><id>firm</id><mirrorOf>*</mirrorOf><url>$MIRROR</url></mirror></mirrors>
<servers><server><id>firm</id><username>me</username><password>$PASSWORD</password></server></servers></settings>
END
        cd /home/mirror; utilities=org/codehaus/plexus/plexus-utils/1.1; mkdir -p $utilities
        cp /usr/share/maven/lib/plexus-utils.jar $utilities/plexus-utils-1.1.jar
        for n in 1 2; do
            mkdir -p $n/META-INF/maven test/tiny/$n; sed s/NUMBER/$n/ Tiny.java >$n/Tiny.java
            javac -proc:none -cp '/usr/share/maven/lib/*' $n/Tiny.java
            name="<groupId>test</groupId><artifactId>tiny</artifactId><version>$n</version>"
            echo "<plugin>$name<goalPrefix>tiny</goalPrefix><mojos><mojo><goal>run</goal><language>java</language>
                <implementation>Tiny</implementation><instantiationStrategy>per-lookup</instantiationStrategy>
                <requiresProject>false</requiresProject></mojo></mojos></plugin>" >$n/META-INF/maven/plugin.xml
            echo "<project><modelVersion>4.0.0</modelVersion>$name</project>" >test/tiny/$n/tiny-$n.pom
            (cd $n; python3 -m zipfile -c ../test/tiny/$n/tiny-$n.jar *)
        done"#,
    );
    job
}

/// The plugin attaches to its own JVM, as Mockito does.
#[test]
#[ignore = "needs Maven"]
fn maven() {
    let job = maven_job(
        r#"Class.forName("com.sun.tools.attach.VirtualMachine", true, ClassLoader.getSystemClassLoader())
            .getMethod("attach", String.class).invoke(null, "" + ProcessHandle.current().pid());
        System.out.println("tiny NUMBER");"#,
    );
    job.write(".mvn/jvm.config", "-Djdk.attach.allowAttachSelf");
    let run = "mvn -B -q test:tiny:$(cat version):run";
    job.works(NAMESPACES, run, &format!("{run} --offline"));
}

#[test]
#[ignore = "needs .NET"]
fn dotnet() {
    let mut job = Job::new();
    let installed = tools::path("dotnet").parent().unwrap().with_file_name("lib");
    job.provide(&installed, "/opt/dotnet-libraries");
    job.export(
        "DOTNET_ROOT=/opt/dotnet-libraries/dotnet PATH=/opt/dotnet-libraries/dotnet:~/.dotnet/tools:$PATH \
        LD_LIBRARY_PATH=/opt/dotnet-libraries DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1",
    );
    job.step(
        r#"mkdir -p ~/.nuget/NuGet; cat >~/.nuget/NuGet/NuGet.Config <<END
<configuration><packageSources><clear/>
<add key="firm" value="$MIRROR/index.json" allowInsecureConnections="true"/></packageSources>
<packageSourceCredentials><firm><add key="Username" value="me"/>
<add key="ClearTextPassword" value="$PASSWORD"/></firm></packageSourceCredentials></configuration>
END
        cd /home/mirror; mkdir tiny; echo '{"versions": ["1.0.0", "2.0.0"]}' >tiny/index.json
        echo '{"version": "3.0.0", "resources": [{"@id": "'$MIRROR'/", "@type": "PackageBaseAddress/3.0.0"}]}' >index.json
        for n in 1 2; do
            mkdir -p $n/build tiny/$n.0.0; cd $n
            echo "<package><metadata><id>tiny</id><version>$n.0.0</version><authors>a</authors>
                <description>a</description></metadata></package>" >tiny.nuspec
            echo '<Project><ItemGroup><Compile Include="$(MSBuildThisFileDirectory)Tiny.cs"/></ItemGroup></Project>' >build/tiny.targets
            echo "class Tiny { public const int N = $n; }" >build/Tiny.cs
            python3 -m zipfile -c ../tiny/$n.0.0/tiny.$n.0.0.nupkg *; cd ..
        done"#,
    );
    job.write("Main.cs", r#"Console.WriteLine($"tiny {Tiny.N}");"#);
    let build = "dotnet new console -o app; cp Main.cs app/Program.cs
        dotnet add app package tiny --version $(cat version).0.0; dotnet build app";
    let check = "test $DOTNET_CLI_TELEMETRY_OPTOUT = 1; dotnet run --no-build --project app";
    job.works(NAMESPACES, build, check);
}
