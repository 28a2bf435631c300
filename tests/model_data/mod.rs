//! NetCDF input and output, through the binary, on files that the tests write.

mod compatibility;
mod files;
mod forms;
mod output;
mod refusals;
