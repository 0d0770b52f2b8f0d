//! The invariants of docs/architecture.md that a look at the source can hold.

use crate::ptx::KernelCrate;
use crate::{root, source_files};
use regex_lite::Regex;
use std::fs;

/// The files under `folder` whose code, comments aside, matches `pattern`.
fn files_matching(folder: &str, pattern: &str) -> Vec<String> {
    let (pattern, folder) = (Regex::new(pattern).unwrap(), root().join(folder));
    let is_match =
        |text: String| text.lines().any(|line| pattern.is_match(line.split("//").next().unwrap()));
    let files = source_files(&folder, "rs")
        .into_iter()
        .filter(|file| is_match(fs::read_to_string(file).unwrap()));
    files.map(|file| file.strip_prefix(&folder).unwrap().display().to_string()).collect()
}

#[test]
fn unsafe_code_stays_in_the_files_that_define_the_views() {
    let allowed = [
        "block.rs",
        "declaration.rs",
        "hardware/cpu.rs",
        "hardware/cpu_arithmetic.rs",
        "hardware/cpu_warp.rs",
        "hardware/gpu.rs",
        "hardware/gpu_arithmetic.rs",
        "hardware/gpu_memory.rs",
        "hardware/gpu_warp.rs",
        "lib.rs",
        "param.rs",
        "ragged.rs",
        "records.rs",
        "shared.rs",
        "tiles/cursor.rs",
        "tiles/grid.rs",
        "tiles/span.rs",
        "tiles/warp.rs",
        "view.rs",
    ];
    assert_eq!(files_matching("kernels-gpu/src", r"\bunsafe\b|asm!"), allowed);
}

#[test]
fn only_the_hardware_has_two_implementations() {
    // `fault.rs` only keeps the benchmark's unchecked build from ever applying to the CPU.
    assert_eq!(
        files_matching("kernels-gpu/src", "target_(os|arch)"),
        ["fault.rs", "hardware/cpu_arithmetic.rs", "hardware/mod.rs", "lib.rs"]
    );
}

#[test]
fn only_the_driver_module_touches_cust() {
    let users = files_matching("host", r"\bcust(_raw)?::");
    assert!(
        !users.is_empty() && users.iter().all(|file| file.starts_with("src/driver/")),
        "{users:?}"
    );
}

#[test]
fn the_ptx_is_as_new_as_its_source() {
    for kernels in KernelCrate::all().unwrap() {
        kernels.ensure_fresh().unwrap();
    }
}

#[test]
fn the_ptx_has_no_trap_no_external_and_no_local_memory() {
    let ptx = fs::read_to_string(KernelCrate::library().ptx).unwrap();
    let forbidden = Regex::new(r"\btrap\b|\bbar\.sync|\bcall\b|\.func\b|\.local\b").unwrap();
    assert_eq!(ptx.lines().find(|line| forbidden.is_match(line)), None);
    let externals: Vec<_> = ptx.lines().filter(|line| line.contains(".extern")).collect();
    assert_eq!(externals, [".extern .shared .align 16 .b8 inbounds_shared[];"]);
}
