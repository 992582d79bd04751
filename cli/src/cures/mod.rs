//! What the user can do about each error.
//!
//! The libraries say only what went wrong, because they do not know which program calls them. The
//! advice, which often names a command-line option, is added here. Each file covers one group of
//! libraries.

pub mod media;
#[cfg(feature = "streaming")]
pub mod record;
#[cfg(feature = "streaming")]
mod streaming;
mod transport;

use std::borrow::Cow;
use std::error::Error;

/// Advice for the user, as a clause that follows the error's own message.
pub type Cure = Cow<'static, str>;

/// The advice for the outermost of `error` and its causes that has any.
pub fn find(error: &anyhow::Error) -> Option<Cure> {
    error.chain().find_map(for_cause)
}

/// The error's own message followed by its advice, for a trouble that does not end the command.
pub fn explain(error: impl Into<anyhow::Error>) -> String {
    let error = error.into();
    find(&error).map_or_else(|| error.to_string(), |cure| format!("{error}; {cure}"))
}

/// An `#[error(transparent)]` variant hides the error that it wraps from the chain of causes, so
/// the function for the outer type must pass such a variant on to the function for the inner one.
fn for_cause(cause: &(dyn Error + 'static)) -> Option<Cure> {
    if let Some(error) = cause.downcast_ref() {
        return media::cure(error);
    }
    if let Some(ondine_bench::compare::Error::Media(error)) = cause.downcast_ref() {
        return media::cure(error);
    }
    if let Some(error) = cause.downcast_ref() {
        return transport::cure(error);
    }
    if let Some(refusal) = cause.downcast_ref() {
        return transport::cure_refusal(refusal);
    }
    #[cfg(feature = "streaming")]
    if let Some(error) = cause.downcast_ref() {
        return transport::cure_web(error);
    }
    #[cfg(feature = "streaming")]
    if let Some(cure) = record::cure(cause).or_else(|| streaming::cure(cause)) {
        return Some(cure);
    }
    None
}

#[test]
fn advice_is_found_through_contexts_and_transparent_wrappers() {
    let exists = || ondine_media::Error::Exists { path: "old.mkv".into() };
    let errors = [
        anyhow::Error::from(exists()).context("while testing"),
        ondine_bench::compare::Error::Media(exists()).into(),
        #[cfg(feature = "streaming")]
        ondine_host::Error::Media(exists()).into(),
        #[cfg(feature = "streaming")]
        ondine_player::Error::Media(exists()).into(),
    ];
    for error in errors {
        assert_eq!(find(&error).as_deref(), Some("add --force to replace it"), "{error:?}");
    }
}
