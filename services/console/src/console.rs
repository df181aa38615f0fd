use salve_planner::Handle;

use crate::tokens::Tokens;

pub struct Console {
    pub planner: Handle,
    pub fleet: String,
    /// Without them anyone who can connect may read, and nobody may write.
    pub tokens: Option<Tokens>,
    /// The page then says that the fleet is not real, and reading needs no token.
    pub simulated: bool,
}
