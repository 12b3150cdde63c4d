//! A decision in words: the status, the comment, the job summary and the terminal.
//! Nothing here does any I/O.

mod advice;
mod annotations;
mod comment;
mod evidence;
mod fit;
mod markdown;
mod pictures;
pub mod reply;
mod sections;
mod status;
mod terminal;
mod view;

pub use pictures::without_pictures;
pub use view::Report;
