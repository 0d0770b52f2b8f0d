//! Verifies and times the standard workloads, beside the floor measured in the same run.

mod data;
mod filters;
mod formulas;
mod layers;
mod lookups;
mod meshes;
mod prepare;
mod report;
mod scenes;
mod timer;
mod workloads;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use inbounds::{Device, Method};
use report::{Peers, Report, Row};
use std::path::{Path, PathBuf};
use std::{fs, thread};
use timer::Timer;
use workloads::Job;

#[derive(Parser)]
struct Options {
    /// Run only the workloads whose names contain one of these. `;` stands for the end of a name.
    only: Vec<String>,
    /// Print the workloads as JSON, for peers.py, and run nothing.
    #[arg(long)]
    list: bool,
    /// Force a method of convolution, to find the crossovers.
    #[arg(long, value_parser = ["direct", "fft"])]
    method: Option<String>,
    /// A folder with koala.obj and spot.obj. Without it, meshes of their sizes are generated.
    #[arg(long, value_name = "FOLDER")]
    meshes: Option<PathBuf>,
    /// The output of peers.py on this device.
    #[arg(long, value_name = "FILE")]
    peers: Option<PathBuf>,
    /// PTX built without the bounds checks, to time beside the library's on a GPU.
    #[arg(long, value_name = "FILE")]
    unchecked: Option<PathBuf>,
    /// Write the JSON here instead of printing it.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn main() -> Result<()> {
    let options = Options::parse();
    let mut workloads = workloads::standard(options.meshes.as_deref())?;
    workloads.retain(|w| {
        options.only.is_empty()
            || options.only.iter().any(|part| format!("{};", w.name).contains(part))
    });
    ensure!(!workloads.is_empty(), "no workload's name contains any of {:?}", options.only);
    for workload in &mut workloads {
        if let (Job::Convolve(filter), Some(method)) = (&mut workload.job, &options.method) {
            filter.method = if method == "fft" { Method::Fft } else { Method::Direct };
        }
    }
    if options.list {
        println!("{}", serde_json::to_string(&workloads)?);
        return Ok(());
    }

    let device = Device::from_env()?;
    let mut peers = Peers::default();
    if let Some(path) = &options.peers {
        peers = serde_json::from_str(&read(path)?)?;
        ensure!(
            peers.device == device.name(),
            "the peers ran on {}, not {}",
            peers.device,
            device.name()
        );
    }
    let unchecked =
        options.unchecked.as_deref().filter(|_| device.is_gpu()).map(read).transpose()?;
    let unchecked: Option<&str> = unchecked.map(|text| &*text.leak());

    let mut stream = device.stream()?;
    let mut timer = Timer::new(&stream)?;
    let mut ceilings = timer.ceilings(&stream)?;
    if let Some(rate) = peers.matmul_flops_per_us {
        (ceilings.flops_per_us, ceilings.flops_from) = (rate, "an f32 matrix product");
    }
    let mut report = Report { device: device.name(), ceilings, rows: Vec::new() };
    report.print_heading();

    let (at_once, mut ready) = (thread::available_parallelism()?.get().min(16), Vec::new());
    for (number, workload) in workloads.iter().enumerate() {
        if ready.is_empty() {
            let batch = &workloads[number..workloads.len().min(number + at_once)];
            ready = prepare::all_verified(device, batch)?;
        }
        let mut run = ready.remove(0);
        let us = timer.typical_us(&stream, &mut run)?;
        // It holds only the library's kernels.
        let unchecked = unchecked.filter(|_| !matches!(workload.job, Job::Example(_)));
        // SAFETY: the same launches on the same arrays have just run with the checks, and passed them.
        unsafe { stream.substitute_ptx(unchecked) };
        let unchecked_us = unchecked.map(|_| timer.typical_us(&stream, &mut run)).transpose()?;
        // SAFETY: this is the library's own PTX.
        unsafe { stream.substitute_ptx(None) };
        let mut peers_us = peers.times_us.remove(&workload.name).unwrap_or_default();
        let row = Row {
            us,
            unchecked_us,
            floor_us: report.ceilings.floor_us(workload.job.least_work()),
            copy_us: workload
                .job
                .copied_len()
                .map(|len| timer.copy_us(&stream, len))
                .transpose()?,
            python_us: peers_us.remove("inbounds"),
            peers_us,
            workload: workload.name.clone(),
        };
        row.print();
        report.rows.push(row);
    }

    let json = serde_json::to_string(&report)?;
    match options.json {
        Some(path) => fs::write(path, json)?,
        None => println!("\n{json}"),
    }
    Ok(())
}
