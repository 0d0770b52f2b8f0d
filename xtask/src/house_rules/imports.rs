//! Imports run one way.

use super::files_matching;
use crate::{root, source_files};
use regex_lite::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Takes away, while there is one, a file that imports no other or that no other imports. What is left
/// is a circle.
fn assert_no_circle(files: Vec<PathBuf>, imports: impl Fn(&Path, &str) -> Vec<PathBuf>) {
    let read = |file: &PathBuf| imports(file, &fs::read_to_string(file).unwrap());
    let mut graph: BTreeMap<_, _> = files.iter().map(|file| (file, read(file))).collect();
    assert!(graph.values().flatten().any(|file| graph.contains_key(file)), "no import was found");
    loop {
        let left: BTreeSet<_> = graph.keys().copied().collect();
        let imported: BTreeSet<_> = graph.values().flatten().cloned().collect();
        graph.retain(|file, own| {
            imported.contains(*file)
                && own.iter().any(|other| other != *file && left.contains(other))
        });
        if graph.len() == left.len() {
            return assert_eq!(left, BTreeSet::new());
        }
    }
}

#[test]
fn each_layer_of_the_host_imports_only_those_below_it() {
    const LAYERS: [&str; 6] = ["common", "driver", "runtime", "array", "foreign", "ops"];
    for (height, layer) in LAYERS.iter().enumerate() {
        // A name from the crate's root could come from any layer.
        let above = [&LAYERS[height + 1..], &[r"[A-Z{]\w*"]].concat().join("|");
        let users = files_matching(&format!("host/src/{layer}"), &format!(r"\bcrate::({above})"));
        assert_eq!(users, [""; 0], "in {layer}");
    }
}

#[test]
fn no_rust_files_import_each_other() {
    let path = Regex::new(r"(?m)^[^/\n]*?\b((?:super::|crate::)+)(\w+)").unwrap();
    for folder in ["host/src", "host/python/src", "host/bench/src"] {
        assert_no_circle(source_files(&root().join(folder), "rs"), |file, text| {
            let files = path.captures_iter(text).filter_map(|found| {
                let folder = file.ancestors().nth(found[1].matches("::").count())?;
                Some(folder.join(&found[2]).with_extension("rs"))
            });
            files.collect()
        });
    }
}

#[test]
fn no_python_files_import_each_other() {
    let site = root().join("host/python");
    let import =
        Regex::new(r"(?m)^ *(?:from (inbounds[\w.]*) import (.*)|import (inbounds[\w.]*))")
            .unwrap();
    let file_of = |module: &str| {
        let path = site.join(module.replace('.', "/"));
        let candidates = ["py", "pyi"].map(|extension| path.with_extension(extension));
        candidates.into_iter().chain([path.join("__init__.py")]).find(|file| file.exists())
    };
    assert_no_circle(source_files(&site.join("inbounds"), "py"), |_, text| {
        let mut files = Vec::new();
        for found in import.captures_iter(text) {
            let module = found.get(1).or(found.get(3)).unwrap().as_str();
            for name in found.get(2).map_or("", |names| names.as_str()).split(", ") {
                let inner = format!("{module}.{}", name.split(' ').next().unwrap());
                files.extend(file_of(&inner).or_else(|| file_of(module)));
            }
        }
        files
    });
}
