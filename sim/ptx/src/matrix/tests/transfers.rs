//! `wmma` from memory to memory, `ldmatrix`, `stmatrix` and `movmatrix`.

use super::*;
use crate::lanes::Row;
use crate::matrix::Transfer;
use crate::matrix::transfer::Misaligned;

const STRIDE: usize = 256;

fn transfer(opcode: &str) -> Transfer {
    match decoded(opcode) {
        Ok(Matrix::Transfer(transfer)) => transfer,
        other => panic!("{opcode}: {other:?}"),
    }
}

fn load(opcode: &str, memory: &[u8], addresses: &Row) -> Vec<Row> {
    let transfer = transfer(opcode);
    let mut registers = vec![[0; 32]; transfer.registers];
    for piece in transfer.pieces(addresses, STRIDE as u32).unwrap() {
        for (value, address) in registers[piece.register].iter_mut().zip(piece.addresses) {
            let mut bytes = [0; 8];
            bytes[..piece.size].copy_from_slice(&memory[address as usize..][..piece.size]);
            *value |= u64::from_le_bytes(bytes) << piece.shift;
        }
    }
    registers
}

fn store(opcode: &str, memory: &mut [u8], addresses: &Row, registers: &[Row]) {
    for piece in transfer(opcode).pieces(addresses, STRIDE as u32).unwrap() {
        for (value, address) in registers[piece.register].iter().zip(piece.addresses) {
            memory[address as usize..][..piece.size]
                .copy_from_slice(&(value >> piece.shift).to_le_bytes()[..piece.size]);
        }
    }
}

fn in_memory(name: &str, major: &str, matrix: &[Vec<i32>]) -> Vec<u8> {
    let element = element(name);
    let mut memory = vec![0; 32 * STRIDE * 8];
    for (row, values) in matrix.iter().enumerate() {
        for (column, &value) in values.iter().enumerate() {
            let bit = element.bits() * if major == "row" { row * STRIDE + column } else { column * STRIDE + row };
            for (byte, bits) in memory[bit / 8..].iter_mut().zip((encode(element, value) << (bit % 8)).to_le_bytes()) {
                *byte |= bits;
            }
        }
    }
    memory
}

#[test]
fn wmma_equals_a_plain_product() {
    let random = &mut Rng::with_seed(1);
    let three_shapes = &[(16, 16, 16), (32, 8, 16), (8, 32, 16)][..];
    for (factor, c_name, d_name, shapes) in [
        ("f16", "f16", "f16", three_shapes),
        ("f16", "f16", "f32", three_shapes),
        ("f16", "f32", "f16", three_shapes),
        ("bf16", "f32", "f32", three_shapes),
        ("s8", "s32", "s32", three_shapes),
        ("u8", "s32", "s32", three_shapes),
        ("tf32", "f32", "f32", &[(16, 16, 8)]),
        ("f64", "f64", "f64", &[(8, 8, 4)]),
        ("s4", "s32", "s32", &[(8, 8, 32)]),
        ("b1", "s32", "s32", &[(8, 8, 128)]),
    ] {
        for (&(m, n, k), majors) in shapes.iter().flat_map(|shape| [(shape, ["row", "col"]), (shape, ["col", "row"])]) {
            let [first, second] = majors;
            if first == "col" && element(factor).bits() < 8 {
                continue;
            }
            let common = format!("sync.aligned.m{m}n{n}k{k}");
            let mut inputs = Vec::new();
            let operands = [("a", factor, first, m, k), ("b", factor, second, k, n), ("c", c_name, first, m, n)];
            let [a, b, c] = operands.map(|(which, name, major, rows, columns)| {
                let matrix = random_matrix(element(name), rows, columns, random);
                let opcode = format!("wmma.load.{which}.{common}.{major}.{name}");
                assert_eq!(transfer(&opcode).default_stride, Some(if major == "row" { columns } else { rows } as u32));
                inputs.extend(load(&opcode, &in_memory(name, major, &matrix), &[0; 32]));
                matrix
            });
            let types = match factor {
                "f16" => format!("{d_name}.{c_name}"),
                "b1" => "and.popc.s32.b1.b1.s32".to_owned(),
                _ => format!("{d_name}.{factor}.{factor}.{c_name}"),
            };
            let opcode = format!("wmma.mma.{common}.{first}.{second}.{types}");
            let expected = in_memory(d_name, second, &plain_product(&a, &b, &c));
            let (mut memory, d) = (vec![0; expected.len()], product(&opcode).run(&inputs));
            store(&format!("wmma.store.d.{common}.{second}.{d_name}"), &mut memory, &[0; 32], &d);
            assert!(memory == expected, "{opcode}");
        }
    }
}

