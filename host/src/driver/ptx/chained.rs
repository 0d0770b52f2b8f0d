//! The PTX of a kernel that is set up while the one before it still runs, from compute capability 9.0.

/// The kernel waits for the earlier one before anything else. Its inputs are written while it waits,
/// so it no longer loads them as constants.
pub(crate) fn chained(module_for_sm_80: &str) -> String {
    let start = "\n$L__start:\n";
    assert!(module_for_sm_80.contains(start), "the entry has no place to wait");
    module_for_sm_80
        .replacen(".version 7.0\n.target sm_80\n", ".version 7.8\n.target sm_90\n", 1)
        .replacen(start, &format!("{start}griddepcontrol.wait;\n"), 1)
        .replace("ld.global.nc", "ld.global")
}

#[cfg(test)]
mod tests {
    use crate::driver::ptx::{chained, for_sm_80, module_for};
    use inbounds_kernels::Kernel;
    use inbounds_kernels::ops::rasterize::sparse::draw_sparse;

    #[test]
    fn a_chained_kernel_reads_nothing_before_its_wait() {
        let module =
            chained(&for_sm_80(&module_for(draw_sparse::DECLARATION, None).unwrap(), 1 << 20));
        let (before, after) = module.split_once("griddepcontrol.wait;").unwrap();
        let (entry, _fault_handler) = before.split_once("bra.uni $L__start;").unwrap();
        assert!(entry.contains(".target sm_90") && !entry.contains(".global"));
        assert!(after.contains("ld.global") && !after.contains(".nc"));
    }
}
