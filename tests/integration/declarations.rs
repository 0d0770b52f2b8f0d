//! Each kernel's declaration against its entry in the PTX.

use anyhow::Result;
use inbounds::{Kernel, Stream};
use inbounds_kernels::abi::{Declaration, LaunchRecord};
use inbounds_kernels::ops::cost_volume::{
    backward, backward_half, forward, forward_half, forward_small, general,
};
use inbounds_kernels::ops::{convolve, depth_mask, rasterize, read_at};
use test_kernels::{faulty, sound};

register!(Cpu: fault_2_each_declaration_matches_its_ptx);

const LIBRARY_PTX: &str = include_str!("../../host/ptx/sm_75.ptx");

const LIBRARY: &[&Declaration] = &[
    depth_mask::depth_mask::DECLARATION,
    depth_mask::depth_mask_in_place::DECLARATION,
    read_at::read_at::DECLARATION,
    general::volume_general_f32::DECLARATION,
    general::gradients_general_f32::DECLARATION,
    general::volume_general_f64::DECLARATION,
    general::gradients_general_f64::DECLARATION,
    general::volume_general_f16::DECLARATION,
    general::gradients_general_f16::DECLARATION,
    general::volume_general_bf16::DECLARATION,
    general::gradients_general_bf16::DECLARATION,
    forward::volume_dense_f32::DECLARATION,
    forward::volume_sparse_f32::DECLARATION,
    forward::volume_row_f32::DECLARATION,
    forward_small::volume_small_f32::DECLARATION,
    backward::gradients_dense_f32::DECLARATION,
    backward::gradients_small_f32::DECLARATION,
    backward::gradients_narrow_f32::DECLARATION,
    backward::gradients_sparse_f32::DECLARATION,
    backward::gradients_row_f32::DECLARATION,
    forward_half::volume_dense_f16::DECLARATION,
    forward_half::volume_sparse_f16::DECLARATION,
    forward_half::volume_row_f16::DECLARATION,
    forward_small::volume_small_f16::DECLARATION,
    backward_half::gradients_dense_f16::DECLARATION,
    backward_half::gradients_small_f16::DECLARATION,
    backward_half::gradients_narrow_f16::DECLARATION,
    backward_half::gradients_sparse_f16::DECLARATION,
    backward_half::gradients_row_f16::DECLARATION,
    forward_half::volume_dense_bf16::DECLARATION,
    forward_half::volume_sparse_bf16::DECLARATION,
    forward_half::volume_row_bf16::DECLARATION,
    forward_small::volume_small_bf16::DECLARATION,
    backward_half::gradients_dense_bf16::DECLARATION,
    backward_half::gradients_small_bf16::DECLARATION,
    backward_half::gradients_narrow_bf16::DECLARATION,
    backward_half::gradients_sparse_bf16::DECLARATION,
    backward_half::gradients_row_bf16::DECLARATION,
];

macro_rules! declarations {
    ($($module:path: $($kernel:ident)*;)*) => {
        &[$($({ use $module as module; module::$kernel::DECLARATION },)*)*]
    };
}

const CONVOLUTION: &[&Declaration] = declarations! {
    convolve::contiguous: convolve_small convolve_medium convolve_large convolve_long convolve_ragged;
    convolve::general: general_f16 general_bf16 general_f32 general_f64 general_c32 general_c64
        general_u8 general_u16 general_u32 general_u64;
    convolve::short: short_f16 short_bf16 short_f32 short_f64 short_c32 short_c64
        short_u8 short_u16 short_u32 short_u64;
    convolve::parts: add_parts_f16 add_parts_bf16 add_parts_f32 add_parts_f64 add_parts_c32
        add_parts_c64 add_parts_u8 add_parts_u16 add_parts_u32 add_parts_u64;
    convolve::ordered: ordered_f64;
    convolve::digits: take_digit_f16 take_digit_bf16 take_digit_u8 take_digit_u16 take_digit_u32
        take_digit_u64 add_digit_f16 add_digit_bf16 add_digit_u8 add_digit_u16 add_digit_u32
        add_digit_u64;
    convolve::fft::fused: spectrum_f32 spectrum_f64 spectrum_c32 spectrum_c64
        fused_f32 fused_f64 fused_c32 fused_c64;
    convolve::fft::passes: spread_f32 spread_f64 spread_c32 spread_c64
        gather_f32 gather_f64 gather_c32 gather_c64 forward_pass_f32 forward_pass_f64
        inverse_pass_f32 inverse_pass_f64 finish_spectrum_f32 finish_spectrum_f64
        filter_runs_f32 filter_runs_f64;
    convolve::fft::repair: find_outliers_f32 find_outliers_f64 find_outliers_c32 find_outliers_c64
        repair_f32 repair_f64 repair_c32 repair_c64;
};

const Z_BUFFER: &[&Declaration] = declarations! {
    rasterize::prepare: prepare_mesh_i8 prepare_mesh_i16 prepare_mesh_i32 prepare_mesh_i64
        prepare_mesh_u8 prepare_mesh_u16 prepare_mesh_u32 prepare_mesh_u64 prepare_mesh_f32
        prepare_mesh_f64;
    rasterize::claim: mark_tiles clear_tiles;
    rasterize::dense: draw_dense draw_dense_batch;
    rasterize::sparse: draw_sparse;
    rasterize::finish: finish_tiles;
    rasterize::barycentrics: weigh_vertices;
};

/// Between them, every kind of parameter that the library's kernels lack.
const OTHERS: &[&Declaration] = &[
    particles::add_series::DECLARATION,
    faulty::stray::DECLARATION,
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
    assert_eq!(
        LIBRARY_PTX.matches(".entry ").count(),
        LIBRARY.len() + CONVOLUTION.len() + Z_BUFFER.len(),
        "a kernel is missing from this test"
    );
    for kernel in LIBRARY.iter().chain(CONVOLUTION).chain(Z_BUFFER).chain(OTHERS) {
        let opening =
            format!("// kernel {0} {1}\n.visible .entry {0}(\n", kernel.name, kernel.signature);
        let entry =
            kernel.ptx.text().unwrap_or(LIBRARY_PTX).split_once(&opening).expect(kernel.name).1;
        let (list, rest) = entry.split_once("\n)\n").unwrap();
        let declared = kernel.parameters.iter().filter_map(|parameter| parameter.passed_bytes);
        let declared: Vec<usize> = declared.chain([size_of::<LaunchRecord>()]).collect();
        assert_eq!(
            list.lines().map(parameter_bytes).collect::<Vec<_>>(),
            declared,
            "{}",
            kernel.name
        );
        assert!(
            rest.starts_with(&format!(".reqntid {}, 1, 1\n", kernel.threads)),
            "{}",
            kernel.name
        );
    }
    Ok(())
}
