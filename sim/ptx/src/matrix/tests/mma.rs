//! `mma`, with the fragment layouts written out again in the PTX manual's terms.

use super::*;
use crate::lanes::Row;

/// Each lane's `count` elements, packed into registers with junk above them.
fn pack(element: Element, count: usize, value: impl Fn(usize, usize) -> i32) -> Vec<Row> {
    let (per_register, junk) = (element.per_register(), !element.register_type().mask());
    let bits = |lane, index| encode(element, value(lane, index)) << (index % per_register * element.bits());
    let register =
        |first| std::array::from_fn(|lane| (first..first + per_register).fold(junk, |all, i| all | bits(lane, i)));
    (0..count).step_by(per_register).map(register).collect()
}

fn pack_a(element: Element, a: &[Vec<i32>]) -> Vec<Row> {
    let (run, halves) = (element.per_register(), a.len() / 8);
    pack(element, a.len() * a[0].len() / 32, |lane, i| {
        a[lane / 4 + i / run % halves * 8][lane % 4 * run + i % run + i / run / halves * 4 * run]
    })
}

fn pack_b(element: Element, b: &[Vec<i32>]) -> Vec<Row> {
    let run = element.per_register();
    pack(element, b.len() / 4, |lane, i| b[lane % 4 * run + i % run + i / run * 4 * run][lane / 4])
}

fn pack_c(element: Element, c: &[Vec<i32>]) -> Vec<Row> {
    pack(element, c.len() / 4, |lane, i| c[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2])
}

#[track_caller]
fn check(opcode: &str, inputs: &[Vec<Row>], expected: &[Row]) {
    let product = product(opcode);
    let counts: Vec<_> = product.inputs.iter().map(|&(_, count)| count).collect();
    assert_eq!(counts, inputs.iter().map(Vec::len).collect::<Vec<_>>(), "{opcode}");
    let expected: Vec<_> = expected.iter().map(|row| row.map(|bits| bits & product.result_type.mask())).collect();
    assert!(product.run(&inputs.concat()) == expected, "{opcode}");
}

#[test]
fn dense_products_equal_plain_ones() {
    let random = &mut Rng::with_seed(1);
    for (a_name, b_name, c_name, shapes) in [
        ("f16", "f16", "f16", &[(16, 8), (16, 16)][..]),
        ("f16", "f16", "f32", &[(16, 8), (16, 16)]),
        ("bf16", "bf16", "f32", &[(16, 8), (16, 16)]),
        ("tf32", "tf32", "f32", &[(16, 4), (16, 8)]),
        ("e4m3", "e5m2", "f32", &[(16, 16), (16, 32)]),
        ("e5m2", "e4m3", "f16", &[(16, 16), (16, 32)]),
        ("f64", "f64", "f64", &[(8, 4), (16, 4), (16, 8), (16, 16)]),
        ("s8", "u8", "s32", &[(8, 16), (16, 16), (16, 32)]),
        ("u4", "s4", "s32", &[(8, 32), (16, 32), (16, 64)]),
        ("b1", "b1", "s32", &[(8, 128), (16, 128), (16, 256)]),
    ] {
        let [a_type, b_type, c_type] = [a_name, b_name, c_name].map(element);
        for &(m, k) in shapes {
            let [a, b, c] =
                [(a_type, m, k), (b_type, k, 8), (c_type, m, 8)].map(|(t, r, c)| random_matrix(t, r, c, random));
            let operation = if a_type == B1 { ".and.popc" } else { "" };
            check(
                &format!("mma.sync.aligned.m{m}n8k{k}.row.col.{c_name}.{a_name}.{b_name}.{c_name}{operation}"),
                &[pack_a(a_type, &a), pack_b(b_type, &b), pack_c(c_type, &c)],
                &pack_c(c_type, &plain_product(&a, &b, &c)),
            );
        }
    }
}

#[test]
fn m8n8k4_does_four_products() {
    let random = &mut Rng::with_seed(2);
    let [a, b, c] =
        [(8, 4), (4, 8), (8, 8)].map(|(rows, columns)| [(); 4].map(|()| random_matrix(F16, rows, columns, random)));
    let d = [0, 1, 2, 3].map(|q| plain_product(&a[q], &b[q], &c[q]));
    let (q, hi) = (|lane: usize| lane % 16 / 4, |lane: usize| lane / 16 * 4);
    let accumulator = |name, c: &[Vec<Vec<i32>>; 4]| match name {
        "f16" => pack(F16, 8, |l, i| c[q(l)][l % 4 + hi(l)][i]),
        _ => pack(F32, 8, |l, i| c[q(l)][(l & 1) + (i & 2) + hi(l)][(i & 4) + (l & 2) + (i & 1)]),
    };
    let a_row = pack(F16, 4, |l, i| a[q(l)][l % 4 + hi(l)][i]);
    let a_col = pack(F16, 4, |l, i| a[q(l)][i + hi(l)][l % 4]);
    let b_row = pack(F16, 4, |l, i| b[q(l)][l % 4][i + hi(l)]);
    let b_col = pack(F16, 4, |l, i| b[q(l)][i][l % 4 + hi(l)]);
    for (majors, a, b) in [("row.row", a_row, b_row), ("col.col", a_col, b_col)] {
        for (d_name, c_name) in [("f16", "f16"), ("f32", "f16"), ("f32", "f32")] {
            let opcode = format!("mma.sync.aligned.m8n8k4.{majors}.{d_name}.f16.f16.{c_name}");
            check(&opcode, &[a.clone(), b.clone(), accumulator(c_name, &c)], &accumulator(d_name, &d));
        }
    }
}

