//! The invariants of docs/architecture.md that a look at the source can hold.

mod imports;

use crate::ptx::KernelCrate;
use crate::{root, source_files};
use regex_lite::Regex;
use std::collections::BTreeSet;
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
    let allowed = "block.rs body.rs hardware/cpu.rs hardware/cpu_runner.rs \
        hardware/cpu_warp.rs hardware/gpu.rs hardware/gpu_arithmetic.rs hardware/gpu_memory.rs \
        hardware/gpu_warp.rs lib.rs param.rs ragged.rs records.rs shared.rs span.rs tiles/warp.rs \
        tuning/cursor.rs tuning/grid.rs tuning/matrix.rs tuning/slice.rs view.rs";
    assert_eq!(files_matching("kernels-gpu/src", r"\bunsafe\b|asm!").join(" "), allowed);
}

/// `kernels-gpu/tests/ops_from_outside.rs` rules out what is private.
#[test]
fn the_operations_use_nothing_that_is_hidden() {
    let item = r"#\[doc\(hidden\)\]\s*(?:#\[.*\s*)*(?:pub )?(?:const )?(?:unsafe )?(fn|mod|const|type|macro_rules!) (\w+)";
    let (item, source) = (Regex::new(item).unwrap(), root().join("kernels-gpu/src"));
    let mut uses = Vec::new();
    for file in source_files(&source, "rs") {
        let text = fs::read_to_string(file).unwrap();
        for (_, [kind, name]) in item.captures_iter(&text).map(|found| found.extract()) {
            // An item of a type, and not a constant of an operation's module that has its name.
            let path = if matches!(kind, "const" | "type") { r"(\b[A-Z]\w*|>)::" } else { r"\b" };
            uses.push(format!(r"{path}{name}\b"));
        }
    }
    uses.retain(|pattern| pattern != r"\bops\b");
    assert!(
        uses.iter().any(|pattern| pattern.contains("TAG")) && uses.contains(&r"\babi\b".into())
    );
    assert_eq!(files_matching("kernels-gpu/src/ops", &uses.join("|")), [""; 0]);
}

#[test]
fn the_host_uses_unsafe_only_where_addresses_cross() {
    let allowed = "array/arguments.rs array/ragged.rs array/records.rs array/transfer.rs \
        common/launch.rs foreign/call.rs foreign/loaded/library.rs foreign/loaded/plan.rs \
        foreign/operation.rs foreign/streams.rs runtime/buffer.rs runtime/cpu.rs \
        runtime/cpu_memory.rs runtime/cpu_threads.rs runtime/stream.rs runtime/submit.rs";
    let mut users = files_matching("host/src", r"\bunsafe\b");
    users.retain(|file| !file.starts_with("driver/"));
    assert_eq!(users.join(" "), allowed);
    let of_python = files_matching("host/python/src", r"\bunsafe\b");
    assert_eq!(of_python, ["arrays.rs", "interrupt.rs", "kernel.rs", "operation.rs"]);
}

#[test]
fn private_names_of_pytorch_stay_in_one_file() {
    let private = Regex::new(r"\b(torch|forward_ad|ctx|tensor|array)(\.\w+)*\._[a-zA-Z]").unwrap();
    let mut users = source_files(&root().join("host/python/inbounds"), "py");
    users.retain(|file| {
        let text = fs::read_to_string(file).unwrap();
        private.is_match(&text.replace("inbounds.torch.", ""))
    });
    assert_eq!(users, [root().join("host/python/inbounds/_arrays/torch_private.py")]);
}

#[test]
fn only_the_hardware_has_two_implementations() {
    // `fault.rs` only keeps the benchmark's unchecked build from ever applying to the CPU.
    assert_eq!(
        files_matching("kernels-gpu/src", "target_(os|arch)"),
        ["fault.rs", "hardware/cpu_runner.rs", "hardware/mod.rs", "lib.rs"]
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
    let forbidden = Regex::new(r"\btrap\b|\bbar\.sync|\bcall\b|\.func\b|\.local\b").unwrap();
    let mut externals = BTreeSet::new();
    for file in KernelCrate::library().unwrap().files {
        let ptx = fs::read_to_string(file.path).unwrap();
        assert_eq!(ptx.lines().find(|line| forbidden.is_match(line)), None);
        externals.extend(ptx.lines().filter(|line| line.contains(".extern")).map(str::to_owned));
    }
    assert_eq!(Vec::from_iter(externals), [".extern .shared .align 16 .b8 inbounds_shared[];"]);
}
