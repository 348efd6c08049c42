//! The version of PTX and the GPU that a module is written for.

use std::fmt;

/// A version of PTX, such as 8.7.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// Whether NVIDIA has published it. Any 9.x counts, as that series is still growing.
    pub(crate) fn exists(self) -> bool {
        const LAST_MINORS: [u32; 9] = [5, 3, 2, 3, 1, 5, 8, 8, 9];
        LAST_MINORS.get((self.0 as usize).wrapping_sub(1)).is_some_and(|&last| self.1 <= last)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// A target such as `sm_90a`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// 90 for compute capability 9.0.
    pub capability: u32,
    /// `a` for code that runs on this capability alone, and `f` for code that runs within its major version.
    pub suffix: Option<char>,
}

impl Target {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix("sm_").or(name.strip_prefix("compute_"))?;
        let digits = name.strip_suffix(['a', 'f']).unwrap_or(name);
        Some(Self { capability: digits.parse().ok()?, suffix: name[digits.len()..].chars().next() })
    }

    /// The first version of PTX that has it, or `None` if there is no such GPU.
    pub(crate) fn first_version(self) -> Option<Version> {
        Some(match self.capability {
            10..=13 => Version(1, 0),
            20 | 21 => Version(2, 0),
            30 => Version(3, 0),
            35 => Version(3, 1),
            32 | 50 => Version(4, 0),
            37 | 52 => Version(4, 1),
            53 => Version(4, 2),
            60..=62 => Version(5, 0),
            70 => Version(6, 0),
            72 => Version(6, 1),
            75 => Version(6, 3),
            80 => Version(7, 0),
            86 => Version(7, 1),
            87 | 88 => Version(7, 4),
            89 | 90 => Version(7, 8),
            100 | 101 => Version(8, 6),
            120 => Version(8, 7),
            103 | 121 => Version(8, 8),
            110 => Version(9, 0),
            _ => return None,
        })
    }

    /// Whether a device of this capability can run it.
    pub fn runs_on(self, capability: u32) -> bool {
        match self.suffix {
            Some('a') => capability == self.capability,
            Some(_) => capability >= self.capability && capability / 10 == self.capability / 10,
            None => capability >= self.capability,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.capability, String::from_iter(self.suffix))
    }
}
