//! Finds a kernel in the embedded PTX.

mod chained;
mod sm_80;

pub(crate) use chained::chained;
pub(crate) use sm_80::for_sm_80;

use crate::{Error, Result};
use inbounds_kernels::abi::Declaration;

const LIBRARY: &str = include_str!("../../ptx/sm_75.ptx");
const SECTION: &str = "\n// kernel ";

/// A module that holds this kernel alone, so that the driver compiles nothing else.
pub(crate) fn module_for(kernel: &Declaration) -> Result<String> {
    cut_module(kernel.ptx.text().unwrap_or(LIBRARY), kernel)
}

pub(crate) fn cut_module(file: &str, kernel: &Declaration) -> Result<String> {
    let title = format!("{} {}", kernel.name, kernel.signature);
    let mut sections = file.split(SECTION);
    let preamble = sections.next().unwrap_or_default();
    let entry = sections.find(|section| section.lines().next() == Some(&title));
    let entry = entry.filter(|entry| !entry.contains('\0') && !preamble.contains('\0'));
    entry
        .map(|entry| [preamble, SECTION, entry].concat())
        .ok_or(Error::StalePtx { kernel: kernel.name })
}

#[cfg(test)]
mod tests {
    use super::*;
    use inbounds_kernels::Kernel;
    use inbounds_kernels::ops::read_at::read_at;

    #[test]
    fn a_module_holds_one_entry() {
        let module = module_for(read_at::DECLARATION).unwrap();
        assert_eq!(module.matches(".entry ").count(), 1);
        assert!(module.contains(".target sm_75") && module.contains(".entry read_at("));
    }

    #[test]
    fn ptx_built_from_other_parameters_is_refused() {
        let signature = read_at::DECLARATION.signature.to_string();
        let stale = LIBRARY.replace(&signature, "1");
        assert_eq!(
            cut_module(&stale, read_at::DECLARATION),
            Err(Error::StalePtx { kernel: "read_at" })
        );
    }
}