#[test]
fn sparse_products_equal_plain_ones() {
    let random = &mut Rng::with_seed(3);
    // Each form has its type, its k, how many elements four bits of metadata describe, and how many selectors it has.
    #[rustfmt::skip]
    let forms = [
        ("f16", 16, 4, 4), ("bf16", 32, 4, 2), ("tf32", 8, 2, 4), ("tf32", 16, 2, 2),
        ("s8", 32, 4, 2), ("u8", 64, 4, 1), ("e4m3", 64, 4, 1), ("s4", 64, 8, 2), ("u4", 128, 8, 1),
    ];
    for (name, k, group_len, selectors) in forms {
        let factor = element(name);
        let sum_name = if factor.accumulates_in(S32) { "s32" } else { "f32" };
        let sum = element(sum_name);
        for selector in 0..selectors {
            let [stored, b, c] =
                [(factor, 16, k / 2), (factor, k, 8), (sum, 16, 8)].map(|(t, r, c)| random_matrix(t, r, c, random));
            let (mut a, mut metadata) = (vec![vec![0; k]; 16], [0; 32]);
            for (row, group) in (0..16).flat_map(|row| (0..k / group_len).map(move |group| (row, group))) {
                let choices: &[usize] = if factor == Tf32 { &[4, 14] } else { &[4, 8, 9, 12, 13, 14] };
                let code = choices[random.usize(..choices.len())];
                let columns = match group_len {
                    2 => vec![code % 4 / 2],
                    4 => vec![code % 4, code / 4],
                    _ => vec![code % 4 * 2, code % 4 * 2 + 1, code / 4 * 2, code / 4 * 2 + 1],
                };
                for (index, column) in columns.into_iter().enumerate() {
                    a[row][group * group_len + column] = stored[row][group * group_len / 2 + index];
                }
                let (lane, shift) = match factor.bits() {
                    16 | 32 => (group / 4, row / 8 * 16 + group % 4 * 4),
                    _ => (group / 8 * 2 + row / 8, group % 8 * 4),
                };
                metadata[row % 8 * 4 + selector * 4 / selectors + lane] |= (code as u64) << shift;
            }
            check(
                &format!("mma.sp::ordered_metadata.sync.aligned.m16n8k{k}.row.col.{sum_name}.{name}.{name}.{sum_name}"),
                &[
                    pack_a(factor, &stored),
                    pack_b(factor, &b),
                    pack_c(sum, &c),
                    vec![metadata],
                    vec![[selector as u64; 32]],
                ],
                &pack_c(sum, &plain_product(&a, &b, &c)),
            );
        }
    }
}

/// One register of D, when all registers of A hold `a`, and likewise for B and C.
fn uniform(form: &str, a: u64, b: u64, c: u64) -> u64 {
    let product = product(&format!("mma.sync.aligned.row.col.{form}"));
    let operands = product.inputs.iter().zip([a, b, c]);
    product.run(&operands.flat_map(|(&(_, count), bits)| vec![[bits; 32]; count]).collect::<Vec<_>>())[0][0]
}

#[test]
fn integers_wrap_saturate_or_count() {
    assert_eq!(uniform("m8n8k16.s32.s8.s8.s32", 1, 1, 0x7fff_ffff), 0x8000_0003);
    assert_eq!(uniform("m8n8k16.satfinite.s32.s8.s8.s32", 1, 1, 0x7fff_ffff), 0x7fff_ffff);
    assert_eq!(uniform("m8n8k16.satfinite.s32.s8.s8.s32", 0xff, 1, 0x8000_0000), 0x8000_0000);
    assert_eq!(uniform("m8n8k128.s32.b1.b1.s32.xor.popc", 0b0111, 0b1100, 1), 13);
}

#[test]
fn floats_round_as_on_a_tensor_core() {
    let single = |value: f32| u64::from(value.to_bits());
    let tf32 = |a, b, c| uniform("m16n8k4.f32.tf32.tf32.f32", single(a), single(b), single(c));
    assert_eq!(tf32(1.0009, 1.0, 0.0), single(4.0), "inputs are truncated");
    assert_eq!(tf32(f32::EPSILON / 4.0, 1.0, 1.0), single(1.0 + f32::EPSILON), "two more bits are kept");
    assert_eq!(tf32(f32::EPSILON / 4.0, 1.75, 1.0), single(1.0 + f32::EPSILON), "but no more than two");
    assert_eq!(tf32(f32::EPSILON / 4.0, 3.0, 2.0 - f32::EPSILON), single(2.0 + 2.0 * f32::EPSILON));
    assert_eq!(tf32(0.0, 0.0, 1e-45), 1);
    assert_eq!(tf32(1e30, -1e30, 0.0), single(f32::NEG_INFINITY));
    assert_eq!(tf32(f32::INFINITY, 0.0, 0.0), 0x7fff_ffff);
    // 2048 + 3 lies halfway between two f16 numbers.
    assert_eq!(uniform("m16n8k8.f16.f16.f16.f16", 0x3a00, 0x3c00, 0x6800) & 0xffff, 0x6802);
    assert_eq!(uniform("m16n8k16.f32.e4m3.e4m3.f32", 0x7e, 0x01, 0), single(4.0 * 448.0 / 512.0));
    assert_eq!(uniform("m16n8k16.f32.e4m3.e4m3.f32", 0x7f, 0x01, 0), 0x7fff_ffff);

    let (tiny, one) = (1e-100_f64.to_bits(), 1_f64.to_bits());
    assert_eq!(uniform("m8n8k4.f64.f64.f64.f64", tiny, one, one), one);
    assert_eq!(uniform("m8n8k4.f64.f64.f64.f64.rp", tiny, one, one), one + 4);
}