#[test]
fn wmma_fragments_lie_as_in_sm_90_machine_code() {
    // The offsets in bytes from which lane 0 loads its registers, with a stride of 100 elements.
    for (form, expected) in [
        ("a.row.m16n16k16.f16", [0, 1600, 16, 1616, 0, 1600, 16, 1616]),
        ("a.row.m32n8k16.f16", [0, 1600, 16, 1616, 3200, 4800, 3216, 4816]),
        ("b.col.m16n16k16.f16", [0, 16, 1600, 1616, 0, 16, 1600, 1616]),
        ("b.col.m32n8k16.f16", [0, 16, 0, 16, 0, 16, 0, 16]),
        ("b.col.m8n32k16.f16", [0, 1600, 16, 1616, 3200, 4800, 3216, 4816]),
        ("c.row.m16n16k16.f32", [0, 4, 3200, 3204, 32, 36, 3232, 3236]),
        ("c.row.m8n32k16.f32", [0, 400, 32, 432, 64, 464, 96, 496]),
    ] {
        let pieces = transfer(&format!("wmma.load.sync.aligned.{form}")).pieces(&[0; 32], 100).unwrap();
        assert_eq!(pieces.iter().map(|piece| piece.addresses[0]).collect::<Vec<_>>(), expected, "{form}");
    }
}

#[test]
fn ldmatrix_takes_each_row_from_one_lane() {
    // Each 16-bit element holds its own index, and the rows are in reverse order.
    let memory: Vec<u8> = (0..256_u16).flat_map(u16::to_le_bytes).collect();
    let addresses = std::array::from_fn(|lane| (31 - lane as u64) * 16);
    let plain = load("ldmatrix.sync.aligned.m8n8.x4.b16", &memory, &addresses);
    let transposed = load("ldmatrix.sync.aligned.m8n8.x4.trans.b16", &memory, &addresses);
    for matrix in 0..4 {
        let first = |lane| ((31 - matrix * 8 - lane / 4) * 8 + lane % 4 * 2) as u64;
        assert_eq!(plain[matrix], std::array::from_fn(|lane| first(lane) | (first(lane) + 1) << 16));
        assert_eq!(product("movmatrix.sync.aligned.m8n8.trans.b16").run(&[plain[matrix]]), [transposed[matrix]]);
    }
    for (modifier, registers) in [("", plain), (".trans", transposed)] {
        let mut stored = vec![0; memory.len()];
        store(&format!("stmatrix.sync.aligned.m8n8.x4{modifier}.b16"), &mut stored, &addresses, &registers);
        assert_eq!(stored, memory);
    }
}

#[test]
fn only_addresses_in_use_must_be_aligned() {
    let mut addresses = [0; 32];
    addresses[8] = 8;
    assert!(transfer("ldmatrix.sync.aligned.m8n8.x1.b16").pieces(&addresses, 0).is_ok());
    let misaligned = transfer("ldmatrix.sync.aligned.m8n8.x2.b16").pieces(&addresses, 0).unwrap_err();
    assert_eq!(misaligned, Misaligned { lane: 8, address: 8, alignment: 16 });

    let wmma = transfer("wmma.load.a.sync.aligned.row.m16n16k16.f16");
    assert!(wmma.pieces(&[16; 32], 24).is_ok());
    assert_eq!(wmma.pieces(&[0; 32], 17).unwrap_err(), Misaligned { lane: 4, address: 34, alignment: 4 });
}
