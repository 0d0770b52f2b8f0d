//! Kernels loaded on a GPU. Each is compiled at its first launch, and stays loaded.

use super::context::{Handle, despite_capture};
use super::status::{self, Status};
use super::{lifecycle, ptx};
use crate::common::{Error, LaunchOptions, Result, lock};
use cust::module::Module;
use cust::sys::{self, CUfunction_attribute, CUjit_option};
use inbounds_kernels::abi::Declaration;
use std::ffi::c_void;
use std::ptr::{self, null_mut};
use std::sync::Mutex;

#[derive(Default)]
pub(super) struct Modules(Mutex<Vec<Loaded>>);

struct Loaded {
    kernel: &'static Declaration,
    substitute: Option<&'static str>,
    options: LaunchOptions,
    function: Handle<sys::CUfunction>,
}

impl Modules {
    /// The kernel's function, and the number by which a fault names it. The context is current.
    pub fn load(
        &self,
        kernel: &'static Declaration,
        substitute: Option<&'static str>,
        (is_sm_80, shared_bytes): (bool, usize),
        options: LaunchOptions,
    ) -> Result<(sys::CUfunction, u64)> {
        let mut all = lock(&self.0);
        let found = all.iter().position(|loaded| {
            ptr::eq(loaded.kernel, kernel)
                && loaded.options.is_chained == options.is_chained
                && loaded.substitute.map(str::as_ptr) == substitute.map(str::as_ptr)
        });
        if let Some(number) = found {
            return Ok((all[number].function.0, number as u64));
        }
        let text = ptx::module_for(kernel, substitute)?;
        let text = if is_sm_80 { ptx::for_sm_80(&text, shared_bytes) } else { text };
        let text = if options.is_chained { ptx::chained(&text) } else { text };
        let function = despite_capture(|| compile(&text, kernel))?;
        all.push(Loaded { kernel, substitute, options, function: Handle(function) });
        Ok((function, all.len() as u64 - 1))
    }

    pub fn kernel(&self, number: u64) -> Option<(&'static Declaration, LaunchOptions)> {
        lock(&self.0).get(number as usize).map(|loaded| (loaded.kernel, loaded.options))
    }
}

fn compile(text: &str, kernel: &Declaration) -> Result<sys::CUfunction> {
    let module = Module::from_ptx(text, &[]).map_err(|_| failure_with_log(text))?;
    lifecycle::watch_exit();
    let function = module.get_function(kernel.source.name.get()).check()?.to_raw();
    let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    // SAFETY: the function is live. Without this a block gets at most 48 KiB.
    unsafe { sys::cuFuncSetAttribute(function, limit, kernel.shared_bytes as i32) }.check()?;
    std::mem::forget(module);
    Ok(function)
}

/// `cust` cannot ask for the compiler's log, so a module that failed is loaded again for it.
fn failure_with_log(text: &str) -> Error {
    let (image, mut log, mut module) = ([text.as_bytes(), b"\0"].concat(), [0u8; 8192], null_mut());
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] =
        [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
    // SAFETY: the image ends in a zero, and the options describe `log`. The result is the failure
    // that `last_error` gives; if this load succeeds instead, that is still the first one.
    _ = unsafe {
        sys::cuModuleLoadDataEx(
            &mut module,
            image.as_ptr().cast(),
            2,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        )
    };
    let written = log.split(|&byte| byte == 0).next().unwrap_or_default();
    status::last_error(String::from_utf8_lossy(written).trim().to_owned())
}
