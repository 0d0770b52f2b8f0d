//! `core` and `alloc` for the GPU, built once for each compiler into a cache that all builds share.

use crate::toolchain::{self, RUSTFLAGS, TARGET, ask_rustc, output_of};
use anyhow::{Context, Result, ensure};
use std::env;
use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// The name of the script in a sysroot.
pub const WRAPPER: &str = "rustc-wrapper";
const WRAPPER_TEXT: &str = include_str!("rustc-wrapper.sh");
/// rustc wants this crate. Nothing is linked, so none of its functions could be called.
const BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]";
/// It stands for the source's folder, which would enter the crates' hashes. What was built against a sysroot then
/// still finds them in one that is built again from another folder.
const SOURCE_NAME: &str = "library";
const LIBRARY_FLAGS: &[&str] = &[
    "--edition=2024",
    "--crate-type=rlib",
    "--cap-lints=allow",
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Clinker-plugin-lto",
    "-Zforce-unstable-if-unmarked",
];

/// Inlining everything would take a minute here. A kernel's own build inlines what it calls.
fn library_flags() -> Vec<&'static str> {
    let shared = RUSTFLAGS.iter().filter(|flag| !flag.starts_with("-Cllvm-args"));
    shared.chain(LIBRARY_FLAGS).copied().collect()
}

/// The folder of all that is kept between builds. It may not exist yet.
pub fn cache() -> Result<PathBuf> {
    let given = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = given.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(folder.context("there is no home folder: set XDG_CACHE_HOME")?.join("inbounds"))
}

/// Builds it if it is not there. `rust_src` stands in for a toolchain that lacks its source.
pub fn sysroot(rust_src: Option<&Path>) -> Result<PathBuf> {
    let (cache, mut key) = (cache()?, DefaultHasher::new());
    (ask_rustc("-vV")?, library_flags(), WRAPPER_TEXT, SOURCE_NAME).hash(&mut key);
    let sysroot = cache.join(format!("sysroot-{}-{:x}", toolchain::version()?, key.finish()));
    if !sysroot.exists() {
        let library = library_source(rust_src)?;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&cache);
        let lock = made.and_then(|()| File::create(cache.join("lock")));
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

/// `sysroot` appears whole or not at all, even if the build is killed. Cargo's `-Zbuild-std` would need
/// the network.
fn build(library: &Path, draft: &Path, sysroot: &Path) -> Result<()> {
    _ = fs::remove_dir_all(draft);
    let libraries = draft.join(format!("lib/rustlib/{TARGET}/lib"));
    fs::create_dir_all(&libraries)?;
    let builtins = draft.join("builtins.rs");
    fs::write(&builtins, BUILTINS)?;
    let renaming =
        format!("--remap-path-prefix={}={SOURCE_NAME}", library.canonicalize()?.display());
    for (name, source) in [
        ("core", Path::new("core/src/lib.rs")),
        ("compiler_builtins", &builtins),
        ("alloc", Path::new("alloc/src/lib.rs")),
    ] {
        let mut rustc = toolchain::rustc()?;
        rustc.current_dir(library).arg(source).args(["--crate-name", name, "--target", TARGET]);
        rustc.arg("--sysroot").arg(draft).arg("--out-dir").arg(&libraries);
        rustc.arg(&renaming).args(library_flags()).env("RUSTC_BOOTSTRAP", "1");
        output_of(&mut rustc).with_context(toolchain::failure)?;
    }
    fs::write(draft.join(WRAPPER), WRAPPER_TEXT)?;
    fs::set_permissions(draft.join(WRAPPER), Permissions::from_mode(0o755))?;
    Ok(fs::rename(draft, sysroot)?)
}
