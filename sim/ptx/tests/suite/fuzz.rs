//! Damages PTX at random. It must then give an error with a line, or load and run.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `CUSCOPE_FUZZ_ROUNDS` | how many damaged texts to try |
//! | `CUSCOPE_FUZZ_SEED` | the number of the first round, which is all that a round depends on |
//! | `CUSCOPE_FUZZ_CORPUS` | a folder of `.ptx` files to damage too |

use crate::case::number_from_environment;
use cuscope_ptx::{Kernel, Launch, Module, Outcome, PlainMemory, View};
use fastrand::Rng;
use std::{env, fs, panic};

const SEEDS: [&str; 3] = [
    include_str!("../fixtures/seeds/declarations.ptx"),
    include_str!("../fixtures/seeds/calls.ptx"),
    include_str!("../fixtures/seeds/together.ptx"),
];

const NUMBERS: &str = "0 1 2 3 4 8 15 16 17 31 32 33 63 64 255 1024 65536 524288 0x7fffffff 0x80000000 0xffffffff \
    4294967296 1099511627776 0x7000000000000000 0x7100000000100000 0x7fffffffffffffff 0x8000000000000000 \
    18446744073709551615 99999999999999999999 -1 -4 -16 1e999 0f7FC00000";
const MODIFIERS: &str = "pred b8 b16 b32 b64 b128 u8 s8 u16 s32 u64 s64 f16 f16x2 bf16 tf32 e4m3x2 f32 f64 v2 v4 reg \
    param local shared const global extern entry func texref align volatile x1 x4 wide hi sat cas";
const SIGNS: [&str; 20] =
    ["{", "}", "(", ")", "[", "]", "[]", ",", ";", ":", "\"", "/*", "//", "\n", "@", "!", "|", "_", "\0", "é"];

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_$%".contains(c)
}

/// Words, and single other characters.
fn pieces(line: &str) -> Vec<&str> {
    let split = line.split_inclusive(|c| !is_in_word(c)).flat_map(|piece| {
        let (word, sign) = piece.split_at(piece.trim_end_matches(|c| !is_in_word(c)).len());
        [word, sign]
    });
    split.filter(|piece| !piece.is_empty()).collect()
}

fn one_of<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
}

/// Mostly puts a word in the place of one of its sort, so that much of the damage gets past the parser.
fn damage_line(rng: &mut Rng, line: &str, donor: &str) -> String {
    let mut parts = pieces(line);
    let words = (0..parts.len()).filter(|&at| parts[at].starts_with(is_in_word)).collect::<Vec<_>>();
    let Some(at) = rng.choice(words) else { return donor.to_owned() };
    let anywhere = rng.usize(..parts.len());
    match rng.u8(..10) {
        0 => _ = parts.remove(anywhere),
        1 => parts.insert(anywhere, SIGNS[rng.usize(..SIGNS.len())]),
        2 => _ = parts.splice(at..at, [one_of(rng, MODIFIERS), "."]),
        3 => parts[at] = one_of(rng, NUMBERS),
        _ if parts[at].starts_with(|c: char| c.is_ascii_digit()) => parts[at] = one_of(rng, NUMBERS),
        _ if at > 0 && parts[at - 1] == "." => parts[at] = one_of(rng, MODIFIERS),
        _ => {
            let names = pieces(donor).into_iter().filter(|piece| piece.starts_with(is_in_word));
            parts[at] = rng.choice(names.collect::<Vec<_>>()).unwrap_or("");
        }
    }
    parts.concat()
}

fn damage(rng: &mut Rng, text: &str) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for _ in 0..[1, 1, 2, 4][rng.usize(..4)] {
        let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        match rng.u8(..24) {
            0 => lines.truncate(at + 1),
            1..=3 => lines[at].clear(),
            4..=5 => lines.swap(at, other),
            6..=7 => lines.insert(at, lines[other].clone()),
            8 => lines[at] = lines[at].repeat(rng.usize(2..200)),
            _ => lines[at] = damage_line(rng, &lines[at], &lines[other]),
        }
    }
    lines.join("\n")
}

