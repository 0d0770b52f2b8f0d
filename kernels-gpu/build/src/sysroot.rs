//! `core` and `alloc` for the GPU, built once for each compiler into a cache that all builds share.

use crate::toolchain::{self, RUSTFLAGS, TARGET, ask_rustc, output_of};
use anyhow::{Context, Result, ensure};
use std::env;
use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The name of the script in a sysroot.
pub const WRAPPER: &str = "rustc-wrapper";
const WRAPPER_TEXT: &str = include_str!("rustc-wrapper.sh");

fn cache() -> Result<PathBuf> {
    let given = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = given.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(folder.context("there is no home folder: set XDG_CACHE_HOME")?.join("inbounds"))
}

/// Builds it if it is not there. `rust_src` stands in for a toolchain that lacks its source.
pub fn sysroot(rust_src: Option<&Path>) -> Result<PathBuf> {
    let (cache, mut key) = (cache()?, DefaultHasher::new());
    (ask_rustc("-vV")?, RUSTFLAGS, WRAPPER_TEXT).hash(&mut key);
    let sysroot = cache.join(format!("sysroot-{}-{:x}", toolchain::version()?, key.finish()));
    if !sysroot.exists() {
        let library = library_source(rust_src)?;
        let lock = fs::create_dir_all(&cache).and_then(|()| File::create(cache.join("lock")));
        let lock = lock.with_context(|| {
            format!("cannot write to {}: set XDG_CACHE_HOME to another folder", cache.display())
        })?;
        lock.lock()?;
        // Another build may have made it while this one waited.
        if !sysroot.exists() {
            build(&library, &cache.join("draft"), &sysroot)?;
        }
    }
    Ok(sysroot)
}

fn library_source(otherwise: Option<&Path>) -> Result<PathBuf> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let own = Path::new(&ask_rustc("--print=sysroot")?).join(LIBRARY);
    let library = otherwise.filter(|_| !own.exists()).map_or(own, Path::to_owned);
    ensure!(
        library.join("core").is_dir(),
        "the build for the GPU needs the source of Rust's standard library, which is not in {}. Install it:\n\n    \
         rustup component add rust-src\n\nor, if Rust comes from conda-forge:\n\n    \
         conda install --channel conda-forge rust-src={}\n\n\
         If it is installed elsewhere, set RUST_SRC_PATH to its folder {LIBRARY}.\n",
        library.display(),
        toolchain::version()?
    );
    Ok(std::path::absolute(library)?)
}

/// `sysroot` appears whole or not at all, even if the build is killed.
fn build(library: &Path, draft: &Path, sysroot: &Path) -> Result<()> {
    _ = fs::remove_dir_all(draft);
    let (built, result) = (draft.join("target"), draft.join("sysroot"));
    let libraries = result.join(format!("lib/rustlib/{TARGET}/lib"));
    fs::create_dir_all(&libraries)?;
    let manifest =
        "[package]\nname = 'empty'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n";
    fs::write(draft.join("Cargo.toml"), manifest)?;
    fs::write(draft.join("lib.rs"), "#![no_std]")?;
    let mut cargo = toolchain::cargo("build", draft, &built, &[]);
    cargo.args(["--quiet", "-Zbuild-std=core,alloc"]).env("__CARGO_TESTS_ONLY_SRC_ROOT", library);
    output_of(&mut cargo).with_context(toolchain::failure)?;

    for file in fs::read_dir(built.join(TARGET).join("release/deps"))? {
        let file = file?;
        fs::rename(file.path(), libraries.join(file.file_name()))?;
    }
    fs::write(result.join(WRAPPER), WRAPPER_TEXT)?;
    fs::set_permissions(result.join(WRAPPER), Permissions::from_mode(0o755))?;
    fs::rename(result, sysroot)?;
    Ok(fs::remove_dir_all(draft)?)
}
