//! The command line.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, value_parser};
use cuscope_sim::__library::{KINDS, Settings};
use cuscope_sim::ViolationKind;
use std::ffi::OsString;

const EXAMPLES: &str = "\
Examples:
  cuscope-sim run --devices 4 -- cargo test
  cuscope-sim run --device-memory 512MiB --compute-capability 8.6 -- ./my-program
  cuscope-sim run --allow wrong-context,race -- python3 test.py";

const EXIT_STATUS: &str = "\
Exit status:
  The command's own status or signal, if it failed. Otherwise 1 if there was a
  violation, and 0 if there was none. 2 for a bad option, 125 if cuscope-sim itself
  failed, and 126 or 127 if the command cannot be run or was not found.";

/// Tests CUDA programs on simulated GPUs. It needs no GPU, driver or toolkit.
#[derive(Parser)]
#[command(name = "cuscope-sim", version, after_help = EXAMPLES)]
enum CommandLine {
    /// Run a command on simulated GPUs, and report its mistakes
    #[command(after_help = format!("{EXAMPLES}\n\n{EXIT_STATUS}"))]
    #[command(long_about = "\
Runs a command, and every process that it starts, with a simulator in place of the
CUDA driver (libcuda) and NCCL. Kernels run on the CPU, from their PTX.

A \"violation\" is a mistake that a real GPU may forgive, such as a race between two
streams, or a free under the wrong context. Each is printed on stderr as it happens,
and a summary follows at the end. Any violation makes the run fail.

The program must use the driver API, as cudarc, cust and cuda.core do. NVIDIA's
runtime library and cuBLAS, and so PyTorch, cannot run on the simulator.")]
    Run(Run),
}

#[derive(Args)]
pub struct Run {
    /// How many GPUs there are [default: 2]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(0..=1024), allow_negative_numbers = true)]
    devices: Option<u16>,

    /// The memory of each GPU, such as 512MiB or 80GiB [default: 8GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    device_memory: Option<usize>,

    /// The GPUs' compute capability, which decides what PTX they load [default: 9.0]
    #[arg(long, value_name = "X.Y", value_parser = compute_capability)]
    compute_capability: Option<u32>,

    /// The CUDA version of the driver. Newer functions fail [default: 13.0]
    #[arg(long, value_name = "X.Y", value_parser = driver_version)]
    driver_version: Option<i32>,

    /// Call a kernel endless after N warp instructions in which no warp ends [default: 50000000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    instruction_limit: Option<u64>,

    /// Report a rank of NCCL that keeps others waiting for so long, with its GPU idle [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..))]
    collective_patience: Option<u64>,

    /// Only count these kinds of violation, and do not fail on them. Separate them with commas
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = kind())]
    allow: Vec<ViolationKind>,

    /// Also fail on warnings: uses that NVIDIA documents as legal, such as destroying an event under another context
    #[arg(long)]
    strict: bool,

    /// Print each driver call and its result on stderr
    #[arg(long)]
    trace: bool,

    /// The program to run, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

/// Ends the process after `--help`, or if an option is wrong.
pub fn parse() -> Run {
    let CommandLine::Run(run) = CommandLine::parse();
    run
}

impl Run {
    pub fn settings(&self) -> Settings {
        Settings {
            devices: self.devices.map(usize::from),
            device_memory: self.device_memory,
            compute_capability: self.compute_capability,
            driver_version: self.driver_version,
            instruction_limit: self.instruction_limit,
            collective_patience: self.collective_patience,
            trace: self.trace,
            strict: self.strict,
            allowed: self.allow.clone(),
        }
    }
}

fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
    let bytes = bytes.filter(|bytes| (1..=bytesize::PIB).contains(bytes));
    bytes.map(|bytes| bytes as usize).ok_or("expected a size from 1 byte to 1PiB, such as 512MiB or 80GiB")
}

fn major_and_minor(text: &str) -> Option<(u8, u8)> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?)).filter(|version| matches!(version, (1..100, 0..10)))
}

fn compute_capability(text: &str) -> Result<u32, &'static str> {
    let (major, minor) = major_and_minor(text).ok_or("expected a compute capability such as 8.6")?;
    Ok(u32::from(major) * 10 + u32::from(minor))
}

fn driver_version(text: &str) -> Result<i32, &'static str> {
    let (major, minor) = major_and_minor(text).ok_or("expected a CUDA version such as 12.4")?;
    Ok(i32::from(major) * 1000 + i32::from(minor) * 10)
}

fn kind() -> impl TypedValueParser<Value = ViolationKind> {
    let find = |word: String| KINDS.iter().copied().find(|kind| kind.to_string() == word).ok_or("no such kind");
    PossibleValuesParser::new(KINDS.iter().map(ToString::to_string)).try_map(find)
}
