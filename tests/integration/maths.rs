//! The functions against their documented errors, and the operators against the host's.

use anyhow::{Context, Result};
use fastrand::Rng;
use inbounds::Stream;
use inbounds_kernels::Real;
use test_kernels::THREADS;
use test_kernels::numbers::{self, FUNCTIONS, OPERATIONS};

register!(All:
    functions_of_f32_are_within_their_errors,
    functions_of_f64_are_within_their_errors,
    fast_functions_are_within_their_errors,
    operators_and_casts_give_the_bits_of_the_host,
);

const GUIDE: &str = include_str!("../../docs/kernel-language.md");

/// The cell of the guide's table that stands `column` places after the one with `method`.
fn documented(method: &str, column: usize) -> Result<&'static str> {
    let rows = GUIDE.lines().map(|line| line.split(" | ").collect::<Vec<_>>());
    let mut rows =
        rows.filter(|cells| cells.len() > 2 && cells[0].contains(&format!("`{method}`")));
    Ok(rows.next().with_context(|| format!("the guide lacks `{method}`"))?[column]
        .trim_end_matches(" |"))
}

fn method_of(expression: &str) -> &str {
    expression.split(['.', '(']).nth(1).unwrap()
}

/// Every pair of special values, and then random pairs of every size that `T` has.
fn samples<T: Rounded>(stream: &Stream) -> [Vec<T>; 2] {
    let limits = [f32::MAX, f32::MIN_POSITIVE, 1e-45, 1.0 + f32::EPSILON, 1.0 - f32::EPSILON / 2.0];
    let special =
        [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 1e8, f64::MAX, 5e-324, f64::INFINITY, f64::NAN];
    let special: Vec<_> =
        special.into_iter().chain(limits.map(f64::from)).flat_map(|x| [x, -x]).collect();
    let mut pairs: Vec<_> =
        special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y])).collect();
    let rng = &mut Rng::with_seed(1);
    let mut random = || {
        let unit = 2.0 * rng.f64() - 1.0;
        match rng.u8(..8) {
            0 => T::of_any_size(rng),
            1 => unit,
            2 => 1.0 + unit * 0.5f64.powi(rng.i32(0..50)),
            3 => 10.0 * unit,
            4 => T::REACH_OF_EXP2 * unit,
            5 => (20.0 * unit).round(),
            6 => std::f64::consts::FRAC_PI_2 * f64::from(rng.i32(..) >> rng.u8(..32)),
            _ => unit * 2f64.powi(rng.i32(-60..60)),
        }
    };
    pairs.resize_with(if stream.device().is_gpu() { 1 << 18 } else { 1 << 14 }, || {
        [random(), random()]
    });
    [0, 1].map(|i| pairs.iter().map(|pair| T::nearest(pair[i])).collect())
}

/// The nearest value to the true one, or `std`'s for the methods that are a formula of other ones.
fn expected<T: Rounded>(method: &str, x: T, y: T) -> T {
    let (wide, other) = (x.into(), y.into());
    T::nearest(match method {
        "cbrt" => pxfm::f_cbrt(wide),
        "hypot" => f64::hypot(wide, other),
        "powf" => f64::powf(wide, other),
        "exp" => pxfm::f_exp(wide),
        "exp2" => pxfm::f_exp2(wide),
        "exp_m1" => pxfm::f_expm1(wide),
        "ln" => pxfm::f_log(wide),
        "ln_1p" => pxfm::f_log1p(wide),
        "log2" => pxfm::f_log2(wide),
        "log10" => pxfm::f_log10(wide),
        "sin" => pxfm::f_sin(wide),
        "cos" => pxfm::f_cos(wide),
        "tan" => pxfm::f_tan(wide),
        "asin" => pxfm::f_asin(wide),
        "acos" => pxfm::f_acos(wide),
        "atan" => pxfm::f_atan(wide),
        "atan2" => f64::atan2(wide, other),
        "sinh" => pxfm::f_sinh(wide),
        "cosh" => pxfm::f_cosh(wide),
        "tanh" => pxfm::f_tanh(wide),
        "asinh" => pxfm::f_asinh(wide),
        "acosh" => pxfm::f_acosh(wide),
        "atanh" => pxfm::f_atanh(wide),
        "erf" => pxfm::f_erf(wide),
        _ => return T::in_std(method, x, y),
    })
}

fn evaluated<T: Rounded>(stream: &Stream, number: usize, [x, y]: [&[T]; 2]) -> Result<Vec<T>> {
    let (x, y) = (stream.upload([x.len()], x)?, stream.upload([y.len()], y)?);
    let mut results = stream.zeros(x.shape())?;
    stream.launch(
        numbers::evaluate::<T>,
        x.len() / THREADS,
        (number as u32, &x, &y, &mut results),
    )?;
    Ok(stream.download(&results)?)
}

