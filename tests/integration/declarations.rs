//! Each kernel's declaration against its entry in the PTX.

use anyhow::Result;
use inbounds::{Kernel, Stream};
use inbounds_kernels::abi::{Declaration, Flag, LaunchRecord, Param};
use inbounds_kernels::prelude::{tuning::*, *};
use std::collections::HashSet;
use test_kernels::{faulty, generic, sound};

register!(Cpu: fault_2_each_declaration_matches_its_ptx, each_type_of_parameter_has_its_own_signature);
register!(Afterwards: every_shipped_kernel_has_run_on_the_checking_device);

fn shipped() -> Vec<&'static Declaration> {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs")).concat()
}

/// Between them, every kind of parameter that the library's kernels lack.
const OTHERS: &[&Declaration] = &[
    particles::add_series::DECLARATION,
    faulty::stray::DECLARATION,
    generic::reverse_runs::<i64, 16>::DECLARATION,
    sound::fill_shared::DECLARATION,
    sound::summarise::DECLARATION,
];

/// The size of `.param .align 8 .b8 name[24]` or of `.param .u64 name`.
fn parameter_bytes(line: &str) -> usize {
    match line.split_once('[') {
        Some((_, rest)) => rest.trim_end_matches([']', ',']).parse().unwrap(),
        None => line.split_whitespace().nth(1).unwrap()[2..].parse::<usize>().unwrap() / 8,
    }
}

fn fault_2_each_declaration_matches_its_ptx(_: &Stream) -> Result<()> {
    let shipped = shipped();
    let entries = shipped[0].source.ptx.files().concat().matches(".entry ").count();
    assert_eq!(entries, shipped.len(), "a kernel is missing from this test");
    for kernel in shipped.iter().chain(OTHERS) {
        let name = kernel.source.name.get();
        let title = format!("// kernel {name} {} ", kernel.signature);
        let mut files = kernel.source.ptx.files().iter();
        let section = files.find_map(|file| file.split_once(&title)).expect(name).1;
        let entry = section.split_once('\n').unwrap().1;
        let entry = entry.strip_prefix(&format!(".visible .entry {name}(\n")).expect(name);
        let (list, rest) = entry.split_once("\n)\n").unwrap();
        let declared = kernel.parameters.iter().map(|parameter| parameter.bytes);
        let declared: Vec<usize> = declared.chain([size_of::<LaunchRecord>()]).collect();
        assert_eq!(list.lines().map(parameter_bytes).collect::<Vec<_>>(), declared, "{name}");
        assert!(rest.starts_with(&format!(".reqntid {}, 1, 1\n", kernel.threads)), "{name}");
    }
    Ok(())
}

fn each_type_of_parameter_has_its_own_signature(_: &Stream) -> Result<()> {
    fn arrays<T: Element, const N: usize>() -> [u64; 6] {
        [
            Input::<T, N>::SIGNATURE,
            Output::<T, N>::SIGNATURE,
            InOut::<T, N>::SIGNATURE,
            InputGrids::<T, N>::SIGNATURE,
            OutputGrids::<T, N>::SIGNATURE,
            if N == 1 { RaggedInput::<T>::SIGNATURE } else { RaggedOutput::<T>::SIGNATURE },
        ]
    }
    let mut all = vec![Flag::SIGNATURE, u8::SIGNATURE, u32::SIGNATURE, u64::SIGNATURE];
    macro_rules! add {
        ($($element:ty),*) => { $(all.extend([arrays::<$element, 1>(), arrays::<$element, 2>()].concat());)* };
    }
    add!(u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64, Complex<f32>, Complex<f64>);
    assert_eq!(all.iter().collect::<HashSet<_>>().len(), all.len());
    Ok(())
}

fn every_shipped_kernel_has_run_on_the_checking_device(_: &Stream) -> Result<()> {
    let checked = inbounds::foreign::checked_kernels();
    let names = shipped().into_iter().map(|kernel| kernel.source.name.get());
    assert_eq!(names.filter(|name| !checked.contains(name)).collect::<Vec<_>>(), [""; 0]);
    Ok(())
}
