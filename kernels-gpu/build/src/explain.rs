//! Finds the lines of source that the GPU cannot run, in LLVM's IR with its debug information.

use anyhow::Result;
use regex_lite::Regex;
use rustc_demangle::demangle;
use std::collections::HashMap;
use std::path::Path;

/// `callee` is a symbol.
pub fn not_inlined(callee: &str) -> String {
    let function = if callee.starts_with('%') {
        "a function pointer".into()
    } else {
        format!("`{:#}`", demangle(callee))
    };
    format!(
        "calls {function}, which cannot be inlined. A kernel cannot use recursion, `#[inline(never)]`, \
         function pointers, allocation or C functions"
    )
}

/// The numbered nodes of debug information.
struct Nodes<'a>(HashMap<&'a str, &'a str>);

impl<'a> Nodes<'a> {
    fn field(&self, node: &str, name: &str) -> Option<&'a str> {
        let rest = self.0.get(node)?.split_once(&format!("{name}: "))?.1;
        rest.strip_prefix('"').map_or(rest.split([',', ')']).next(), |text| text.split('"').next())
    }

    /// The innermost place in the workspace, whose paths are relative, among those inlined at `node`.
    fn place(&self, node: &'a str) -> Option<String> {
        let mut inlined = std::iter::successors(Some(node), |node| self.field(node, "inlinedAt"));
        inlined.find_map(|node| {
            let file = self.field(self.field(self.field(node, "scope")?, "file")?, "filename")?;
            let (line, column) = (self.field(node, "line")?, self.field(node, "column")?);
            Path::new(file).is_relative().then(|| format!("\n  --> {file}:{line}:{column}"))
        })
    }
}

/// A message for each place.
pub fn causes(ir: &str) -> Result<Vec<String>> {
    let nodes = Nodes(
        ir.lines()
            .filter_map(|line| line.split_once(" = "))
            .filter(|node| node.0.starts_with('!'))
            .collect(),
    );
    let call = Regex::new(r#"\bcall\b[^@"]*?(?:@"?|\s)(%?[\w$.]+)"?\(.*!dbg (!\d+)"#)?;
    let mut causes = Vec::new();
    for kernel in ir.split("\ndefine ").filter(|function| function.contains("// inbounds-path")) {
        let path =
            kernel.split_once("// inbounds-path ").and_then(|(_, rest)| rest.split(' ').next());
        let body =
            kernel.lines().take_while(|&line| line != "}").filter(|line| !line.contains(" asm "));
        for (_, [callee, node]) in body.filter_map(|line| Some(call.captures(line)?.extract())) {
            let problem = match callee {
                _ if callee.contains(".sat.i128.f") => {
                    "casts a float to an integer of 128 bits, which the GPU cannot do. Cast it to 64 bits first".into()
                }
                _ if callee.starts_with("llvm.") => continue,
                _ => not_inlined(callee),
            };
            let place = nodes.place(node).unwrap_or_default();
            let cause = format!("kernel `{}` {problem}{place}", path.unwrap_or_default());
            if !causes.iter().any(|earlier: &String| earlier.ends_with(&place)) {
                causes.push(cause);
            }
        }
    }
    Ok(causes)
}
