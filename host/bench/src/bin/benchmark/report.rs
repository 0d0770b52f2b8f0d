//! The results, as a table and as JSON.

use crate::timer::Ceilings;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What `peers.py` prints.
#[derive(Default, Deserialize)]
pub struct Peers {
    pub device: String,
    pub matmul_flops_per_us: Option<f64>,
    /// By workload, then by peer.
    pub times_us: BTreeMap<String, BTreeMap<String, f64>>,
}

#[derive(Serialize)]
pub struct Row {
    pub workload: String,
    pub us: f64,
    pub floor_us: f64,
    pub copy_us: Option<f64>,
    pub unchecked_us: Option<f64>,
    /// Through the Python package, by the timer of the peers.
    pub python_us: Option<f64>,
    pub peers_us: BTreeMap<String, f64>,
}

#[derive(Serialize)]
pub struct Report {
    pub device: String,
    pub ceilings: Ceilings,
    pub rows: Vec<Row>,
}

fn print_line([name, time, floor, copy, checks, python, peer]: [&str; 7]) {
    println!(
        "| {name:<46} | {time:>8} | {floor:>7} | {copy:>7} | {checks:>6} | {python:>9} | {peer} |"
    );
}

impl Report {
    pub fn print_heading(&self) {
        let Ceilings { launch_us, copy_bytes_per_us, flops_per_us, flops_from } = self.ceilings;
        let (bandwidth, rate) = (copy_bytes_per_us / 1e6, flops_per_us / 1e6);
        println!(
            "{}: launch {launch_us:.1} us, copy {bandwidth:.2} TB/s, {rate:.2} TFLOP/s on {flops_from}\n",
            self.device
        );
        print_line(["workload", "us", "x floor", "x copy", "checks", "Python us", "fastest peer"]);
        print_line(["---"; 7]);
    }
}

impl Row {
    pub fn print(&self) {
        let fastest = self.peers_us.iter().min_by(|one, other| one.1.total_cmp(other.1));
        print_line([
            &self.workload,
            &format!("{:.1}", self.us),
            &format!("{:.2}", self.us / self.floor_us),
            &self.copy_us.map_or(String::new(), |copy| format!("{:.2}", self.us / copy)),
            &self
                .unchecked_us
                .map_or(String::new(), |bare| format!("{:+.1}%", 100.0 * (self.us / bare - 1.0))),
            &self.python_us.map_or(String::new(), |us| format!("{us:.1}")),
            &fastest.map_or(String::new(), |(peer, us)| {
                format!("{us:.1} us, {:.1}x ({peer})", us / self.python_us.unwrap_or(self.us))
            }),
        ]);
    }
}
