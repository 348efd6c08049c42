//! Kernels, variables, initializers and scopes.

use crate::case::{HEADER, kernel};
use cuscope_ptx::{Module, Parameter};

const DATA_ADDRESS: u64 = 0x1122_3300;

fn load(text: &str) -> Module {
    Module::parse(&format!("{HEADER}{text}")).unwrap()
}

/// The initial bytes of the variable `x`.
fn bytes_of_x(text: &str) -> Vec<u8> {
    let module = load(text);
    let mut data = vec![0xFF; module.data_len() as usize];
    module.initialize(&mut data, DATA_ADDRESS);
    let range = module.variable("x").unwrap();
    data[range.start as usize..range.end as usize].to_vec()
}

#[test]
fn what_an_initializer_leaves_out_is_zero() {
    assert_eq!(bytes_of_x(".global .u8 x[2][3] = {{1}, {2, 3}};"), [1, 0, 0, 2, 3, 0]);
    assert_eq!(bytes_of_x(".global .u16 x;"), [0, 0]);
}

#[test]
fn an_initializer_can_decide_an_arrays_length() {
    assert_eq!(bytes_of_x(".const .s16 x[] = {-2, 0x102, 1 + 2 * 3};"), [0xFE, 0xFF, 2, 1, 7, 0]);
}

#[test]
fn a_float_is_written_in_decimal_or_by_its_bits() {
    let bytes = bytes_of_x(".global .v4 .f32 x = {1.5, 0f40000000, -1e1, 0d3FD0000000000000};");
    assert_eq!(bytes, [1.5f32, 2.0, -10.0, 0.25].map(f32::to_le_bytes).concat());
}

#[test]
fn an_initializer_can_hold_an_address_or_its_bytes() {
    assert_eq!(bytes_of_x(".global .u64 x = generic(x) + 4;"), (DATA_ADDRESS + 4).to_le_bytes());
    assert_eq!(bytes_of_x(".global .u8 x[3] = {0xFF(x + 1), 0xFF00(x), 0xFF000000(generic(x))};"), [1, 0x33, 0x11]);
}

#[test]
fn a_kernel_follows_an_initialized_pointer() {
    let case = kernel("ld.global.u64 d0, [pointer]; ld.u32 r0, [d0]; st.u32 [a], r0;");
    let case = case.after(".const .u32 x[2] = {5, 6}; .global .u64 pointer = generic(x) + 4;");
    assert_eq!(case.is_silent()[0], 6);
}

#[test]
fn a_variable_may_be_declared_before_it_is_defined() {
    assert_eq!(bytes_of_x(".extern .global .u8 x; .global .u8 x = 3; .extern .global .u8 x;"), [3]);
}

#[test]
fn sizes_may_be_hexadecimal() {
    let module = load(".entry k(.param .align 0x10 .b8 x[0x20]) .reqntid 0x40 { .reg .b32 r<0x10>; mov.b32 r15, 0; }");
    let kernel = module.kernels().next().unwrap();
    assert_eq!((kernel.parameter_bytes(), kernel.required_block()), (32, Some([64, 1, 1])));
}

#[test]
fn a_trailing_extern_entry_is_no_kernel() {
    let module = load(".entry k() { } .extern .entry other(.param .u32 n);");
    assert_eq!(module.kernels().map(|kernel| kernel.name()).collect::<Vec<_>>(), ["k"]);
}

#[test]
fn parameters_are_aligned() {
    let module = load(".entry k(.param .u8 a, .param .u64 .ptr .align 256 b, .param .align 32 .b8 c[3]) { }");
    let expected = [(0, 1), (8, 8), (32, 3)].map(|(offset, size)| Parameter { offset, size });
    assert_eq!(module.kernels().next().unwrap().parameters(), expected);
}

#[test]
fn maxntid_limits_the_product_of_the_sizes() {
    assert_eq!(load(".entry k() .maxntid 8, 4, 2 { }").kernels().next().unwrap().max_threads(), Some(64));
}

#[test]
fn a_kernel_has_the_shared_variables_that_it_can_reach() {
    let module = load(
        ".shared .b8 x[100], unused[1000]; .func f() { st.shared.u8 [x], 0; }
        .entry calls() { .shared .b8 y[10]; st.shared.u8 [y], 0; call f; } .entry does_not() { }",
    );
    assert_eq!(module.kernels().map(|kernel| module.shared_bytes(kernel)).collect::<Vec<_>>(), [110, 0]);
}

#[test]
fn an_inner_scope_hides_registers_and_labels() {
    let body = "mov.u32 r0, 1; { .reg .u32 r0; mov.u32 r0, 2; bra end; trap; end: } st.u32 [a], r0; end:";
    assert_eq!(kernel(body).is_silent()[0], 1);
}
