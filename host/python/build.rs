//! Packs the workspace in which `inbounds.load` builds a lone file of kernels: the kernel language and all
//! that it depends on. So such a build needs no checkout and no network.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};
use toml::{Table, toml};
use walkdir::WalkDir;
use zip::write::{SimpleFileOptions, ZipWriter};

/// The builder is here so that a change to it changes the archive, whose hash is in the cache's keys.
const SOURCES: [&str; 5] = [
    "Cargo.lock",
    "kernels-gpu/Cargo.toml",
    "kernels-gpu/src",
    "kernels-gpu/macros",
    "kernels-gpu/build",
];

/// The files under `start`, in order, as paths from `root`.
fn files(root: &Path, start: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in WalkDir::new(root.join(start)).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() && !path.starts_with(root.join("kernels-gpu/src/ops")) {
            found.push(path.strip_prefix(root)?.to_owned());
        }
    }
    Ok(found)
}

fn manifest(root: &Path) -> Result<Table> {
    let mut own = toml! {
        [package]
        name = "inbounds_file"
        edition = "2024"

        [lib]
        path = "lib.rs"

        [dependencies]
        inbounds-kernels = { path = "kernels-gpu" }
    };
    let mut whole: Table = fs::read_to_string(root.join("Cargo.toml"))?.parse()?;
    let mut workspace: Table = whole.remove("workspace").context("no workspace")?.try_into()?;
    workspace.retain(|key, _| !key.ends_with("members"));
    own.insert("workspace".into(), workspace.into());
    Ok(own)
}

fn main() -> Result<()> {
    let (root, out) = (Path::new("../.."), PathBuf::from(env::var("OUT_DIR")?));
    let folder = out.join("workspace");
    _ = fs::remove_dir_all(&folder);
    println!("cargo::rerun-if-changed=../../Cargo.toml");
    for start in SOURCES {
        println!("cargo::rerun-if-changed=../../{start}");
        for file in files(root, start)? {
            fs::create_dir_all(folder.join(&file).with_file_name(""))?;
            fs::copy(root.join(&file), folder.join(&file))?;
        }
    }
    fs::write(folder.join("Cargo.toml"), manifest(root)?.to_string())?;
    fs::write(folder.join("lib.rs"), "")?;
    let mut vendor = Command::new(env::var("CARGO")?);
    let vendored =
        vendor.current_dir(&folder).args(["vendor", "--respect-source-config"]).output()?;
    ensure!(vendored.status.success(), "{}", String::from_utf8_lossy(&vendored.stderr));
    fs::create_dir(folder.join(".cargo"))?;
    fs::write(folder.join(".cargo/config.toml"), vendored.stdout)?;

    let mut archive = ZipWriter::new(fs::File::create(out.join("workspace.zip"))?);
    for file in files(&folder, "")? {
        archive.start_file_from_path(&file, SimpleFileOptions::default())?;
        io::copy(&mut fs::File::open(folder.join(&file))?, &mut archive)?;
    }
    archive.finish()?;
    Ok(())
}
