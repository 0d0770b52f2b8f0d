//! One folder that holds all that a GPU machine needs to test and time the library.

use crate::ptx::KernelCrate;
use crate::{python, root, shell};
use anyhow::{Context, Result};
use serde_json::Value;
use xshell::cmd;

pub fn bundle() -> Result<()> {
    KernelCrate::all()?.iter().try_for_each(KernelCrate::ensure_fresh)?;
    let (sh, folder) = (shell()?, root().join("bundle"));
    sh.remove_path(&folder)?;
    sh.create_dir(&folder)?;
    let targets = ["--test=integration", "--examples", "--bin=benchmark"];
    let build = cmd!(
        sh,
        "cargo build --profile=bundle --workspace {targets...} --message-format=json-render-diagnostics"
    );
    for line in build.read()?.lines() {
        let message: Value = serde_json::from_str(line)?;
        if let Some(executable) = message["executable"].as_str() {
            let name = message["target"]["name"].as_str().context("a target has no name")?;
            sh.copy_file(executable, folder.join(name))?;
        }
    }
    KernelCrate::build_unchecked(&folder.join("unchecked.ptx"))?;
    let wheel = python::wheel(&sh, "release", &folder)?;
    sh.copy_file(python::fake_driver()?, &folder)?;
    // With the checkout's layout, in which the tests find each other and the docs.
    for name in
        cmd!(sh, "git ls-files host/bench/*.py host/python/tests host/python/examples docs/*.md README.md pyproject.toml")
            .read()?
            .lines()
    {
        sh.write_file(folder.join(name), sh.read_binary_file(name)?)?;
    }
    let samples = "host/python/tests/kernels/samples.rs";
    let kernels = [
        (samples, folder.join(samples).with_extension("kernels")),
        ("docs/examples", folder.join("examples.kernels")),
    ];
    python::build_kernels(&wheel, &kernels)?;
    sh.copy_file("xtask/run.sh", &folder)?;
    println!("Copy {} to the GPU machine, and start its run.sh there.", folder.display());
    Ok(())
}