fn check_functions<T: Rounded>(stream: &Stream, column: usize) -> Result<()> {
    let ([x, y], mut misses) = (samples::<T>(stream), Vec::new());
    for (number, method) in FUNCTIONS.iter().map(|text| method_of(text)).enumerate() {
        if method.starts_with("fast_") {
            continue;
        }
        let got = evaluated(stream, number, [&x, &y])?;
        let errors = (0..x.len()).map(|i| (T::ulps(got[i], expected(method, x[i], y[i])), i));
        let (ulps, i) = errors.max().unwrap();
        if ulps > documented(method, column)?.parse()? {
            misses.push(format!(
                "{method}({:e}, {:e}) is {ulps} ulps off: {:e}",
                x[i].into(),
                y[i].into(),
                got[i].into()
            ));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
    Ok(())
}

fn functions_of_f32_are_within_their_errors(stream: &Stream) -> Result<()> {
    check_functions::<f32>(stream, 1)
}

fn functions_of_f64_are_within_their_errors(stream: &Stream) -> Result<()> {
    check_functions::<f64>(stream, 2)
}

fn fast_functions_are_within_their_errors(stream: &Stream) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    for (number, method) in FUNCTIONS.iter().map(|text| method_of(text)).enumerate() {
        let Some(accurate) = method.strip_prefix("fast_") else { continue };
        let (low, high) = documented(method, 1)?.split_once(" to ").context("no range")?;
        let (low, high): (f64, f64) = (low.parse()?, high.parse()?);
        let (most, kind) = documented(method, 2)?.split_once(' ').context("no error")?;
        let spread =
            |t: f64| if low > 0.0 { low * (high / low).powf(t) } else { low + (high - low) * t };
        let x: Vec<_> = (0..1 << 14).map(|_| spread(rng.f64()) as f32).collect();
        for (&x, got) in x.iter().zip(evaluated(stream, number, [&x, &x])?) {
            let want = expected(accurate, f64::from(x), 0.0);
            let error = (f64::from(got) - want) / if kind == "relative" { want } else { 1.0 };
            assert!(error.abs() <= most.parse()?, "{method}({x}) is off by {error:e}");
        }
    }
    Ok(())
}

fn operators_and_casts_give_the_bits_of_the_host(stream: &Stream) -> Result<()> {
    let [x, y] = [0, 1].map(|i| {
        let singles = samples::<f32>(stream)[i].iter().map(|&x| f64::from(x)).collect::<Vec<_>>();
        let floats =
            [singles, samples::<f64>(stream)[i].clone()].concat().into_iter().map(f64::to_bits);
        // Shifted, they are also integers of every size.
        floats.flat_map(|bits| [bits, bits >> (bits % 61)]).collect::<Vec<_>>()
    });
    let (left, right) = (stream.upload([x.len()], &x)?, stream.upload([y.len()], &y)?);
    let (mut results, mut misses) = (stream.zeros([x.len()])?, Vec::new());
    for (number, text) in (0..).zip(OPERATIONS) {
        stream.launch(
            numbers::operate,
            x.len() / THREADS,
            (number, &left, &right, &mut results),
        )?;
        let got = stream.download(&results)?;
        if let Some(i) = (0..x.len()).find(|&i| got[i] != numbers::operation(number, x[i], y[i])) {
            misses.push(format!("{text} of {:#x} and {:#x} is {:#x}", x[i], y[i], got[i]));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
    Ok(())
}

trait Rounded: Real + Into<f64> {
    /// Where `exp2` has reached zero and infinity.
    const REACH_OF_EXP2: f64;

    fn of_any_size(rng: &mut Rng) -> f64;
    fn in_std(method: &str, x: Self, y: Self) -> Self;
    /// How many steps from one value to the next lie between them. A wrong sign or NaN is very far.
    fn ulps(got: Self, want: Self) -> u64;
}

macro_rules! rounded {
    ($($real:ident $bits:ident $exponent:literal),*) => {$(
        impl Rounded for $real {
            const REACH_OF_EXP2: f64 = $exponent;

            fn of_any_size(rng: &mut Rng) -> f64 {
                Self::from_bits(rng.$bits(..)).into()
            }

            fn in_std(method: &str, x: Self, y: Self) -> Self {
                match method {
                    "sqrt" => x.sqrt(),
                    "floor" => x.floor(),
                    "ceil" => x.ceil(),
                    "trunc" => x.trunc(),
                    "round" => x.round(),
                    "round_ties_even" => x.round_ties_even(),
                    "fract" => x.fract(),
                    "recip" => x.recip(),
                    "mul_add" => x.mul_add(y, x),
                    "div_euclid" => x.div_euclid(y),
                    "rem_euclid" => x.rem_euclid(y),
                    "powi" => x.powi(-7),
                    "log" => x.log(y),
                    _ => panic!("`{method}` has no reference"),
                }
            }

            fn ulps(got: Self, want: Self) -> u64 {
                match (got.is_nan(), want.is_nan()) {
                    (true, true) => 0,
                    (false, false) => got.to_bits().abs_diff(want.to_bits()).into(),
                    _ => u64::MAX,
                }
            }
        }
    )*};
}

rounded!(f32 u32 160.0, f64 u64 1100.0);
