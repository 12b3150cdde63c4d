//! Which servers a model key is sent to. The vendors' names lead to a stand-in on loopback, in a
//! network namespace that has no route to anything else.

use testkit::internet::Internet;
use testkit::till::Till;
use testkit::{Cmd, Running, World, tools};

const VENDORS: [(&str, &str); 6] = [
    ("sk-ant-dummy", "api.anthropic.com"),
    ("sk-proj-dummy", "api.openai.com"),
    ("AIza-dummy", "generativelanguage.googleapis.com"),
    ("gsk_dummy", "api.groq.com"),
    ("sk-or-v1-dummy", "openrouter.ai"),
    ("xai-dummy", "api.x.ai"),
];
const GATEWAY: &str = "gateway.test";

/// Notes the host and the key of each request, and answers as Chat Completions does.
const STAND_IN: &str = r#"
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        with open("seen", "a") as seen:
            print(self.headers["host"], self.headers["authorization"], file=seen)
        body = b'{"choices": [{"message": {"content": "Hello."}}]}'
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
server = http.server.HTTPServer(("127.0.0.1", 8443), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("host.pem", "host.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
"#;

struct Scene {
    till: Till,
    internet: Internet,
    _stand_in: Running,
}

impl Scene {
    fn new() -> Self {
        let world = World::new();
        let internet = Internet::start(&world);
        let hosts: Vec<_> = VENDORS.iter().map(|(_, host)| *host).chain([GATEWAY]).collect();
        world.write("internet/hosts", format!("127.0.0.1 localhost {}\n", hosts.join(" ")));
        let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let certificates = format!(
            "{new} -subj /CN=ca -keyout ca.key -out ca.pem
             {new} -subj /CN=stand-in -CA ca.pem -CAkey ca.key -keyout host.key -out host.pem \
               -addext subjectAltName=DNS:{} -addext basicConstraints=CA:FALSE",
            hosts.join(",DNS:")
        );
        world.sh(&certificates).exits(0);
        world.set_env("SSL_CERT_FILE", world.path("ca.pem")).write("seen", "");
        let python = world.command(tools::path("python3")).args(["-c", STAND_IN]);
        let stand_in = internet.enter(python).start();
        stand_in.until_it_says("ready");
        Self { till: Till::new(&world, ""), internet, _stand_in: stand_in }
    }

    fn ask(&self, agent: &str, host: &str) -> Cmd {
        let variable = if agent == "claude" { "ANTHROPIC_BASE_URL" } else { "OPENAI_BASE_URL" };
        let spawn = self.till.spawn().args(["--agent", agent, "--model", "any", "--prompt", "Hi."]);
        self.internet.enter(spawn.env(variable, format!("https://{host}:8443/v1")))
    }

    fn seen(&self) -> String {
        self.till.world().read("seen")
    }
}

#[test]
fn a_key_goes_to_its_own_vendor_and_to_no_other() {
    let scene = Scene::new();
    let mut expected = String::new();
    for (key, own) in VENDORS {
        scene.ask("api", own).env("PROOFRUN_API_KEY", key).exits(0).says("Hello.");
        expected.push_str(&format!("{own}:8443 Bearer {key}\n"));
        for (_, other) in VENDORS.into_iter().filter(|(_, host)| *host != own) {
            scene.ask("api", other).env("PROOFRUN_API_KEY", key).exits(1).says("another vendor's");
        }
    }
    for (agent, variable) in
        [("api", "OPENAI_API_KEY"), ("codex", "CODEX_API_KEY"), ("claude", "ANTHROPIC_API_KEY")]
    {
        let asked = scene.ask(agent, "openrouter.ai").env(variable, "sk-proj-dummy").exits(1);
        asked.says("another vendor's (OpenAI)").says(&format!("OpenRouter's key in {variable}"));
    }
    assert_eq!(scene.seen(), expected);
}

#[test]
fn an_unknown_server_gets_no_key_that_may_be_left_from_another_agent() {
    let scene = Scene::new();
    let ask = |variable: &str, key: &str| scene.ask("api", GATEWAY).env(variable, key);
    ask("PROOFRUN_API_KEY", "sk-ant-dummy").exits(1).says("put the key in OPENAI_API_KEY");
    ask("PROOFRUN_API_KEY", "mur_dummy").exits(2).says("`mur_`");
    assert_eq!(scene.seen(), "");
    ask("OPENAI_API_KEY", "sk-ant-dummy").exits(0);
    ask("PROOFRUN_API_KEY", "gsk_dummy").exits(0);
    assert_eq!(scene.seen().lines().count(), 2);
}
