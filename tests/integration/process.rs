//! Exit and fork, in child processes.

use crate::child::{FakeDriver, printed, scenario};
use anyhow::{Result, ensure};
use inbounds::{Array, Device, Error, Mode, Stream};
use rayon::prelude::*;
use std::cell::RefCell;
use std::process::Command;
use std::sync::{OnceLock, mpsc};
use std::{panic, process, thread};
use test_kernels::sound::slow_copy;

register!(CpuAndGpu: fault_5_the_exit_is_silent, a_forked_child_keeps_the_cpu);
register!(Cpu: no_call_reaches_a_driver_that_has_shut_down, a_forked_child_is_refused_the_gpu);
scenarios!(
    in_a_static,
    in_thread_locals,
    in_running_threads,
    exit_in_flight,
    panic_in_flight,
    any_drop_order,
    fork
);

const RUNS: usize = 20;
const EXITS: [(&str, i32); 6] = [
    ("in_a_static", 0),
    ("in_thread_locals", 0),
    ("in_running_threads", 0),
    ("exit_in_flight", 3),
    ("panic_in_flight", 101),
    ("any_drop_order", 0),
];

fn check_exits(command: impl Fn(&str) -> Command + Sync) -> Result<()> {
    (0..RUNS * EXITS.len()).into_par_iter().try_for_each(|run| {
        let (name, status) = EXITS[run / RUNS];
        let output = command(name).env("RUN", (run % RUNS).to_string()).output()?;
        let is_silent = output.stdout.is_empty() && output.stderr.is_empty();
        ensure!(output.status.code() == Some(status) && is_silent, "{name}: {output:?}");
        Ok(())
    })
}

fn fault_5_the_exit_is_silent(stream: &Stream) -> Result<()> {
    check_exits(|name| scenario(name, stream.device()))
}

/// The fake driver aborts on any call after its exit handler, where the real one only might.
fn no_call_reaches_a_driver_that_has_shut_down(_: &Stream) -> Result<()> {
    let driver = FakeDriver::new()?;
    check_exits(|name| driver.scenario(name, "cuda", ""))
}

type Work = (Stream, Array<f32, 1>, Array<f32, 1>);

/// A stream with a kernel still running, and the kernel's arrays.
fn in_flight() -> Result<Work> {
    let stream = Device::from_env()?.stream()?;
    let (input, mut output) = (stream.upload([4], &[1.0; 4])?, stream.zeros([4])?);
    let delay = if stream.device().is_gpu() { 2_000_000 } else { 100 };
    stream.launch(slow_copy, 2, (delay, &input, &mut output))?;
    Ok((stream, input, output))
}

fn in_a_static() -> Result<()> {
    static WORK: OnceLock<Work> = OnceLock::new();
    static LAST: std::sync::Mutex<Option<Work>> = std::sync::Mutex::new(None);
    // Registered before the driver's own handlers, so it runs after them, like a C++ destructor.
    extern "C" fn drop_last() {
        LAST.lock().unwrap().take();
    }
    unsafe { libc::atexit(drop_last) };
    WORK.set(in_flight()?).unwrap();
    *LAST.lock().unwrap() = Some(in_flight()?);
    Ok(())
}

fn in_thread_locals() -> Result<()> {
    thread_local!(static WORK: RefCell<Option<Work>> = const { RefCell::new(None) });
    let fill = || in_flight().map(|work| WORK.set(Some(work)));
    thread::spawn(fill).join().unwrap()?;
    fill()
}

fn in_running_threads() -> Result<()> {
    let (started, each_start) = mpsc::channel();
    for _ in 0..3 {
        let started = started.clone();
        thread::spawn(move || {
            let (stream, input, _) = in_flight().unwrap();
            loop {
                _ = started.send(());
                stream.download(&stream.convolve(&input, &input, Mode::Full).unwrap()).unwrap();
            }
        });
    }
    // The runs end at different points of the threads' work, from its first call on.
    each_start.iter().nth(std::env::var("RUN")?.parse()?);
    Ok(())
}

fn exit_in_flight() -> Result<()> {
    let _work = in_flight()?;
    process::exit(3)
}

fn panic_in_flight() -> Result<()> {
    let _work = in_flight()?;
    // Unwinds like a panic, without the message.
    panic::resume_unwind(Box::new(()))
}

fn any_drop_order() -> Result<()> {
    let ((first, input, output), second) = (in_flight()?, Device::from_env()?.stream()?);
    let records = second.upload_records::<particles::Particle>([(0, &[&input])])?;
    let derived = second.depth_mask(&output)?;
    let mut all: [Box<dyn Send>; 6] = [
        Box::new(first),
        Box::new(second),
        Box::new(input),
        Box::new(output),
        Box::new(records),
        Box::new(derived),
    ];
    fastrand::Rng::with_seed(std::env::var("RUN")?.parse()?).shuffle(&mut all);
    Ok(())
}

fn convolves_on_all_cores() -> Result<()> {
    let stream = Device::cpu().stream()?;
    let (signal, filter) = (stream.upload([9000], &[2.0; 9000])?, stream.upload([1], &[3.0])?);
    ensure!(stream.download(&stream.convolve(&signal, &filter, Mode::Same)?)? == [6.0; 9000]);
    Ok(())
}

fn fork() -> Result<()> {
    convolves_on_all_cores()?;
    let (stream, input, output) = in_flight()?;
    let child = unsafe { libc::fork() };
    if child == 0 {
        if stream.device().is_gpu() {
            let attempts = [
                Device::from_env().err(),
                stream.device().stream().err(),
                stream.depth_mask(&input).err(),
                stream.download(&output).err(),
                stream.wait().err(),
            ];
            ensure!(attempts.iter().all(|error| *error == Some(Error::Forked)), "{attempts:?}");
            println!("{}", Error::Forked);
        }
        ensure!(stream.device().is_gpu() || Device::from_env()? == Device::cpu());
        return convolves_on_all_cores();
    }
    let mut status = -1;
    unsafe { libc::waitpid(child, &mut status, 0) };
    ensure!(status == 0, "the child ended with status {status}");
    stream.download(&output)?;
    Ok(())
}

const REFUSAL: &str = "the GPU cannot be used after fork";

fn a_forked_child_keeps_the_cpu(stream: &Stream) -> Result<()> {
    assert_eq!(
        printed(&mut scenario("fork", stream.device()))?.starts_with(REFUSAL),
        stream.device().is_gpu()
    );
    Ok(())
}

fn a_forked_child_is_refused_the_gpu(_: &Stream) -> Result<()> {
    assert!(printed(&mut FakeDriver::new()?.scenario("fork", "cuda", ""))?.starts_with(REFUSAL));
    assert_eq!(printed(&mut FakeDriver::new()?.scenario("fork", "", "cuInit=100"))?, "");
    Ok(())
}
