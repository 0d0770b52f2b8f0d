//! Runs `ptxas` over the PTX, as a driver would.

use super::sm_80::for_sm_80;
use crate::{shell, tools};
use anyhow::{Result, ensure};
use regex_lite::{Captures, Regex};
use std::collections::HashSet;
use std::path::Path;
use xshell::cmd;

/// Each with the KiB of shared memory of a multiprocessor. sm_89 gets the registers of sm_86.
const NEWER: [(&str, usize); 4] = [("sm_80", 164), ("sm_86", 100), ("sm_90", 228), ("sm_120", 100)];

/// Prints each kernel's registers, and fails if one uses local memory.
pub fn assemble(file: &Path) -> Result<()> {
    let (sh, ptxas) = (shell()?, tools::ptxas()?);
    let scratch = sh.create_temp_dir()?;
    let [ptx, cubin] = ["kernels.ptx", "kernels.cubin"].map(|name| scratch.path().join(name));
    let usage =
        Regex::new(r"properties for (\w+)\s+(\d+) bytes stack frame.*\n.*Used (\d+) registers")?;
    // A driver gets one kernel at a time, so two may have one name.
    let mut seen = HashSet::new();
    let text = sh.read_file(file)?;
    let text = Regex::new(r"\.entry \w+")?
        .replace_all(&text, |found: &Captures| {
            let is_first = seen.insert(found[0].to_owned());
            if is_first {
                found[0].to_owned()
            } else {
                format!("{}_{}", &found[0], found.get(0).map_or(0, |all| all.start()))
            }
        })
        .into_owned();
    let newer = NEWER.map(|(architecture, kib)| (architecture, for_sm_80(&text, kib << 10)));
    for (architecture, text) in [("sm_75", text)].into_iter().chain(newer) {
        sh.write_file(&ptx, text)?;
        let output = cmd!(
            sh,
            "{ptxas} --verbose --split-compile=0 --gpu-name {architecture} {ptx} -o {cubin}"
        )
        .ignore_status()
        .output()?;
        let report = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success() && usage.is_match(&report), "ptxas failed:\n{report}");
        let mut spilling = Vec::new();
        for (_, [name, stack_bytes, registers]) in usage.captures_iter(&report).map(|c| c.extract())
        {
            println!("{architecture} {name}: {registers} registers");
            if stack_bytes != "0" {
                spilling.push(format!("{name} ({stack_bytes} bytes)"));
            }
        }
        ensure!(spilling.is_empty(), "local memory on {architecture}: {}", spilling.join(", "));
    }
    Ok(())
}
