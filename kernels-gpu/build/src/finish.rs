//! Turns the compiler's PTX into the file that the host embeds.
//!
//! The file is a preamble and then a section for each kernel, opened by
//! `// kernel NAME SIGNATURE PATH`, where the path is the kernel's in Rust. The preamble and any one
//! section make a module, so the driver compiles only the kernels that a program uses.

use crate::explain::not_inlined;
use crate::remainder::with_exact_remainders;
use anyhow::{Context, Result, bail, ensure};
use regex_lite::{Captures, Regex};
use std::collections::BTreeMap;
use std::fmt;

/// What a panic does instead of a `trap`, which would kill the CUDA context of the whole process.
const PANIC: &str =
    "mov.b32 %fault_site, 0; mov.b64 %fault_index, 0; mov.b64 %fault_len, 0; bra $L__fault;";

/// Comes before each way out of a kernel that copies, whose shared memory another block then gets.
const DRAIN: &str = "\t// sm_80: cp.async.wait_all;";

/// Of a multiprocessor.
const SM_75_SHARED_BYTES: usize = 64 << 10;

/// The shared memory through which a collective passes the total of each warp.
const TOTALS: &str = "inbounds_totals";
const TOTAL_BYTES: usize = 32;

/// The PTX of a crate. Not a stable interface.
pub struct Finished {
    preamble: String,
    /// By the entry's name and the kernel's path.
    sections: BTreeMap<[String; 2], String>,
}

/// A kernel's path, and the symbol that it calls.
#[derive(Debug)]
pub struct NotInlined(String, String);

