//! Installs the library as a user would, outside the checkout, with the code that the docs give.
//! The routes through git take what is committed.

use crate::{RELEASED_CRATE, python, root, shell};
use anyhow::{Context, Result, ensure};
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
    // These routes test what is packaged, for which optimisation would only take time.
    sh.set_var("MATURIN_PEP517_ARGS", "--profile=unoptimised");
    sh.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
    // An archive's files have a fixed date, so cargo would take an earlier build of them as fresh.
    let (manifest, ours) = (
        root().join("Cargo.toml"),
        ["inbounds", "inbounds-kernels", "inbounds-macros", "inbounds-python"]
            .map(|name| format!("--package={name}")),
    );
    for profile in ["dev", "unoptimised"] {
        let ours = &ours;
        cmd!(sh, "cargo clean --manifest-path {manifest} --profile {profile} {ours...}").run()?;
    }
    python_routes(&sh, &url)?;
    rust_routes(&sh, &url)?;
    kernel_crates(&sh)
}

fn python_routes(sh: &Shell, url: &str) -> Result<()> {
    let folder = sh.current_dir().join("dist");
    let (wheel, archive) = (python::wheel(&folder)?, python::source_archive(&folder)?);
    python::test_oldest(&wheel)?;
    let (example, bin) = (block("README.md", "python", 0)?, sh.current_dir().join("venv/bin"));
    cmd!(sh, "python3 -m venv venv").run()?;
    for source in [wheel.display().to_string(), archive.display().to_string(), format!("git+{url}")]
    {
        cmd!(sh, "{bin}/pip install --quiet --no-cache-dir {source}").run()?;
        expect(cmd!(sh, "{bin}/python -c {example}").read()?, "[0. 2. 4. 6.]")?;
        cmd!(sh, "{bin}/pip uninstall --quiet --yes inbounds").run()?;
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

/// The guide's crate as the page has it, which leaves the operations out, and as it was first released.
fn kernel_crates(sh: &Shell) -> Result<()> {
    const PAGE: &str = "docs/writing-kernels.md";
    const FILES: [&str; 3] = ["Cargo.toml", "src/lib.rs", "src/main.rs"];
    std::os::unix::fs::symlink(root(), sh.current_dir().join("inbounds"))?;
    sh.remove_path("Cargo.toml")?;
    sh.change_dir(sh.create_dir("blur")?);
    let current = [block(PAGE, "toml", 0)?, block(PAGE, "rust", 0)?, block(PAGE, "rust", 1)?];
    let released = FILES.iter().map(|name| sh.read_file(root().join(RELEASED_CRATE).join(name)));
    for (texts, has_ops) in [(current.to_vec(), false), (released.collect::<Result<_, _>>()?, true)]
    {
        FILES.iter().zip(texts).try_for_each(|(name, text)| sh.write_file(name, text))?;
        let (xtask, folder) = (std::env::current_exe()?, sh.current_dir());
        cmd!(sh, "{xtask} build-ptx --crate {folder}").run()?;
        for device in ["", "cpu:check"] {
            let printed = cmd!(sh, "cargo run --quiet").env("INBOUNDS_DEVICE", device).read()?;
            expect(printed, "[3.0, 6.0, 9.0, 7.0]")?;
        }
        let sources = sh.read_file(root().join("target/installs/debug/blur.d"))?;
        ensure!(sources.contains("kernels-gpu/src/ops/") == has_ops, "blur is made of {sources}");
    }
    Ok(())
}
