//! The PTX that newer GPUs are given. `cargo xtask assemble` includes this file, to check the same text.

/// The driver keeps this much shared memory for each block.
const RESERVED_BYTES: usize = 1024;

/// The module for compute capability 8.0 and up: where a line has a newer form, that one alone.
/// `shared_bytes` is the shared memory of a multiprocessor.
pub(crate) fn for_sm_80(module: &str, shared_bytes: usize) -> String {
    let mut text = String::with_capacity(module.len());
    for line in module.lines() {
        match line.split_once("// sm_80:") {
            Some((_, newer)) => {
                text += fitted_bounds(newer, shared_bytes).as_deref().unwrap_or(newer)
            }
            None if line == ".target sm_75" => text += ".target sm_80",
            None => text += line,
        }
        text += "\n";
    }
    text
}

/// To save registers for blocks that shared memory has no room for would only cause spills.
fn fitted_bounds(line: &str, shared_bytes: usize) -> Option<String> {
    let (blocks, bytes_each) = line.strip_prefix(" .minnctapersm ")?.split_once(" // shared ")?;
    let room = shared_bytes / (bytes_each.parse::<usize>().ok()? + RESERVED_BYTES);
    Some(format!(".minnctapersm {}", room.min(blocks.parse().ok()?).max(1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_gpu_gets_the_newer_form_of_a_line() {
        let module = ".target sm_75\nboth;\nold; // sm_80: new;\n// sm_80: extra;\n";
        assert_eq!(for_sm_80(module, 1 << 20), ".target sm_80\nboth;\n new;\n extra;\n");
    }

    #[test]
    fn no_more_blocks_are_asked_for_than_shared_memory_holds() {
        let bounds = |kib: usize| {
            for_sm_80(".minnctapersm 2 // sm_80: .minnctapersm 4 // shared 25600", kib << 10)
        };
        let want = [4, 3, 1].map(|blocks| format!(".minnctapersm {blocks}\n"));
        assert_eq!([228, 100, 0].map(bounds), want);
    }
}
