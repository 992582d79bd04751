//! What a Windows host makes of a player's input, short of calling Windows. It is tested on every system.

pub mod pad;
pub mod pointer;
pub mod repeat;
