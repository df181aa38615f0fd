//! The one async runtime behind the lab's blocking calls.

use std::sync::{LazyLock, mpsc};

use tokio::runtime::{Builder, Runtime};

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    // An error means that the test has already chosen a provider.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("starting the lab's runtime")
});

/// Runs an async client from a plain test. Tasks that it spawns go on in the background.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Unlike `block_on`, this may be called from inside another runtime.
pub(crate) fn run<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(future.await).is_ok() });
    receiver.recv().expect("a lab task panicked")
}
