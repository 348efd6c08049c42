//! The types of an output's elements, and when two elements match.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    B8,
    B16,
    B32,
    B64,
    E4m3,
    E5m2,
    F16,
    Bf16,
    F32,
    F64,
}

/// How far a float may be from the expected one. The three parts add up.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Tolerance {
    absolute: f64,
    relative: f64,
    ulps: f64,
}

struct Float {
    value: f64,
    /// The distance to the next value away from zero.
    ulp: f64,
}

impl Element {
    pub fn bytes(self) -> usize {
        match self {
            Self::B8 | Self::E4m3 | Self::E5m2 => 1,
            Self::B16 | Self::F16 | Self::Bf16 => 2,
            Self::B32 | Self::F32 => 4,
            Self::B64 | Self::F64 => 8,
        }
    }

    /// The bits of each element of a buffer.
    pub fn split(self, buffer: &[u8]) -> impl Iterator<Item = u64> {
        buffer.chunks(self.bytes()).map(|bytes| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.float(bits).is_some_and(|float| float.value.is_nan())
    }

    /// Any NaN matches any other. Without a tolerance, everything else must have the same bits.
    pub fn matches(self, found: u64, expected: u64, tolerance: Option<Tolerance>) -> bool {
        if found == expected || self.is_nan(found) && self.is_nan(expected) {
            return true;
        }
        let (Some(found), Some(expected), Some(limit)) = (self.float(found), self.float(expected), tolerance) else {
            return false;
        };
        let allowed = limit.absolute + limit.relative * expected.value.abs() + limit.ulps * expected.ulp;
        expected.value.is_finite() && (found.value - expected.value).abs() <= allowed
    }

    pub fn show(self, bits: u64) -> String {
        let hex = format!("0x{bits:0digits$x}", digits = 2 * self.bytes());
        match self.float(bits) {
            Some(float) if self == Self::F64 => format!("{hex} ({:?})", float.value),
            Some(float) => format!("{hex} ({:?})", float.value as f32),
            None => hex,
        }
    }

    fn float(self, bits: u64) -> Option<Float> {
        let (exponent_bits, fraction_bits) = match self {
            Self::B8 | Self::B16 | Self::B32 | Self::B64 => return None,
            Self::E4m3 => (4, 3),
            Self::E5m2 => (5, 2),
            Self::F16 => (5, 10),
            Self::Bf16 => (8, 7),
            Self::F32 => (8, 23),
            Self::F64 => (11, 52),
        };
        let (top, one) = ((1 << exponent_bits) - 1, 1u64 << fraction_bits);
        let (exponent, fraction) = ((bits >> fraction_bits) as i32 & top, bits % one);
        let ulp = 2f64.powi(exponent.max(1) - top / 2) / one as f64;
        let magnitude = match exponent {
            0 => fraction as f64 * ulp,
            // e4m3 has no infinity, and its top exponent is ordinary but for one NaN.
            _ if exponent < top || self == Self::E4m3 && fraction < one - 1 => (one + fraction) as f64 * ulp,
            _ if fraction == 0 => f64::INFINITY,
            _ => f64::NAN,
        };
        let is_negative = bits >> (exponent_bits + fraction_bits) != 0;
        Some(Float { value: if is_negative { -magnitude } else { magnitude }, ulp })
    }
}

#[test]
fn floats_have_their_values() {
    let value = |element: Element, bits| element.float(bits).unwrap().value;
    for x in [0.1, -3e300, f64::MAX, f64::MIN_POSITIVE, 5e-324, f64::NEG_INFINITY] {
        assert_eq!(value(Element::F64, x.to_bits()), x);
        assert_eq!(value(Element::F32, (x as f32).to_bits().into()), f64::from(x as f32));
    }
    assert_eq!([value(Element::F16, 0x7bff), value(Element::Bf16, 0xbfc0)], [65504.0, -1.5]);
    assert_eq!([value(Element::E4m3, 0x7e), value(Element::E5m2, 0x7c)], [448.0, f64::INFINITY]);
    assert!(Element::E4m3.is_nan(0xff) && !Element::B8.is_nan(0xff));
}

#[test]
fn only_nans_and_floats_within_the_tolerance_match_other_bits() {
    let loose = Some(Tolerance { absolute: 0.0, relative: 1e-9, ulps: 2.0 });
    assert!(Element::F16.matches(0x7fff, 0xfe00, None) && !Element::F16.matches(0x8000, 0, None));
    assert!(Element::F16.matches(0x3c02, 0x3c00, loose) && !Element::F16.matches(0x3c03, 0x3c00, loose));
    assert!(!Element::F16.matches(0x3c00, 0x7c00, loose) && !Element::F16.matches(0x7fff, 0x3c00, loose));
    assert!(!Element::B16.matches(0x3c01, 0x3c00, loose));
}
