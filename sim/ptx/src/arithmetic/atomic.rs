//! What `atom` and `red` compute.

use super::float::{FloatForm, extreme};
use crate::types::Type::{self, *};

/// What `atom` and `red` store: from the old value and operands b and c.
pub type Update = fn(u64, u64, u64) -> u64;

/// The update for `operation`, such as `add` or `cas`, or `None` if PTX does not have it for `ty`.
///
/// An `f32` sum flushes subnormal numbers to zero in global memory only.
pub fn atomic(operation: &str, ty: Type, in_global: bool) -> Option<Update> {
    Some(match (operation, ty) {
        ("and", B32 | B64) => |old, b, _| old & b,
        ("or", B32 | B64) => |old, b, _| old | b,
        ("xor", B32 | B64) => |old, b, _| old ^ b,
        ("exch", B32 | B64) => |_, b, _| b,
        ("cas", B16) => |old, b, c| if old as u16 == b as u16 { c } else { old },
        ("cas", B32) => |old, b, c| if old as u32 == b as u32 { c } else { old },
        ("cas", B64) => |old, b, c| if old == b { c } else { old },
        ("inc", U32) => |old, b, _| if old as u32 >= b as u32 { 0 } else { old + 1 },
        ("dec", U32) => |old, b, _| if old as u32 == 0 || old as u32 > b as u32 { b } else { old - 1 },
        ("add", U32 | S32 | U64) => |old, b, _| old.wrapping_add(b),
        ("min", U32) => |old, b, _| (old as u32).min(b as u32).into(),
        ("max", U32) => |old, b, _| (old as u32).max(b as u32).into(),
        ("min", S32) => |old, b, _| (old as i32).min(b as i32) as u64,
        ("max", S32) => |old, b, _| (old as i32).max(b as i32) as u64,
        ("min", U64) => |old, b, _| old.min(b),
        ("max", U64) => |old, b, _| old.max(b),
        ("min", S64) => |old, b, _| (old as i64).min(b as i64) as u64,
        ("max", S64) => |old, b, _| (old as i64).max(b as i64) as u64,
        ("add", F32) if in_global => |old, b, _| add(FloatForm { ftz: true, ..FloatForm::plain(F32) }, old, b),
        ("add", F16) => |old, b, _| add(FloatForm::plain(F16), old, b),
        ("add", F16x2) => |old, b, _| add(FloatForm::plain(F16x2), old, b),
        ("add", Bf16) => |old, b, _| add(FloatForm::plain(Bf16), old, b),
        ("add", Bf16x2) => |old, b, _| add(FloatForm::plain(Bf16x2), old, b),
        ("add", F32) => |old, b, _| add(FloatForm::plain(F32), old, b),
        ("add", F64) => |old, b, _| add(FloatForm::plain(F64), old, b),
        ("min", F16) => |old, b, _| min(FloatForm::plain(F16), old, b),
        ("min", F16x2) => |old, b, _| min(FloatForm::plain(F16x2), old, b),
        ("min", Bf16) => |old, b, _| min(FloatForm::plain(Bf16), old, b),
        ("min", Bf16x2) => |old, b, _| min(FloatForm::plain(Bf16x2), old, b),
        ("max", F16) => |old, b, _| max(FloatForm::plain(F16), old, b),
        ("max", F16x2) => |old, b, _| max(FloatForm::plain(F16x2), old, b),
        ("max", Bf16) => |old, b, _| max(FloatForm::plain(Bf16), old, b),
        ("max", Bf16x2) => |old, b, _| max(FloatForm::plain(Bf16x2), old, b),
        _ => return None,
    })
}

fn add(form: FloatForm, old: u64, b: u64) -> u64 {
    let format = form.format;
    form.apply([old, b], |[old, b]| format.nearest(format.value(old) + format.value(b)))
}

fn min(form: FloatForm, old: u64, b: u64) -> u64 {
    form.apply([old, b], |floats| extreme(form.format, true, floats))
}

fn max(form: FloatForm, old: u64, b: u64) -> u64 {
    form.apply([old, b], |floats| extreme(form.format, false, floats))
}
