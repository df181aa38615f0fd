//! Several `salve run` for the same clusters, of which only the leader watches and acts.

use salve_planner::Handle;
use tokio_util::sync::CancellationToken;

/// Runs `work` for each term in which the planner leads. Its token is cancelled when the term ends.
pub async fn while_leading<Work: Future<Output = ()>>(
    planner: Handle,
    stop: CancellationToken,
    work: impl Fn(CancellationToken) -> Work,
) {
    while stop.run_until_cancelled(planner.wait_until_leading(true)).await.is_some() {
        let term = stop.child_token();
        tokio::join!(work(term.clone()), async {
            term.run_until_cancelled(planner.wait_until_leading(false)).await;
            term.cancel();
        });
    }
}
