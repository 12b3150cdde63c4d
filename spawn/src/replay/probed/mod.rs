//! The probed tree: the head with a probe before each changed statement. It shows which of those a
//! suite runs, and is evidence of nothing else.

mod building;
mod placing;
mod running;
