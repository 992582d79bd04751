//! Tests of the real `ondine` binary, one module a topic.

mod command_line;
mod files;
