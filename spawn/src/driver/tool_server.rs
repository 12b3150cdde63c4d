//! The worker's end of the socket on which an agent CLI calls proofrun's tools.

use std::net::Shutdown;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use proofrun_core::{Error, OrFail, Result};
use serde_json::Value;

use super::run_tool::RunTool;
use super::{errors, images, mcp};

const MAX_CONNECTIONS: usize = 64;

pub struct ToolServer<'a, 'run> {
    listener: UnixListener,
    tool: &'a RunTool<'run>,
    max_calls: Option<u32>,
    calls: AtomicU32,
    failure: OnceLock<Error>,
}

impl<'a, 'run> ToolServer<'a, 'run> {
    pub fn bind(socket: &Path, tool: &'a RunTool<'run>, max_calls: Option<u32>) -> Result<Self> {
        let listener = mcp::listen(socket).or_fail("open the tool's socket")?;
        Ok(Self { listener, tool, max_calls, calls: AtomicU32::new(0), failure: OnceLock::new() })
    }

    /// Answers calls for as long as `work` takes. A command that is still running is then ended.
    pub fn serve_during<T>(&self, work: impl FnOnce() -> T) -> T {
        let result = std::thread::scope(|scope| {
            scope.spawn(|| self.accept());
            let result = work();
            let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
            self.tool.interrupt();
            result
        });
        self.tool.resume();
        result
    }

    /// How many calls the CLI has made.
    pub fn calls(&self) -> u32 {
        self.calls.load(Ordering::Relaxed)
    }

    /// The first error of a tool's, which ends the turn.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    fn accept(&self) {
        let tools = &self.tool.tools();
        let call = &|name: &str, arguments: &Value| self.call(name, arguments);
        std::thread::scope(|scope| {
            let mut open = Vec::new();
            for stream in self.listener.incoming().map_while(Result::ok).take(MAX_CONNECTIONS) {
                let stream = Arc::new(stream);
                open.push(stream.clone());
                scope.spawn(move || mcp::serve(&*stream, &*stream, tools, call));
            }
            // An older kernel lets a command connect too, and it must not hold the turn open.
            for stream in open {
                let _ = stream.shutdown(Shutdown::Both);
            }
        });
    }

    fn call(&self, name: &str, arguments: &Value) -> Vec<Value> {
        let earlier_calls = self.calls.fetch_add(1, Ordering::Relaxed);
        let content = match self.max_calls {
            Some(max) if earlier_calls >= max => Err(errors::out_of_turns()),
            _ => self.tool.call(name, arguments),
        };
        match content {
            Ok(content) => content,
            Err(error) => {
                let first = self.failure.get_or_init(|| error);
                vec![images::words(&first.message)]
            }
        }
    }
}
