//! Compares the matrix instructions with plain loops over plain matrices.

mod mma;
mod transfers;

use super::element::Element::{self, *};
use super::{Matrix, Product, decode};
use crate::modifiers::{Modifiers, Refusal};
use fastrand::Rng;

fn decoded(opcode: &str) -> Result<Matrix, Refusal> {
    let (name, modifiers) = Modifiers::split(opcode);
    decode(name, modifiers).unwrap()
}

fn product(opcode: &str) -> Product {
    match decoded(opcode) {
        Ok(Matrix::Product(product)) => product,
        other => panic!("{opcode}: {other:?}"),
    }
}

fn element(name: &str) -> Element {
    Element::named(name).unwrap()
}

/// Integers so small that every type holds them and their sums exactly.
fn random_matrix(element: Element, rows: usize, columns: usize, random: &mut Rng) -> Vec<Vec<i32>> {
    let range = match element {
        B1 => 0..2,
        U4 => 0..16,
        U8 => 0..256,
        _ => -4..5,
    };
    (0..rows).map(|_| (0..columns).map(|_| random.i32(range.clone())).collect()).collect()
}

fn plain_product(a: &[Vec<i32>], b: &[Vec<i32>], c: &[Vec<i32>]) -> Vec<Vec<i32>> {
    let sum = |row: usize, column: usize| (0..b.len()).map(|k| a[row][k] * b[k][column]).sum::<i32>();
    (0..c.len()).map(|row| (0..c[0].len()).map(|column| c[row][column] + sum(row, column)).collect()).collect()
}

fn encode(element: Element, value: i32) -> u64 {
    match element {
        F64 => f64::from(value).to_bits(),
        F32 | Tf32 => (value as f32).to_bits().into(),
        Bf16 => encode(F32, value) >> 16,
        F16 => half::f16::from_f32(value as f32).to_bits().into(),
        E5m2 => encode(F16, value) >> 8,
        E4m3 => [0, 0x38, 0x40, 0x44, 0x48][value.unsigned_abs() as usize] | u64::from(value < 0) << 7,
        _ => value as u64 & ((1 << element.bits()) - 1),
    }
}

#[test]
fn other_forms_are_refused() {
    assert!(decode("add", Modifiers::split("add.f32").1).is_none());
    for opcode in [
        "mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32",
        "ldmatrix.sync.aligned.m16n16.x1.trans.b8",
        "stmatrix.sync.aligned.m16n8.x1.trans.b8",
    ] {
        assert_eq!(decoded(opcode).unwrap_err(), Refusal::Unsupported, "{opcode}");
    }
    for opcode in [
        "mma.sync.m16n8k16.row.col.f32.f16.f16.f32",
        "mma.sync.aligned.m16n8k16.col.col.f32.f16.f16.f32",
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32.satfinite",
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.bf16.f32",
        "mma.sync.aligned.m16n8k0.row.col.f32.f16.f16.f32",
        "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32",
        "wmma.load.a.sync.aligned.col.m8n8k32.s4",
        "wmma.store.c.sync.aligned.row.m16n16k16.f32",
        "wmma.load.c.sync.aligned.row.m0n0k0.f32",
        "ldmatrix.sync.aligned.m8n8.x1.x2.b16",
        "movmatrix.sync.aligned.m8n8.b16",
    ] {
        assert!(matches!(decoded(opcode), Err(Refusal::Invalid(_))), "{opcode}");
    }
}

#[test]
fn nothing_that_decodes_panics() {
    let mut random = Rng::with_seed(1);
    let types = ["b1", "u4", "s8", "e4m3", "e5m2", "f16", "bf16", "tf32", "f64", "f32", "s32"];
    let mut ran = 0;
    for _ in 0..200_000 {
        let mut any = |words: &[&'static str]| words[random.usize(..words.len())];
        let (factor, sum) = (any(&types), any(&["f16", "f32", "s32", "f64"]));
        let name = any(&["mma", "mma.sp", "wmma.mma", "wmma.load.a", "wmma.load.b", "wmma.store.d"]);
        let [m, n] = [(); 2].map(|()| any(&["8", "8", "16", "32"]));
        let k = any(&["4", "8", "16", "32", "64", "128", "256"]);
        let rest = match name {
            "mma" | "mma.sp" | "wmma.mma" => {
                format!("row.col.{sum}.{factor}.{factor}.{sum}{}", any(&["", "", ".rz", ".xor.popc", ".satfinite"]))
            }
            _ => format!("{}.{factor}", any(&["row", "col"])),
        };
        let Ok(matrix) = decoded(&format!("{name}.sync.aligned.m{m}n{n}k{k}.{rest}")) else { continue };
        let stride = random.u32(..) << 5;
        let mut row = || std::array::from_fn(|_| random.u64(..));
        match matrix {
            Matrix::Product(product) => {
                let inputs: Vec<_> = product.inputs.iter().flat_map(|&(_, count)| 0..count).map(|_| row()).collect();
                assert_eq!(product.run(&inputs).len(), product.results);
                assert_eq!(product.run(&[]).len(), product.results);
            }
            Matrix::Transfer(transfer) => assert!(transfer.pieces(&[u64::MAX - 15; 32], stride).is_ok()),
        }
        ran += 1;
    }
    assert!(ran > 1_000);
}
