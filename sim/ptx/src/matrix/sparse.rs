//! The metadata of `mma.sp`, which says where in A its stored elements belong.
//!
//! Each row of A is cut into groups of four units, of which only two are stored. The metadata has two bits for each
//! stored unit: its place in its group. A unit is one element, except that it is two of s4 or u4, and half of a tf32.

use super::fragment::Fragment;
use crate::lanes::Row;

/// The column of each stored element of A, row after row. `selector` chooses among the four lanes that share a row.
pub(super) fn columns(a: &Fragment, metadata: &Row, selector: u64) -> Vec<usize> {
    let element_bits = a.element.bits();
    let unit_bits = element_bits.clamp(8, 16);
    let units_in_row = a.line_len * element_bits / unit_bits;
    // Rows r and r + 8 belong to the same four lanes, and one register describes 16 units.
    let first_lane = selector as usize % 4 * (2 * units_in_row / 16);

    let column = |row: usize, stored: usize| {
        let (unit, bit_in_unit) = (stored * element_bits / unit_bits, stored * element_bits % unit_bits);
        // With wide units the two rows share each register. With narrow ones they take turns.
        let (lane, field) =
            if unit_bits == 16 { (unit / 8, row / 8 * 8 + unit % 8) } else { (unit / 16 * 2 + row / 8, unit % 16) };
        let place = (metadata[row % 8 * 4 + (first_lane + lane) % 4] >> (2 * field) & 3) as usize;
        ((unit / 2 * 4 + place) * unit_bits + bit_in_unit) / element_bits
    };
    (0..a.lines).flat_map(|row| (0..a.line_len).map(move |stored| column(row, stored))).collect()
}
