//! Runs `ptxas` over the PTX, as a driver would.

use super::KernelCrate;
use crate::{shell, tools};
use anyhow::{Result, ensure};
use regex_lite::Regex;
use xshell::cmd;

/// The oldest supported GPU, and the one that the kernels are tuned on.
const ARCHITECTURES: [&str; 2] = ["sm_75", "sm_90"];

/// Prints each kernel's registers, and fails if one uses local memory.
pub fn assemble(kernels: &KernelCrate) -> Result<()> {
    let (sh, ptxas) = (shell()?, tools::ptxas()?);
    let scratch = sh.create_temp_dir()?;
    let [ptx, cubin] = ["kernels.ptx", "kernels.cubin"].map(|name| scratch.path().join(name));
    let usage =
        Regex::new(r"properties for (\w+)\s+(\d+) bytes stack frame.*\n.*Used (\d+) registers")?;
    for architecture in ARCHITECTURES {
        // As the host does when it loads a kernel.
        let mut text = sh.read_file(&kernels.ptx)?;
        if architecture != "sm_75" {
            text = Regex::new(".*// sm_80:")?
                .replace_all(&text, "")
                .replace(".target sm_75", ".target sm_80");
        }
        sh.write_file(&ptx, text)?;
        let output = cmd!(sh, "{ptxas} --verbose --gpu-name {architecture} {ptx} -o {cubin}")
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
