//! Ranks that are threads of one process.

mod file;
mod group;
mod matching;
mod rendezvous;
mod window;
mod wire;
mod world;

pub(crate) use group::LocalGroup;
pub(crate) use rendezvous::Rendezvous;
pub(crate) use world::World;
