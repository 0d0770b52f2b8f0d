//! The PTX that newer GPUs are given. `cargo xtask assemble` includes this file, to check the same text.

/// The module for compute capability 8.0 and up: where a line has a newer form, that one alone.
pub(crate) fn for_sm_80(module: &str) -> String {
    let lines = module.lines().map(|line| match line.split_once("// sm_80:") {
        Some((_, newer)) => newer,
        None if line == ".target sm_75" => ".target sm_80",
        None => line,
    });
    lines.flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_gpu_gets_the_newer_form_of_a_line() {
        let module = ".target sm_75\nboth;\nold; // sm_80: new;\n// sm_80: extra;\n";
        assert_eq!(for_sm_80(module), ".target sm_80\nboth;\n new;\n extra;\n");
    }
}
