//! Turns the image that a program loads into a parsed module, or into the driver's refusal.

use super::config::driver_version;
use crate::code::Code;
use cuscope_ptx::fatbin::{self, FatbinError};
use cuscope_ptx::{Module, ParseErrorKind, Version};

pub(crate) const ELF_MAGIC: &[u8] = b"\x7fELF";
pub(crate) const ELF_HEADER_LEN: usize = 64;

pub(super) const HOW_TO_GET_PTX: &str = "the simulator runs PTX, and this image has none for its device: build with \
    `nvcc -ptx`, or add PTX to a fatbin with `-gencode arch=compute_80,code=compute_80`, or ask NVRTC for PTX";

pub(super) enum Refusal {
    /// The driver's answer, and its compiler's log.
    Invalid(Code, String),
    /// A GPU would load it.
    OnlyMachineCode,
}

/// Of a cubin, `image` need only have the header.
pub(super) fn parse(image: &[u8], capability: u32) -> Result<Module, Refusal> {
    let wrong_device = || Refusal::Invalid(Code::NO_BINARY_FOR_GPU, HOW_TO_GET_PTX.to_owned());
    if image.starts_with(ELF_MAGIC) {
        return Err(if fatbin::cubin_runs_on(image, capability) { Refusal::OnlyMachineCode } else { wrong_device() });
    }
    if !fatbin::has_magic(image) {
        return compile(&String::from_utf8_lossy(image), capability);
    }
    match fatbin::ptx_for(image, capability) {
        Ok(text) => compile(&text, capability),
        Err(FatbinError::OnlyMachineCode) => Err(Refusal::OnlyMachineCode),
        Err(FatbinError::NothingForDevice) => Err(wrong_device()),
        Err(damaged) => Err(Refusal::Invalid(Code::INVALID_IMAGE, damaged.to_string())),
    }
}

fn compile(text: &str, capability: u32) -> Result<Module, Refusal> {
    let module = Module::parse(text).map_err(|error| {
        let code = match error.kind {
            ParseErrorKind::NotPtx => Code::INVALID_IMAGE,
            ParseErrorKind::UnknownVersion => Code::UNSUPPORTED_PTX_VERSION,
            ParseErrorKind::Invalid => Code::INVALID_PTX,
        };
        Refusal::Invalid(code, format!("cuscope-sim, {error}"))
    })?;
    let (version, newest, target) = (module.version(), newest_ptx_version(), module.target());
    if version > newest {
        let log = format!("cuscope-sim: unsupported .version {version}; this driver's newest is {newest}");
        return Err(Refusal::Invalid(Code::UNSUPPORTED_PTX_VERSION, log));
    }
    if !target.runs_on(capability) {
        let log = format!(
            "cuscope-sim: .target {target} does not run on a device of compute capability {}.{}; \
             choose another with `set_compute_capability`",
            capability / 10,
            capability % 10
        );
        return Err(Refusal::Invalid(Code::INVALID_PTX, log));
    }
    Ok(module)
}

/// PTX 7.0 came with CUDA 11.0, and the two have gone up together, except that 12.6 brought no new one.
fn newest_ptx_version() -> Version {
    let version = driver_version().max(0) as u32;
    let (major, minor) = (version / 1000, version % 1000 / 10);
    Version(major.saturating_sub(4), if major == 12 && minor >= 6 { minor - 1 } else { minor })
}
