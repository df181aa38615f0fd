//! Bounds the HTTP connections, so that idle ones leave the journal its files, and leave room for probes and for `pause`.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::body::HttpBody;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request};
use axum::middleware::Next;
use axum::response::Response;
use axum::serve::{IncomingStream, Listener};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::certificate::Certificate;

/// For a request to come, or for a reader to read on.
const PATIENCE: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_secs(5);

pub struct Doorman {
    socket: TcpListener,
    crowded: usize,
    places: Arc<Semaphore>,
    open: Vec<Weak<Connection>>,
    certificate: Option<Certificate>,
    /// Side by side, so that a silent caller holds up nobody. It counts as idle, and is closed like any other.
    handshakes: JoinSet<io::Result<(TlsStream<Closable>, Caller)>>,
}

/// What a request knows of its connection.
#[derive(Clone, Debug, Default)]
pub struct Caller(Arc<Connection>);

#[derive(Debug, Default)]
struct Connection {
    closed: CancellationToken,
    activity: Mutex<Activity>,
}

#[derive(Clone, Copy, Debug)]
struct Activity {
    is_answering: bool,
    /// Its last answer has no set end.
    streams: bool,
    /// Its reader does not keep up.
    is_blocked: bool,
    /// Bytes that come in do not count, or a request that never ends would keep its place.
    last_written: Instant,
}

impl Default for Activity {
    fn default() -> Self {
        Self { is_answering: false, streams: false, is_blocked: false, last_written: Instant::now() }
    }
}

impl Connection {
    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().expect("noting activity does not panic")
    }
}

pub async fn note_activity(
    ConnectInfo(Caller(connection)): ConnectInfo<Caller>,
    request: Request,
    next: Next,
) -> Response {
    connection.activity().is_answering = true;
    let response = next.run(request).await;
    *connection.activity() =
        Activity { streams: response.body().size_hint().exact().is_none(), ..Activity::default() };
    response
}

impl Doorman {
    pub fn new(socket: TcpListener, certificate: Option<Certificate>, crowded: usize) -> Self {
        let places = Arc::new(Semaphore::new(crowded + crowded / 2));
        Self { socket, crowded, places, open: Vec::new(), certificate, handshakes: JoinSet::new() }
    }

    fn close_idle(&mut self) {
        self.open.retain(|it| it.upgrade().is_some_and(|it| !it.closed.is_cancelled()));
        let with_activity = |it: Arc<Connection>| (*it.activity(), it.closed.clone());
        let open = self.open.iter().filter_map(Weak::upgrade).map(with_activity);
        let mut idle = Vec::from_iter(open.filter(|(activity, _)| !activity.is_answering));
        idle.sort_by_key(|(activity, _)| (activity.streams, activity.last_written));
        for (rank, (activity, closed)) in idle.into_iter().enumerate() {
            let is_overdue =
                (activity.is_blocked || !activity.streams) && activity.last_written.elapsed() >= PATIENCE;
            if is_overdue || self.open.len() - rank > self.crowded {
                closed.cancel();
            }
        }
    }
}

impl Listener for Doorman {
    type Io = Either<Closable, TlsStream<Closable>>;
    type Addr = Caller;

    async fn accept(&mut self) -> (Self::Io, Caller) {
        loop {
            self.close_idle();
            let (socket, places) = (&mut self.socket, self.places.clone());
            let next = async { (places.acquire_owned().await, Listener::accept(socket).await.0) };
            let (place, stream) = tokio::select! {
                Some(ended) = self.handshakes.join_next() => match ended {
                    Ok(Ok((stream, caller))) => return (Either::Right(stream), caller),
                    _ => continue,
                },
                next = tokio::time::timeout(LOOK_EVERY, next) => match next {
                    Ok((Ok(place), stream)) => (place, stream),
                    _ => continue,
                },
            };
            // A short answer would otherwise wait for the acknowledgement of the one before.
            let _ = stream.set_nodelay(true);
            let Caller(connection) = Caller::default();
            self.open.push(Arc::downgrade(&connection));
            let closed = Box::pin(connection.closed.clone().cancelled_owned());
            let stream = Closable { stream, closed, connection: connection.clone(), _place: place };
            let Some(certificate) = &mut self.certificate else {
                return (Either::Left(stream), Caller(connection));
            };
            let handshake = certificate.current().accept(stream);
            self.handshakes.spawn(async { Ok((handshake.await?, Caller(connection))) });
        }
    }

    fn local_addr(&self) -> io::Result<Caller> {
        Ok(Caller::default())
    }
}

impl Connected<IncomingStream<'_, Doorman>> for Caller {
    fn connect_info(stream: IncomingStream<'_, Doorman>) -> Self {
        stream.remote_addr().clone()
    }
}

pub struct Closable {
    stream: TcpStream,
    closed: Pin<Box<WaitForCancellationFutureOwned>>,
    connection: Arc<Connection>,
    _place: OwnedSemaphorePermit,
}

impl Closable {
    fn unless_closed(&mut self, context: &mut Context) -> io::Result<Pin<&mut TcpStream>> {
        if self.connection.closed.is_cancelled() || self.closed.as_mut().poll(context).is_ready() {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        Ok(Pin::new(&mut self.stream))
    }
}

impl AsyncRead for Closable {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.unless_closed(context)?.poll_read(context, into)
    }
}

impl AsyncWrite for Closable {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = self.unless_closed(context)?.poll_write(context, bytes);
        let mut activity = self.connection.activity();
        activity.is_blocked = written.is_pending();
        if written.is_ready() {
            activity.last_written = Instant::now();
        }
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