impl fmt::Display for NotInlined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}` {}", self.0, not_inlined(&self.1))
    }
}

impl std::error::Error for NotInlined {}

impl Finished {
    /// The file for the kernels whose paths start with `prefix`.
    pub fn text_of(&self, prefix: &str) -> String {
        let own = self.sections.iter().filter(|([_, path], _)| path.starts_with(prefix));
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
            // Asked of rustc, the version that `asm!` needs would bring a warning.
            preamble +=
                &format!("{}\n", if line == ".version 6.3" { ".version 7.0" } else { line });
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
        if let Some(symbol) = line.strip_prefix(".visible .entry ") {
            let (names, text) = section(symbol.trim_end_matches('('), &function)?;
            if sections.insert(names.clone(), text).is_some() {
                bail!(
                    "two kernels have the path `{}`: rename one, or move it to another module",
                    names[1]
                );
            }
        }
    }
    preamble += ".extern .shared .align 16 .b8 inbounds_shared[];\n";
    Ok(Finished { preamble, sections })
}

fn is_noise(line: &str) -> bool {
    let line = line.trim();
    let is_needed = line.starts_with("// inbounds-") || line.starts_with("// sm_80:");
    line.is_empty() || (line.starts_with("//") && !is_needed)
}

/// The entry's name and the kernel's path, and the text. `symbol` is mangled, and so unique in the crate.
fn section(symbol: &str, entry: &str) -> Result<([String; 2], String)> {
    let note = Regex::new(r"\t// inbounds-entry (\d+) (\d+) (\d+) (\d+)\n")?;
    let origin = Regex::new(r"\t// inbounds-path (\S+) (\S+)\n")?;
    let (numbers, names) = (note.captures(entry).zip(origin.captures(entry)))
        .with_context(|| format!("entry `{symbol}` does not come from #[kernel]"))?;
    let ([threads, min_blocks, shared_bytes, signature], [path, name]) =
        (numbers.extract().1, names.extract().1);
    ensure!(name.is_ascii(), "kernel `{path}` needs a name in ASCII");
    if entry.contains("call")
        && let Some(call) =
            Regex::new(r"\bcall(?:\.uni)?\s+(?:\([^)]*\),\s*)?([\w$%]+)")?.captures(entry)
    {
        bail!(NotInlined(path.into(), call[1].into()));
    }
    let (mut shared_bytes, mut declarations) = (shared_bytes.parse::<usize>()?, String::new());
    if entry.contains(TOTALS) {
        let bytes = threads.parse::<usize>()?.div_ceil(32) * TOTAL_BYTES;
        (shared_bytes, declarations) =
            (shared_bytes + bytes, format!("\t.shared .align 16 .b8 {TOTALS}[{bytes}];\n"));
        ensure!(
            shared_bytes <= SM_75_SHARED_BYTES,
            "kernel `{path}` has more than 64 KiB of shared memory, with the {bytes} bytes of its collectives"
        );
    }
    // rustc has no attribute for launch bounds.
    let mut bounds = format!("\n.reqntid {threads}, 1, 1");
    if min_blocks != "0" {
        // To save registers for blocks that shared memory has no room for would only cause spills.
        // The host does the same for a newer GPU.
        let room = SM_75_SHARED_BYTES / shared_bytes.max(1);
        let older = room.min(min_blocks.parse()?);
        bounds += &format!(
            "\n.minnctapersm {older} // sm_80: .minnctapersm {min_blocks} // shared {shared_bytes}"
        );
    }
    if entry.contains("// inbounds-rolled") {
        bounds += "\n.pragma \"nounroll\";";
    }
    let entry = origin.replace(entry, "").replace(symbol, name);
    let entry =
        note.replace(&entry, "").replacen("\n{\n", &format!("{bounds}\n{{\n{declarations}"), 1);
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
    let entry = with_exact_remainders(path, with_reductions(&entry)?)?;
    Ok(([name.into(), path.into()], format!("// kernel {name} {signature} {path}\n{entry}")))
}

/// An atomic whose old value goes unused becomes a `red`. ptxas gives both the same instruction, but takes
/// a loop with an `atom` and a volatile load for a lock, and makes it yield in each turn.
fn with_reductions(entry: &str) -> Result<String> {
    if !entry.contains("atom.") {
        return Ok(entry.into());
    }
    let mut uses = BTreeMap::<_, usize>::new();
    for register in entry.split(|letter: char| !letter.is_alphanumeric() && letter != '%') {
        *uses.entry(register).or_default() += 1;
    }
    let atomic = Regex::new(r"\batom(\.\w+\.(?:add|min|max)\.\w+) (%\w+),")?;
    let reduced = atomic.replace_all(entry, |found: &Captures| match uses.get(&found[2]) {
        Some(1) => format!("red{}", &found[1]),
        _ => found[0].to_owned(),
    });
    Ok(reduced.into_owned())
}

#[cfg(test)]
mod tests {
    fn finish(compiled: &str) -> anyhow::Result<String> {
        Ok(super::finish(compiled)?.text_of(""))
    }

    fn entry(body: &str) -> String {
        format!(
            ".version 7.0\n.visible .func helper()\n{{\n\ttrap;\n}}\n.visible .entry _ZN1kE(\n\t.param .u64 p\n)\n\
             {{\n\t// inbounds-path mine::k k\n\t// inbounds-entry 128 3 30000 77\n$L__BB12_1:\n\t{body}\n}}\n"
        )
    }

    #[test]
    fn a_trap_becomes_a_fault_and_bounds_are_added() {
        let ptx = finish(&entry("trap;")).unwrap();
        assert!(ptx.contains("// kernel k 77 mine::k\n.visible .entry k("));
        assert!(ptx.contains(
            ")\n.reqntid 128, 1, 1\n.minnctapersm 2 // sm_80: .minnctapersm 3 // shared 30000\n{"
        ));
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
    fn only_an_atomic_whose_result_is_unused_becomes_a_reduction() {
        let body = "atom.global.max.u64 %rd1, [%rd12], %rd3;\natom.shared.add.u32 %r2, [%r4], %r5;\n\
            atom.global.exch.b32 %r6, [%rd12], %r2;";
        let reduced = body.replace("atom.global.max.u64 %rd1,", "red.global.max.u64");
        assert!(finish(&entry(body)).unwrap().contains(&reduced));
    }

    #[test]
    fn a_call_is_refused_by_name() {
        let error = finish(&entry("call.uni (retval0), fibonacci, (param0);")).unwrap_err();
        assert!(error.to_string().starts_with("kernel `mine::k` calls `fibonacci`"), "{error}");
    }
}
