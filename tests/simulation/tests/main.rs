//! The production store on a folder in memory.

mod damage;
mod interleaving;
mod readers;
mod seeds;
