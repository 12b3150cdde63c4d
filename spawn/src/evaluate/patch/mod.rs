//! A patch as a prompt shows it: source first, and the rest as far as there is room.

mod fit;
mod formatting;
mod kind;
mod listing;
mod lock_file;
mod moves;
mod path_list;
mod section;

pub use fit::{Fitted, Shown, fitted};
pub use kind::{Kind, is_test};
pub use listing::{DIFF, Range};
pub use path_list::path_list;
pub use section::section;
