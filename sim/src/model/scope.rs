//! What the simulator will never have, and how a program that needs it is told.

use super::image::HOW_TO_GET_PTX;

#[derive(Clone, Copy)]
pub(crate) enum OutOfScope {
    RuntimeLibrary,
    MachineCode,
    ArraysAndTextures,
}

impl OutOfScope {
    /// What a function that is not simulated is for, if that is out of scope.
    pub fn of_function(name: &str) -> Option<Self> {
        const WORDS: [&str; 6] = ["Array", "Tex", "Surf", "cuMemcpyAto", "cuMemcpyDtoA", "cuMemcpyHtoA"];
        WORDS.iter().any(|word| name.contains(word)).then_some(Self::ArraysAndTextures)
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::RuntimeLibrary => {
                "this program uses NVIDIA's runtime library (cudart), or a library built on it such as cuBLAS. Those \
                 need private parts of the real driver, and do not run on the simulator. Only the driver API does"
            }
            Self::MachineCode => HOW_TO_GET_PTX,
            Self::ArraysAndTextures => {
                "this program uses CUDA arrays, textures or surfaces, which the simulator does not have. That part \
                 of it needs a real GPU"
            }
        }
    }
}
