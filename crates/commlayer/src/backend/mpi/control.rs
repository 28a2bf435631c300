//! The MPI library's own settings, through its tool interface.

use super::{MpiGroup, check_running, is_finalized};
use crate::{Error, Result};
use mpi::ffi;
use std::ffi::{CStr, CString, c_int};
use std::ptr::null_mut;

/// Room for a name or a description.
const LONGEST_TEXT: usize = 4096;

/// A setting of the MPI library that is one integer: a *control variable* of `MPI_T`.
pub struct ControlVariable {
    handle: ffi::MPI_T_cvar_handle,
    description: String,
    choices: Vec<(i32, String)>,
}

/// The tool interface has codes of its own, which `MPI_Error_string` need not know.
fn check(name: &str, code: c_int) -> Result<()> {
    match code == ffi::MPI_SUCCESS as c_int {
        true => Ok(()),
        false => Err(Error::Unavailable(format!("MPI_T refuses {name}, with the code {code}"))),
    }
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

impl ControlVariable {
    pub(crate) fn of_group(group: &MpiGroup, name: &str) -> Result<Self> {
        let mut object = group.raw()?;
        let key = CString::new(name).map_err(|cause| Error::Invalid(cause.to_string()))?;
        let (mut level, mut variable) =
            (0, Self { handle: null_mut(), description: String::new(), choices: Vec::new() });
        // SAFETY: MPI writes one integer. Dropping `variable` undoes the call.
        let started = unsafe { ffi::MPI_T_init_thread(ffi::RSMPI_THREAD_SINGLE, &mut level) };
        if let Err(error) = check(name, started) {
            std::mem::forget(variable);
            return Err(error);
        }
        let (mut words, mut room) = ([0_u8; LONGEST_TEXT], LONGEST_TEXT as c_int);
        let [mut index, mut no_name, mut verbosity, mut bind, mut scope, mut count] = [0; 6];
        // SAFETY: each pointer is to a value of the type that MPI writes there, and `words` has the
        // room that is stated. A name of length 0 is not written. Libraries bind their control
        // variables to no object or to a communicator.
        unsafe {
            let (mut datatype, mut choices) = (ffi::RSMPI_DATATYPE_NULL, null_mut());
            check(name, ffi::MPI_T_cvar_get_index(key.as_ptr(), &mut index))?;
            let found = ffi::MPI_T_cvar_get_info(
                index,
                null_mut(),
                &mut no_name,
                &mut verbosity,
                &mut datatype,
                &mut choices,
                words.as_mut_ptr().cast(),
                &mut room,
                &mut bind,
                &mut scope,
            );
            check(name, found)?;
            variable.description = text(&words);
            let mut width = 0;
            call!(MPI_Type_size(datatype, &mut width))?;
            let (object, handle) = ((&raw mut object).cast(), &mut variable.handle);
            check(name, ffi::MPI_T_cvar_handle_alloc(index, object, handle, &mut count))?;
            if count != 1 || width != size_of::<c_int>() as c_int {
                return Err(Error::Invalid(format!("{name} is not one integer")));
            }
            if !choices.is_null() {
                check(name, ffi::MPI_T_enum_get_info(choices, &mut count, null_mut(), &mut 0))?;
                for at in 0..count {
                    let (mut value, mut room) = (0, LONGEST_TEXT as c_int);
                    let to = words.as_mut_ptr().cast();
                    check(name, ffi::MPI_T_enum_get_item(choices, at, &mut value, to, &mut room))?;
                    variable.choices.push((value, text(&words)));
                }
            }
        }
        Ok(variable)
    }

    /// What the library says about it.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its values with their names, if the library lists them.
    pub fn choices(&self) -> &[(i32, String)] {
        &self.choices
    }

    /// Changes it in this process. Fails if the library allows no change while it runs.
    pub fn set(&mut self, value: i32) -> Result<()> {
        check_running()?;
        // SAFETY: the handle is live, and its variable is one integer.
        check("the change", unsafe {
            ffi::MPI_T_cvar_write(self.handle, (&raw const value).cast())
        })
    }
}

impl Drop for ControlVariable {
    fn drop(&mut self) {
        // Open MPI has unloaded its variables by the time that it is finalized.
        if !is_finalized() {
            // SAFETY: the handle is live unless it is null, and `find` has started the interface.
            unsafe {
                if !self.handle.is_null() {
                    ffi::MPI_T_cvar_handle_free(&mut self.handle);
                }
                ffi::MPI_T_finalize();
            }
        }
    }
}
