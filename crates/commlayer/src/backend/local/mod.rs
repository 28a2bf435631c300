//! Ranks that are threads of one process.

mod file;
mod group;
mod matching;
mod window;
mod wire;
mod world;

pub(crate) use group::{LocalGroup, Rendezvous};
pub(crate) use world::World;
