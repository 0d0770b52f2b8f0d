//! Finds the lines of source that the GPU cannot run, in LLVM's IR with its debug information.

use anyhow::Result;
use regex_lite::Regex;
use rustc_demangle::demangle;
use std::collections::HashMap;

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

/// LLVM writes an unusual byte as a backslash and two hexadecimal digits.
fn unescaped(text: &str) -> Option<String> {
    let text = text.replace(r"\\", r"\5C");
    let mut parts = text.split('\\');
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(String::from_utf8_lossy(&bytes).into())
}

/// The numbered nodes of debug information.
struct Nodes<'a>(HashMap<&'a str, &'a str>);

impl<'a> Nodes<'a> {
    fn field(&self, node: &str, name: &str) -> Option<&'a str> {
        let rest = self.0.get(node)?.split_once(&format!("{name}: "))?.1;
        rest.strip_prefix('"').map_or(rest.split([',', ')']).next(), |text| text.split('"').next())
    }

    fn of_file(&self, node: &str, name: &str) -> Option<&'a str> {
        self.field(self.field(self.field(node, "scope")?, "file")?, name)
    }

    /// The innermost place in the kernel's workspace, among those inlined at `node`.
    fn place(&self, node: &'a str) -> Option<String> {
        let mut inlined = std::iter::successors(Some(node), |node| self.field(node, "inlinedAt"));
        let workspace = self.of_file(inlined.clone().last()?, "directory");
        let own = inlined.find(|node| self.of_file(node, "directory") == workspace)?;
        let (line, column) = (self.field(own, "line")?, self.field(own, "column")?);
        Some(format!("\n  --> {}:{line}:{column}", unescaped(self.of_file(own, "filename")?)?))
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
    let call = Regex::new(r#"\bcall\b[^@"]*?([@%]"?[\w$.]+)"?\(.*!dbg (!\d+)"#)?;
    let mut causes = Vec::new();
    for kernel in ir.split("\ndefine ").filter(|function| function.contains("// inbounds-path")) {
        let path =
            kernel.split_once("// inbounds-path ").and_then(|(_, rest)| rest.split(' ').next());
        let body =
            kernel.lines().take_while(|&line| line != "}").filter(|line| !line.contains(" asm "));
        for (_, [callee, node]) in body.filter_map(|line| Some(call.captures(line)?.extract())) {
            let callee = callee.trim_start_matches(['@', '"']);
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

#[cfg(test)]
mod tests {
    const IR: &str = r#"
define ptx_kernel void @k() {
  call void asm sideeffect "// inbounds-path mine::k ", ""(), !dbg !1
  %1 = tail call noundef range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x(), !dbg !1
  %2 = call range(i32 0, 2) i32 @sort(ptr %0), !dbg !2
}
!1 = !DILocation(line: 7, column: 5, scope: !3)
!2 = !DILocation(line: 55, column: 13, scope: !4, inlinedAt: !1)
!3 = distinct !DISubprogram(name: "k", file: !5)
!4 = distinct !DISubprogram(name: "sort", file: !6)
!5 = !DIFile(filename: "src/lib.rs", directory: "/mine")
!6 = !DIFile(filename: "src/sort.rs", directory: "/core")
"#;

    #[test]
    fn a_call_is_named_and_placed_in_the_users_own_file() {
        let problem = super::not_inlined("sort");
        let wanted = format!("kernel `mine::k` {problem}\n  --> src/lib.rs:7:5");
        assert_eq!(super::causes(IR).unwrap(), [wanted]);
    }
}
