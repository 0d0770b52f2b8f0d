//! The kernels' own division and sine, against the CPU's.

use anyhow::Result;
use inbounds::Stream;
use inbounds_kernels::ops::convolve::fft::butterfly::root;
use inbounds_kernels::tuning::Divisor;
use std::f64::consts::TAU;

register!(Cpu: a_divisor_is_exact_around_every_power_of_two, roots_are_right_to_the_last_bits);

fn a_divisor_is_exact_around_every_power_of_two(_: &Stream) -> Result<()> {
    let near_powers = || (0..=31).flat_map(|bit| (-3..=3).map(move |by| (1i64 << bit) + by));
    let samples = || near_powers().chain(1..200).filter_map(|n| i32::try_from(n).ok());
    for divisor in samples().filter(|&n| n > 0) {
        let last_multiple = i32::MAX / divisor * divisor;
        for dividend in samples().filter(|&n| n >= 0).chain([last_multiple - 1, last_multiple]) {
            let mut index = dividend as u32;
            let digit = Divisor::new(divisor as usize).unwrap().take_digit(&mut index);
            assert_eq!((index as i32, digit), (dividend / divisor, dividend % divisor));
        }
    }
    Ok(())
}

fn roots_are_right_to_the_last_bits(_: &Stream) -> Result<()> {
    for phase in (0..=u32::MAX).step_by(65_521).chain((0..8).map(|eighth| eighth << 29)) {
        // A signed angle keeps the reference's own rounding small.
        let (sine, cosine) = (f64::from(phase as i32) * TAU / 2f64.powi(32)).sin_cos();
        let (narrow, wide) = (root::<f32>(phase), root::<f64>(phase));
        assert!((wide.re - cosine).hypot(wide.im + sine) < 3.0 * f64::EPSILON, "{phase}");
        let error = (f64::from(narrow.re) - cosine).hypot(f64::from(narrow.im) + sine);
        assert!(error < 1.5 * f64::from(f32::EPSILON), "{phase}");
    }
    Ok(())
}
