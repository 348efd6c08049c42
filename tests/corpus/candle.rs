//! The kernels of `candle-kernels` that no case runs must load too.

use crate::settings::Settings;
use crate::{Result, case};
use cuscope_ptx::Module;
use std::fs;

#[test]
#[ignore = "needs scripts/make-corpus"]
fn all_kernels_load_with_nothing_unsupported() -> Result<()> {
    let modules = case::read_modules(&Settings::from_environment().corpus)?;
    let (mut kernels, mut problems) = (0, Vec::new());
    for case::Module { name, ptx, .. } in modules.iter().filter(|module| module.name.starts_with("candle-")) {
        match Module::parse(&fs::read_to_string(ptx)?) {
            Ok(module) => {
                kernels += module.kernels().count();
                problems.extend(module.unsupported().iter().map(|what| format!("{name}: {what}")));
            }
            Err(error) => problems.push(format!("{name}: {error}")),
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    assert_eq!(kernels, 755);
    Ok(())
}
