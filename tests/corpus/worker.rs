//! A child process that loads modules and runs cases. A fault, a crash or a hang ends only the child.
//!
//! It reads one request a line on stdin. On stdout it writes what the kernel printed, a mark, and a reply.

use crate::case::{self, Case};
use crate::settings::Settings;
use crate::{Result, launch};
use base64::prelude::{BASE64_STANDARD, Engine};
use cuscope::{Context, Module, Stream, sim};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

const IS_WORKER: &str = "CUSCOPE_CORPUS_WORKER";
const TEST: &str = "every_case_gives_the_cards_answer";
const MARK: &str = "[corpus: reply]";

#[derive(Deserialize, Serialize)]
pub enum Request {
    Load(PathBuf),
    Run(Case),
}

#[derive(Deserialize, Serialize)]
pub struct Reply {
    /// Each output in base64, or the error.
    outputs: std::result::Result<Vec<String>, String>,
    pub violations: Vec<String>,
    #[serde(skip)]
    pub printed: String,
}

impl Reply {
    fn failure(error: String) -> Self {
        Self { outputs: Err(error), violations: Vec::new(), printed: String::new() }
    }

    pub fn error(&self) -> Option<&str> {
        self.outputs.as_ref().err().map(String::as_str)
    }

    pub fn outputs(&self) -> Result<Vec<Vec<u8>>> {
        let outputs = self.outputs.as_ref().map_err(String::as_str)?;
        outputs.iter().map(|text| Ok(BASE64_STANDARD.decode(text)?)).collect()
    }
}

pub struct Worker {
    process: Child,
    requests: ChildStdin,
    replies: Receiver<Reply>,
}

impl Worker {
    fn start() -> Result<Self> {
        let mut process = Command::new(std::env::current_exe()?)
            .args([TEST, "--exact", "--ignored", "--nocapture"])
            .env(IS_WORKER, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (requests, stdout) = process.stdin.take().zip(process.stdout.take()).ok_or("the worker has no pipes")?;
        let (sender, replies) = channel();
        std::thread::spawn(move || {
            let mut printed = String::new();
            for line in BufReader::new(stdout).split(b'\n').map_while(std::io::Result::ok) {
                let line = String::from_utf8_lossy(&line);
                let Some((before, reply)) = line.split_once(MARK) else {
                    printed += &format!("{line}\n");
                    continue;
                };
                let reply = serde_json::from_str(reply).unwrap_or_else(|error| Reply::failure(error.to_string()));
                let _ = sender.send(Reply { printed: std::mem::take(&mut printed) + before, ..reply });
            }
        });
        Ok(Self { process, requests, replies })
    }

    /// After a reply with an error, the worker is of no more use.
    pub fn ask(&mut self, request: &Request, limit: Duration) -> Result<Reply> {
        // If the worker has ended, waiting for its reply says how.
        let _ = self.requests.write_all((serde_json::to_string(request)? + "\n").as_bytes());
        Ok(match self.replies.recv_timeout(limit) {
            Ok(reply) => reply,
            Err(RecvTimeoutError::Timeout) => Reply::failure(format!("it did not end within {limit:?}")),
            Err(RecvTimeoutError::Disconnected) => {
                Reply::failure(format!("its process ended with {}", self.process.wait()?))
            }
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Workers that are between modules. On a GPU, starting one takes longer than most modules do.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Worker>>);

impl Pool {
    pub fn take(&self) -> Result<Worker> {
        let idle = self.0.lock().unwrap().pop();
        idle.map_or_else(Worker::start, Ok)
    }

    pub fn put(&self, worker: Worker) {
        self.0.lock().unwrap().push(worker);
    }
}

pub fn is_this_process() -> bool {
    std::env::var_os(IS_WORKER).is_some()
}

/// The child's side.
pub fn serve(settings: &Settings) -> Result<()> {
    if !settings.on_gpu {
        sim::install()?;
    }
    let _scope = Context::primary(0)?.enter()?;
    let (stream, mut loaded) = (Stream::new()?, None);
    let mut handle = |request| -> Result<Vec<Vec<u8>>> {
        match request {
            Request::Load(path) => loaded = Some(Module::load(case::read(&path)?)?),
            Request::Run(case) => {
                return launch::run(&settings.corpus, loaded.as_ref().ok_or("no module")?, &stream, &case);
            }
        }
        Ok(Vec::new())
    };
    for line in std::io::stdin().lines() {
        let outputs = match handle(serde_json::from_str(&line?)?) {
            Ok(outputs) => Ok(outputs.iter().map(|bytes| BASE64_STANDARD.encode(bytes)).collect()),
            Err(error) => Err(error.to_string()),
        };
        let violations = sim::take_violations().iter().map(|found| format!("{}: {found}", found.kind())).collect();
        // SAFETY: a null pointer stands for all of C's streams. The driver prints through one of them.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        println!("{MARK}{}", serde_json::to_string(&Reply { outputs, violations, printed: String::new() })?);
    }
    Ok(())
}