/// Each parameter of 8 bytes points to memory of its own. It gives nothing if a driver would refuse the launch.
fn run(module: &Module, kernel: &Kernel, is_written: bool) -> Option<Outcome> {
    if module.data_len() > 1 << 22 || module.shared_bytes(kernel) > 48 << 10 {
        return None;
    }
    let (mut memory, mut views) = (PlainMemory::default(), Vec::new());
    let data = memory.add(&vec![0; module.data_len() as usize]);
    module.initialize(memory.bytes(data).unwrap(), data);
    let mut parameters = vec![0; kernel.parameter_bytes()];
    for (argument, parameter) in kernel.parameters().iter().enumerate() {
        let bytes = &mut parameters[parameter.offset..][..parameter.size];
        if bytes.len() == 8 {
            let start = if is_written { memory.add(&[0; 4096]) } else { memory.add_unwritten(4096) };
            bytes.copy_from_slice(&start.to_le_bytes());
            views.push(View { argument, range: start..start + 2048, is_writable: true });
        } else if let Some(first) = bytes.first_mut() {
            *first = 64;
        }
    }
    let mut launch = Launch::new([2, 1, 1], [64, 1, 1], &parameters);
    (launch.data_address, launch.views) = (data, &views);
    (launch.dynamic_shared_bytes, launch.instruction_limit) = (1024, 5000);
    Some(module.run(kernel, &launch, &mut memory))
}

/// Says whether the text loads.
fn check(rng: &mut Rng, text: &str) -> bool {
    let lines = 1..=text.lines().count().max(1) as u32;
    let loaded = Module::parse(text).inspect_err(|error| assert!(lines.contains(&error.line), "{error}"));
    let Ok(module) = loaded else { return false };
    for kernel in rng.choose_multiple(module.kernels(), 3) {
        for finding in run(&module, kernel, rng.u8(..4) > 0).map_or(Vec::new(), |outcome| outcome.findings) {
            assert!(lines.contains(&finding.line), "{finding:?}");
        }
    }
    true
}

fn corpus() -> Vec<String> {
    let Some(folder) = env::var_os("CUSCOPE_FUZZ_CORPUS") else { return Vec::new() };
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ptx"));
    paths.sort();
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).filter(|text| !text.is_empty()).collect()
}

#[test]
fn the_seeds_run_to_their_end() {
    for seed in SEEDS {
        let module = Module::parse(seed).unwrap();
        let outcome = run(&module, module.kernels().next().unwrap(), true).unwrap();
        assert_eq!(outcome.fault, None, "{:?}", outcome.findings);
    }
}

#[test]
fn a_text_that_is_cut_anywhere_loads_or_names_a_line() {
    for seed in SEEDS {
        let loaded = (0..seed.len()).filter(|&len| check(&mut Rng::with_seed(0), &seed[..len])).count();
        assert!((1..seed.len() / 2).contains(&loaded));
    }
}

#[test]
fn a_damaged_text_loads_and_runs_or_names_a_line() {
    let first = number_from_environment("CUSCOPE_FUZZ_SEED", 0);
    let rounds = number_from_environment("CUSCOPE_FUZZ_ROUNDS", 3000);
    let (corpus, mut loaded, mut failures) = (corpus(), 0, Vec::new());
    for round in first..first + rounds {
        let mut rng = Rng::with_seed(round);
        let seed = SEEDS[rng.usize(..SEEDS.len())];
        // Compilers' files are large, so they get few of the rounds.
        let original = rng.choice(&corpus).filter(|_| round % 16 == 0).map_or(seed, String::as_str);
        let text = damage(&mut rng, original);
        match panic::catch_unwind(panic::AssertUnwindSafe(|| check(&mut rng, &text))) {
            Ok(has_loaded) => loaded += u64::from(has_loaded),
            Err(_) => {
                let path = format!("{}/fuzz-{round}.ptx", env!("CARGO_TARGET_TMPDIR"));
                fs::write(&path, text).unwrap();
                failures.push(path);
            }
        }
        assert!(failures.len() < 20, "{failures:#?}");
    }
    println!("{loaded} of {rounds} texts loaded");
    assert!(failures.is_empty(), "{failures:#?}");
    assert!(loaded >= rounds / 10, "too little of the damage reaches the interpreter");
}
