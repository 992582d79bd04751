//! Video files in and out of the Ondine codec.
