//! Installs the library as a user would, outside the checkout, with the code that the docs give.
//! The routes through git take what is committed.

use crate::ptx::KernelCrate;
use crate::{python, root, shell};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use xshell::{Shell, cmd};

/// The fenced blocks of `page` that are in `language`.
fn code_blocks(page: &str, language: &str) -> Result<Vec<String>> {
    let (text, opening) = (std::fs::read_to_string(root().join(page))?, format!("```{language}\n"));
    Ok(text
        .split(&opening)
        .skip(1)
        .filter_map(|rest| Some(rest.split_once("```")?.0.to_owned()))
        .collect())
}

fn block(page: &str, language: &str, position: usize) -> Result<String> {
    code_blocks(page, language)?
        .into_iter()
        .nth(position)
        .with_context(|| format!("{page} lacks a {language} block"))
}

fn expect(printed: String, wanted: &str) -> Result<()> {
    ensure!(printed.lines().next() == Some(wanted), "it printed {printed:?} instead of {wanted:?}");
    Ok(())
}

pub fn test() -> Result<()> {
    let sh = shell()?;
    let scratch = sh.create_temp_dir()?;
    let url = format!("file://{}", root().display());
    sh.change_dir(scratch.path());
    // Shared by the routes, so that the dependencies are compiled once.
    sh.set_var("CARGO_TARGET_DIR", root().join("target/installs"));
    // An archive's files have a fixed date, so cargo would take an earlier build of them as fresh.
    let (manifest, ours) = (
        root().join("Cargo.toml"),
        ["inbounds", "inbounds-kernels", "inbounds-macros", "inbounds-python"]
            .map(|name| format!("--package={name}")),
    );
    for profile in ["dev", "release"] {
        let ours = &ours;
        cmd!(sh, "cargo clean --manifest-path {manifest} --profile {profile} {ours...}").run()?;
    }
    python_routes(&sh, &url)?;
    rust_routes(&sh, &url)?;
    kernel_crate(&sh)
}

fn python_routes(sh: &Shell, url: &str) -> Result<()> {
    let [wheel, sdist] =
        ["build", "sdist"].map(|command| python::package(command, &sh.current_dir().join("dist")));
    let example = block("README.md", "python", 0)?;
    for source in [wheel?.display().to_string(), sdist?.display().to_string(), format!("git+{url}")]
    {
        let environment = sh.current_dir().join("environment");
        cmd!(sh, "python3 -m venv --clear {environment}").run()?;
        cmd!(sh, "{environment}/bin/python -m pip install --quiet --no-cache-dir {source}")
            .run()?;
        expect(cmd!(sh, "{environment}/bin/python -c {example}").read()?, "[0. 2. 4. 6.]")?;
    }
    Ok(())
}

fn rust_routes(sh: &Shell, url: &str) -> Result<()> {
    let (manifest, packages) = (root().join("Cargo.toml"), root().join("target/installs/package"));
    let crates = ["inbounds", "inbounds-kernels", "inbounds-macros", "find_cuda_helper"]
        .map(|name| format!("--package={name}"));
    sh.remove_path(&packages)?;
    cmd!(
        sh,
        "cargo package --quiet --no-verify --allow-dirty --manifest-path {manifest} {crates...}"
    )
    .run()?;
    sh.create_dir("vendor")?;
    for archive in
        sh.read_dir(packages)?.iter().filter(|file| file.extension().is_some_and(|e| e == "crate"))
    {
        cmd!(sh, "tar -xf {archive} -C vendor").run()?;
    }
    sh.write_file("src/main.rs", block("README.md", "rust", 0)?)?;
    for dependencies in code_blocks("README.md", "toml")? {
        let package = "[package]\nname = \"user\"\nedition = \"2024\"\n\n";
        sh.write_file("Cargo.toml", package.to_owned() + &dependencies.replace("URL", url))?;
        sh.remove_path("Cargo.lock")?;
        expect(cmd!(sh, "cargo run --quiet").read()?, "[0.0, 2.0, 4.0, 6.0]")?;
    }
    Ok(())
}

fn kernel_crate(sh: &Shell) -> Result<()> {
    const PAGE: &str = "docs/writing-kernels.md";
    std::os::unix::fs::symlink(root(), sh.current_dir().join("inbounds"))?;
    sh.remove_path("Cargo.toml")?;
    sh.change_dir(sh.create_dir("blur")?);
    sh.write_file("Cargo.toml", block(PAGE, "toml", 0)?)?;
    for (position, name) in ["lib.rs", "main.rs"].into_iter().enumerate() {
        sh.write_file(Path::new("src").join(name), block(PAGE, "rust", position)?)?;
    }
    KernelCrate::at(&sh.current_dir())?.build()?;
    for device in ["", "cpu:check"] {
        expect(
            cmd!(sh, "cargo run --quiet").env("INBOUNDS_DEVICE", device).read()?,
            "[3.0, 6.0, 9.0, 7.0]",
        )?;
    }
    Ok(())
}
