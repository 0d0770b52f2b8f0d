//! The standard workloads, and the least that each must do.

use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "operation", rename_all = "snake_case")]
pub enum Job {
    /// In mode `same`.
    Convolve {
        rows: usize,
        samples: usize,
        taps: usize,
    },
    DepthMask {
        side: usize,
    },
    /// With kernel size and stride 1, and a square window. The backward pass gives both gradients.
    CostVolume {
        shape: [usize; 4],
        window: usize,
        step: usize,
        is_backward: bool,
    },
}

#[derive(Serialize)]
pub struct Workload {
    pub name: String,
    #[serde(flatten)]
    pub job: Job,
}

pub fn standard() -> Vec<Workload> {
    let mut all = Vec::new();
    let mut add = |name: String, job| all.push(Workload { name, job });
    for taps in [16, 32, 100, 1025, 8193] {
        add(
            format!("convolve 2^26, {taps} taps"),
            Job::Convolve { rows: 1, samples: 1 << 26, taps },
        );
    }
    add(
        "convolve 4096 x 16384, 65 taps".into(),
        Job::Convolve { rows: 4096, samples: 16384, taps: 65 },
    );
    add("convolve 2^18, 100 taps".into(), Job::Convolve { rows: 1, samples: 1 << 18, taps: 100 });
    add("mask 8192 x 8192".into(), Job::DepthMask { side: 8192 });
    for (pass, is_backward) in [("forward", false), ("backward", true)] {
        for (name, shape, window, step) in [
            ("thin", [16, 8, 128, 128], 9, 1),
            ("deep", [16, 64, 64, 64], 9, 1),
            ("pwc-train", [8, 32, 80, 112], 9, 1),
            ("pwc-1080p", [1, 32, 272, 480], 9, 1),
            ("pwc-coarse", [8, 128, 10, 14], 9, 1),
            ("flownetc", [8, 256, 48, 64], 21, 2),
        ] {
            add(format!("{pass} {name}"), Job::CostVolume { shape, window, step, is_backward });
        }
    }
    all
}

impl Job {
    /// The elements of the input, for the operations that are compared with a copy of it.
    pub fn copied_len(self) -> Option<usize> {
        match self {
            Self::Convolve { rows, samples, .. } => Some(rows * samples),
            Self::DepthMask { side } => Some(side * side),
            Self::CostVolume { .. } => None,
        }
    }

    /// The bytes moved if each array is read or written once, and the floating-point operations.
    pub fn least_work(self) -> (f64, f64) {
        let (values, products) = match self {
            Self::Convolve { rows, samples, taps } => (2 * rows * samples, rows * samples * taps),
            Self::DepthMask { side } => (2 * side * side, 0),
            Self::CostVolume { shape: [n, c, h, w], window, is_backward, .. } => {
                let (pixels, passes) = (n * h * w, if is_backward { 2 } else { 1 });
                (pixels * (2 * passes * c + window * window), pixels * passes * c * window * window)
            }
        };
        (4.0 * values as f64, 2.0 * products as f64)
    }
}
