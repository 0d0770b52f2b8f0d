//! One folder that holds all that a GPU machine needs to test and time the library.

use crate::ptx::KernelCrate;
use crate::{python, root, shell, source_files};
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
    python::package("build", &folder)?;
    for (source, target) in
        [("host/bench", ""), ("host/python/tests", "tests"), ("host/python/examples", "examples")]
    {
        let target = sh.create_dir(folder.join(target))?;
        source_files(&root().join(source), "py")
            .iter()
            .try_for_each(|file| sh.copy_file(file, &target))?;
    }
    sh.copy_file("xtask/run.sh", &folder)?;
    println!("Copy {} to the GPU machine, and start its run.sh there.", folder.display());
    Ok(())
}
