//! Makes `%` on floats exact, as Rust defines it.
//!
//! LLVM compiles it to `x - trunc(x / y) * y`, which is wrong once the quotient is rounded. Only that,
//! and a cast to an integer and back, make it truncate a float to a float. The cast clamps first.
//! LLVM then picks `x` where `y` is infinite, which is wrong where `x` is infinite too.

use anyhow::{Result, bail};
use regex_lite::Regex;

/// Long division. A quotient that is rounded towards zero leaves a remainder that a float holds exactly.
/// The divisor grows by 2^100 while the quotient might overflow.
const EXACT: &str = "{
\t.reg .TYPE rest, unit, step, quotient;
\t.reg .pred p;
\tabs.TYPE rest, DIVIDEND;
\tabs.TYPE unit, DIVISOR;
\tsetp.gt.TYPE p, unit, 0.0;
\t@!p mov.TYPE rest, 0d7FF8000000000000;
$L__subtract:
\tsetp.ge.TYPE p, rest, unit;
\t@!p bra $L__subtracted;
\tmov.TYPE step, unit;
$L__divide:
\tdiv.rz.TYPE quotient, rest, step;
\tsetp.ge.TYPE p, quotient, 0d4630000000000000;
\t@p mul.rn.TYPE step, step, 0d4630000000000000;
\t@p bra $L__divide;
\tcvt.rzi.TYPE.TYPE quotient, quotient;
\tneg.TYPE quotient, quotient;
\tfma.rn.TYPE rest, quotient, step, rest;
\tbra $L__subtract;
$L__subtracted:
\tcopysign.TYPE RESULT, DIVIDEND, rest;
\t}";

const INFINITIES: [&str; 2] = ["0f7F800000", "0d7FF0000000000000"];

pub fn with_exact_remainders(name: &str, entry: String) -> Result<String> {
    // LLVM puts a tab before the operands, and the kernel language's own `trunc` does not.
    if !entry.contains("cvt.rzi.f32.f32 \t") && !entry.contains("cvt.rzi.f64.f64 \t") {
        return Ok(entry);
    }
    let instruction = Regex::new(r"^\t([\w.]+) \t(%\w+), (.*);$")?;
    let (mut quotients, mut exact) = (Vec::new(), String::new());
    let parsed = |line| instruction.captures(line).map(|found| found.extract().1);
    let instructions: Vec<[&str; 3]> = entry.lines().filter_map(parsed).collect();
    let is_clamped = |register: &str| {
        instructions.iter().any(|&[operation, result, _]| {
            result == register && matches!(operation.split('.').next(), Some("min" | "max"))
        })
    };
    let tests_for_infinity = |predicate: &str| {
        instructions.iter().any(|&[operation, result, operands]| {
            let is_with_infinity = INFINITIES.iter().any(|infinity| operands.ends_with(infinity));
            result == predicate
                && (operation.starts_with("testp.infinite")
                    || operation.starts_with("setp.eq.") && is_with_infinity)
        })
    };
    // A use can stand before its definition, in a block that runs later.
    for &[operation, result, operand] in &instructions {
        if operation.starts_with("cvt.rzi.f") && !is_clamped(operand) {
            quotients.push(result);
        }
    }
    for &[operation, result, operand] in &instructions {
        if operation.starts_with("neg.") && quotients.contains(&operand) {
            quotients.push(result);
        }
    }
    let mut remainders = Vec::new();
    for line in entry.lines() {
        let [operation, result, operands] = parsed(line).unwrap_or_default();
        let operands: Vec<_> = operands.split(", ").collect();
        let position = operands.iter().position(|operand| quotients.contains(operand));
        let (kind, float) = (operation.split('.').next(), operation.rsplit('.').next());
        if let (Some("selp"), &[dividend, rest, predicate]) = (kind, &operands[..])
            && remainders.contains(&(dividend, rest))
            && tests_for_infinity(predicate)
        {
            exact += &format!("\tmov.{} \t{result}, {rest};\n", float.unwrap_or_default());
            continue;
        }
        let mut remainder = |dividend, divisor: &str| {
            remainders.push((dividend, result));
            format!("\t{EXACT}")
                .replace("TYPE", float.unwrap_or_default())
                .replace("RESULT", result)
                .replace("DIVIDEND", dividend)
                .replace("DIVISOR", divisor)
        };
        exact += &match (position, kind, &operands[..]) {
            (None, ..) | (_, Some("neg"), _) => line.to_owned(),
            // With a divisor of 1 there is no product.
            (Some(own), Some("add" | "sub"), terms @ [_, _]) => remainder(terms[1 - own], "1.0"),
            (Some(own @ 0..2), Some("fma"), &[ref factors @ .., dividend]) => {
                remainder(dividend, factors[1 - own])
            }
            _ => bail!("kernel `{name}` has a `%` of floats that cannot be made exact: {line}"),
        };
        exact.push('\n');
    }
    Ok(exact)
}

#[cfg(test)]
mod tests {
    use super::with_exact_remainders;

    #[test]
    fn a_remainder_of_an_unknown_form_is_refused() {
        let with = |using: &str| {
            with_exact_remainders("k", format!("\tcvt.rzi.f32.f32 \t%r4, %r3;\n\t{using};\n"))
        };
        let exact = with("fma.rn.f32 \t%r5, %r4, 0fC0C90FDB, %r1").unwrap();
        assert!(
            exact.contains("unit, 0fC0C90FDB;") && exact.contains("copysign.f32 %r5, %r1, rest;")
        );
        assert!(with("mul.f32 \t%r5, %r4, %r1").is_err());
    }

    #[test]
    fn only_the_choice_for_an_infinite_divisor_is_dropped() {
        let is_kept = |test: &str| {
            let lines = [
                "cvt.rzi.f32.f32 \t%r4, %r3",
                "fma.rn.f32 \t%r5, %r4, %r2, %r1",
                test,
                "selp.f32 \t%r6, %r1, %r5, %p1",
            ];
            let entry = lines.map(|line| format!("\t{line};\n")).concat();
            with_exact_remainders("k", entry).unwrap().contains("selp")
        };
        assert!(!is_kept("testp.infinite.f32 \t%p1, %r2"));
        assert!(!is_kept("setp.eq.f32 \t%p1, %r7, 0f7F800000"));
        assert!(is_kept("setp.eq.f32 \t%p1, %r2, 0f00000000"));
    }
}
