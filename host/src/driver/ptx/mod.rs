//! Finds a kernel in the embedded PTX.

mod chained;
mod sm_80;

pub(super) use chained::chained;
pub(super) use sm_80::for_sm_80;

use crate::common::{Error, Result};
use inbounds_kernels::abi::Declaration;

const SECTION: &str = "\n// kernel ";

/// A module that holds this kernel alone, so that the driver compiles nothing else. It comes from
/// `substitute`, if that has the kernel.
pub(super) fn module_for(kernel: &Declaration, substitute: Option<&str>) -> Result<String> {
    cut_module(substitute.iter().chain(kernel.source.ptx.files()).copied(), kernel)
}

/// The Rust path of each kernel in a file.
#[cfg(feature = "foreign")]
pub(crate) fn kernel_paths(file: &str) -> std::collections::BTreeSet<&str> {
    let titles = file.split(SECTION).skip(1).filter_map(|section| section.lines().next());
    titles.filter_map(|title| title.rsplit(' ').next()).collect()
}

fn cut_module<'a>(
    mut files: impl Iterator<Item = &'a str>,
    kernel: &Declaration,
) -> Result<String> {
    let title = format!("{} {} {}\n", kernel.source.name, kernel.signature, kernel.source.path);
    let module = files.find_map(|file| {
        let mut sections = file.split(SECTION);
        let preamble = sections.next()?;
        Some([preamble, SECTION, sections.find(|section| section.starts_with(&title))?].concat())
    });
    module
        .filter(|text| !text.contains('\0'))
        .ok_or(Error::StalePtx { kernel: kernel.source.name.get() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use inbounds_kernels::Kernel;
    use inbounds_kernels::ops::depth_mask::depth_mask;
    use inbounds_kernels::ops::read_at::read_at;

    #[test]
    fn a_module_holds_one_entry() {
        let module = module_for(depth_mask::DECLARATION, None).unwrap();
        assert_eq!(module.matches(".entry ").count(), 1);
        assert!(module.contains(".target sm_75") && module.contains(".entry depth_mask("));
    }

    #[test]
    fn ptx_built_from_other_parameters_is_refused() {
        let signature = read_at::DECLARATION.signature.to_string();
        let stale = module_for(read_at::DECLARATION, None).unwrap().replace(&signature, "1");
        assert_eq!(
            cut_module([&*stale].into_iter(), read_at::DECLARATION),
            Err(Error::StalePtx { kernel: "read_at" })
        );
    }
}
