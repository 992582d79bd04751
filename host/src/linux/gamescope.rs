//! Gamescope, the compositor of Steam's game mode. Its X server has no picture of the whole screen,
//! but it offers one as a PipeWire node.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::pipewire::Connection;
use crate::error::Cause;
use crate::{Error, POLL_INTERVAL};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// The number of gamescope's video node.
pub fn node() -> Result<u32, Error> {
    find_node().map_err(Error::Screencast)?.ok_or(Error::NoGamescopeNode)
}

fn find_node() -> Result<Option<u32>, Cause> {
    let Connection { core, event_loop } = &Connection::new(None)?;
    let registry = core.get_registry()?;
    let (node, is_listed) = (Rc::new(Cell::new(None)), Rc::new(Cell::new(false)));
    let (found, listed) = (node.clone(), is_listed.clone());
    let _globals = registry
        .add_listener_local()
        .global(move |global| {
            let has = |key, value| global.props.is_some_and(|props| props.get(key) == Some(value));
            if has("node.name", "gamescope") && has("media.class", "Video/Source") {
                found.set(Some(global.id));
            }
        })
        .register();
    let _done = core.add_listener_local().done(move |_, _| listed.set(true)).register();
    core.sync(0)?;
    let deadline = Instant::now() + ANSWER_TIMEOUT;
    while !is_listed.get() && Instant::now() < deadline {
        event_loop.dispatch(POLL_INTERVAL);
    }
    Ok(node.get())
}
