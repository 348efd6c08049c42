//! The instructions that are not simulated, and those that need a newer target than the module's.

use super::{Decoded, invalid};
use crate::program::Target;

/// Whether an opcode is for textures, clusters, TMA, `wgmma` or a still later feature.
#[rustfmt::skip]
pub fn is_never_simulated(opcode: &str) -> bool {
    let mut words = opcode.split('.');
    let name = words.next().unwrap_or_default();
    matches!(name,
        "tex" | "tld4" | "txq" | "istypep" | "suld" | "sust" | "sured" | "suq"
        | "mapa" | "getctarank" | "clusterlaunchcontrol" | "multimem" | "elect" | "setmaxnreg"
        | "tensormap" | "wgmma" | "tcgen05"
    ) || words.any(|word| match word {
        "bulk" | "expect_tx" | "complete_tx" | "v8" => true,
        "cluster" => name == "barrier",
        "async" => name == "st" || name == "red",
        "b128" => name == "atom",
        _ => false,
    })
}

/// Refuses the main features that came after the module's target. The driver's compiler knows more of them.
pub fn check_target(opcode: &str, target: Target) -> Decoded {
    let first_capability = |word| match word {
        "dp4a" | "dp2a" => 61,
        "match" | "nanosleep" | "wmma" | "mma" => 70,
        "ldmatrix" | "movmatrix" | "tanh" => 75,
        "redux" | "cp" | "mbarrier" | "bf16" | "bf16x2" | "tf32" => 80,
        "e4m3" | "e5m2" | "e4m3x2" | "e5m2x2" => 89,
        "stmatrix" => 90,
        _ => 0,
    };
    match opcode.split('.').find(|&word| first_capability(word) > target.capability) {
        Some(word) => invalid(format!("`{word}` needs .target sm_{} or higher", first_capability(word))),
        None => Ok(()),
    }
}
