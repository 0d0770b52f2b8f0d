//! Turns the compiler's PTX into the file that the host embeds.
//!
//! The file is a preamble and then a section for each kernel, opened by
//! `// kernel NAME SIGNATURE PATH`, where the path is the kernel's in Rust. The preamble and any one
//! section make a module, so the driver compiles only the kernels that a program uses.

use anyhow::{Context, Result, bail};
use regex_lite::Regex;
use std::collections::BTreeMap;

/// What a panic does instead of a `trap`, which would kill the CUDA context of the whole process.
const PANIC: &str =
    "mov.b32 %fault_site, 0; mov.b64 %fault_index, 0; mov.b64 %fault_len, 0; bra $L__fault;";

/// Comes before each way out of a kernel that copies, whose shared memory another block then gets.
const DRAIN: &str = "\t// sm_80: cp.async.wait_all;";

/// Of a multiprocessor.
const SM_75_SHARED_BYTES: usize = 64 << 10;

pub struct Finished {
    preamble: String,
    /// By the entry's name: the kernel's path, and the text.
    sections: BTreeMap<String, (String, String)>,
}

impl Finished {
    /// The file for the kernels whose paths start with `prefix`.
    pub fn text_of(&self, prefix: &str) -> String {
        let own = self.sections.values().filter(|(path, _)| path.starts_with(prefix));
        own.fold(self.preamble.clone(), |file, (_, section)| file + "\n" + section)
    }
}

pub fn finish(compiled: &str) -> Result<Finished> {
    let opens_function = Regex::new(r"^(\.visible |\.extern |\.weak )?\.(entry|func)\b")?;
    let mut preamble = String::new();
    let mut sections = BTreeMap::new();
    let mut lines = compiled.lines().filter(|line| !is_noise(line));
    while let Some(line) = lines.next() {
        if !opens_function.is_match(line) {
            preamble += &format!("{line}\n");
            continue;
        }
        let mut function = format!("{line}\n");
        for line in lines.by_ref() {
            function += &format!("{line}\n");
            // The end of a definition, or of a declaration.
            if line == "}" || line == ";" || line == ".noreturn;" {
                break;
            }
        }
        // Other functions are dropped. An entry that calls one is refused.
        if let Some(name) = line.strip_prefix(".visible .entry ") {
            let name = name.trim_end_matches('(');
            sections.insert(name.to_owned(), section(name, &function)?);
        }
    }
    if sections.is_empty() {
        bail!("the crate has no #[kernel] function");
    }
    preamble += ".extern .shared .align 16 .b8 inbounds_shared[];\n";
    Ok(Finished { preamble, sections })
}

fn is_noise(line: &str) -> bool {
    let line = line.trim();
    let is_needed = line.starts_with("// inbounds-") || line.starts_with("// sm_80:");
    line.is_empty() || (line.starts_with("//") && !is_needed)
}

fn section(name: &str, entry: &str) -> Result<(String, String)> {
    if let Some(call) =
        Regex::new(r"\bcall(?:\.uni)?\s+(?:\([^)]*\),\s*)?([\w$%]+)")?.captures(entry)
    {
        bail!(
            "kernel `{name}` calls `{}`, which could not be inlined. A kernel cannot use recursion, \
             `#[inline(never)]`, function pointers, allocation or C functions",
            &call[1]
        );
    }
    let note = Regex::new(r"\t// inbounds-entry (\d+) (\d+) (\d+) (\d+)\n")?;
    let origin = Regex::new(r"\t// inbounds-path (\S+)\n")?;
    let (numbers, path) = (note.captures(entry).zip(origin.captures(entry)))
        .with_context(|| format!("entry `{name}` does not come from #[kernel]"))?;
    let ((_, [threads, min_blocks, shared_bytes, signature]), path) = (numbers.extract(), &path[1]);
    // rustc has no attribute for launch bounds.
    let mut bounds = format!("\n.reqntid {threads}, 1, 1");
    if min_blocks != "0" {
        // To save registers for blocks that shared memory has no room for would only cause spills.
        let room = SM_75_SHARED_BYTES / shared_bytes.parse::<usize>()?.max(1);
        let older = room.min(min_blocks.parse()?);
        bounds += &format!("\n.minnctapersm {older} // sm_80: .minnctapersm {min_blocks}");
    }
    if entry.contains("// inbounds-rolled") {
        bounds += "\n.pragma \"nounroll\";";
    }
    let entry = origin.replace(entry, "");
    let entry = note.replace(&entry, "").replacen("\n{\n", &format!("{bounds}\n{{\n"), 1);
    // Labels and stack frames carry their function's place in the compiler's output, which varies.
    let entry = Regex::new(r"(\$L__BB|__local_depot)\d+")?.replace_all(&entry, "$1");
    // `bar.sync` is undefined unless a whole warp runs it together. `barrier.sync` costs no more, and
    // stays defined where threads have stopped, or a kernel has used an atomic to send them apart.
    let mut entry = entry.replace("\tbar.sync", "\tbarrier.sync").replace("trap;", PANIC);
    if entry.contains("cp.async") {
        let leaves = Regex::new(r"(?m)^\t(@!?%?\w+ )?(ret|exit);")?;
        entry = leaves.replace_all(&entry, format!("{DRAIN}\n$0")).into_owned();
        entry = entry.replace("$L__fault:", &format!("$L__fault:\n{DRAIN}"));
    }
    Ok((path.to_owned(), format!("// kernel {name} {signature} {path}\n{entry}")))
}

#[cfg(test)]
mod tests {
    fn finish(compiled: &str) -> anyhow::Result<String> {
        Ok(super::finish(compiled)?.text_of(""))
    }

    fn entry(body: &str) -> String {
        format!(
            ".version 7.0\n.visible .func helper()\n{{\n\ttrap;\n}}\n.visible .entry k(\n\t.param .u64 p\n)\n\
             {{\n\t// inbounds-path mine::k\n\t// inbounds-entry 128 3 30000 77\n$L__BB12_1:\n\t{body}\n}}\n"
        )
    }

    #[test]
    fn a_trap_becomes_a_fault_and_bounds_are_added() {
        let ptx = finish(&entry("trap;")).unwrap();
        assert!(ptx.contains("// kernel k 77 mine::k\n.visible .entry k("));
        assert!(
            ptx.contains(")\n.reqntid 128, 1, 1\n.minnctapersm 2 // sm_80: .minnctapersm 3\n{")
        );
        assert!(ptx.contains("bra $L__fault;") && ptx.contains("$L__BB_1:"));
        assert!(!ptx.contains("trap") && !ptx.contains("helper"));
    }

    #[test]
    fn a_thread_that_copies_waits_before_it_leaves() {
        let waits = |body: &str| finish(&entry(body)).unwrap().matches("cp.async.wait_all").count();
        assert_eq!(waits("$L__fault:\n\t// sm_80: cp.async.commit_group;\n\tret;"), 2);
        assert_eq!(waits("// sm_80: cp.async.commit_group;\n\t@%p1 ret;\n\texit;"), 2);
        assert_eq!(waits("$L__fault:\n\tret;"), 0);
    }

    #[test]
    fn a_call_is_refused_by_name() {
        let error = finish(&entry("call.uni (retval0), fibonacci, (param0);")).unwrap_err();
        assert!(error.to_string().starts_with("kernel `k` calls `fibonacci`"), "{error}");
    }
}
