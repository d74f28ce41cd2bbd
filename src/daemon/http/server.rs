//! Accepting connections, within limits on their number and on how long they may stall.

use std::{io, net::SocketAddr, pin::pin, time::Duration};

use axum::{Router, http::StatusCode, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{JoinHandle, JoinSet},
};
use tokio_io_timeout::TimeoutWriter;

use super::Refused;

const MAX_HEAD: usize = 64 << 10;

#[derive(Clone, Copy)]
struct Limits {
    connections: usize,
    /// For a request's whole head, from the connection's opening or from its last answer, and for each write.
    patience: Duration,
}

/// The patience is longer than the minute for which proxies keep an idle connection.
const LIMITS: Limits = Limits { connections: 512, patience: Duration::from_secs(75) };

/// When it is dropped it stops listening, and each connection closes once its request is answered.
pub struct Server {
    pub address: SocketAddr,
    open: watch::Sender<()>,
    accepting: JoinHandle<()>,
}

impl Server {
    pub async fn start(address: SocketAddr, routes: Router) -> io::Result<Self> {
        Self::within(LIMITS, address, routes).await
    }

    async fn within(limits: Limits, address: SocketAddr, routes: Router) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let (address, (open, closed)) = (listener.local_addr()?, watch::channel(()));
        Ok(Self { address, open, accepting: tokio::spawn(accept(listener, limits, routes, closed)) })
    }

    /// Returns once its port is free.
    pub async fn close(self) {
        drop(self.open);
        let _ = self.accepting.await;
    }
}

async fn accept(mut listener: TcpListener, limits: Limits, routes: Router, mut closed: watch::Receiver<()>) {
    let cause = format!("{} connections are open already; send it again later", limits.connections);
    let full = Router::new().fallback(async move || Refused(StatusCode::SERVICE_UNAVAILABLE, cause));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits.patience).max_buf_size(MAX_HEAD);
    let mut once = http.clone();
    once.keep_alive(false);
    let (mut served, mut turned_away) = (JoinSet::new(), JoinSet::new());
    loop {
        tokio::select! {
            // A connection that has ended makes room before the next one is counted.
            biased;
            _ = closed.changed() => return served.detach_all(),
            Some(_) = served.join_next() => {}
            Some(_) = turned_away.join_next() => {}
            (stream, _) = Listener::accept(&mut listener) => {
                let _ = stream.set_nodelay(true);
                let mut stream = TimeoutWriter::new(stream);
                stream.set_timeout(Some(limits.patience));
                if served.len() < limits.connections {
                    served.spawn(converse(stream, http.clone(), routes.clone(), closed.clone()));
                } else if turned_away.len() < limits.connections {
                    turned_away.spawn(converse(stream, once.clone(), full.clone(), closed.clone()));
                }
            }
        }
    }
}

async fn converse(
    stream: TimeoutWriter<TcpStream>,
    http: http1::Builder,
    routes: Router,
    mut closed: watch::Receiver<()>,
) {
    let mut connection =
        pin!(http.serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(routes)));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = closed.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use axum::body::Body;
    use futures_util::stream;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        sync::{mpsc, oneshot},
        time::{sleep, timeout},
    };

    use super::*;

    const KEPT_ALIVE: &str = "GET / HTTP/1.1\r\nhost: a\r\n\r\n";
    const LAST: &str = "GET / HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n";

    /// Its answers take `delay`.
    async fn server(limits: Limits, delay: Duration) -> Server {
        let routes = Router::new().fallback(async move || sleep(delay).await);
        Server::within(limits, (Ipv4Addr::LOCALHOST, 0).into(), routes).await.unwrap()
    }

    async fn connect(server: &Server) -> TcpStream {
        TcpStream::connect(server.address).await.unwrap()
    }

    /// Without yielding to the server, so that no load can make the request late.
    fn ask_at_once(server: &Server) -> TcpStream {
        let mut stream = std::net::TcpStream::connect(server.address).unwrap();
        io::Write::write_all(&mut stream, KEPT_ALIVE.as_bytes()).unwrap();
        stream.set_nonblocking(true).unwrap();
        TcpStream::from_std(stream).unwrap()
    }

    /// All that comes until the server hangs up.
    async fn ask(mut stream: TcpStream, request: &str) -> String {
        let mut heard = Vec::new();
        let _ = stream.write_all(request.as_bytes()).await;
        let read = timeout(Duration::from_secs(60), stream.read_to_end(&mut heard));
        drop(read.await.expect("the connection was left open"));
        String::from_utf8(heard).unwrap()
    }

    #[tokio::test]
    async fn a_connection_past_the_limit_is_turned_away_until_there_is_room() {
        let server = server(Limits { connections: 1, ..LIMITS }, Duration::ZERO).await;
        let (first, second) = (connect(&server).await, connect(&server).await);
        assert_eq!(ask(connect(&server).await, "").await, "");
        let refusal = ask(second, KEPT_ALIVE).await;
        assert!(refusal.starts_with("HTTP/1.1 503") && refusal.contains("retry-after"), "{refusal}");
        assert!(ask(first, LAST).await.starts_with("HTTP/1.1 200"));
        assert!(ask(connect(&server).await, LAST).await.starts_with("HTTP/1.1 200"));
    }

    #[tokio::test]
    async fn silence_ends_a_connection_but_a_slow_answer_does_not() {
        let patience = Duration::from_millis(100);
        let server = server(Limits { patience, ..LIMITS }, 2 * patience).await;
        for unfinished in ["", "GET / HTTP/1.1\r\nhost"] {
            assert_eq!(ask(connect(&server).await, unfinished).await, "");
        }
        assert!(ask(ask_at_once(&server), "").await.starts_with("HTTP/1.1 200"));
    }

    #[tokio::test]
    async fn a_client_that_stops_reading_is_hung_up_on() {
        let (streaming, mut streams) = mpsc::unbounded_channel();
        let endless = async move || {
            let (alive, ended) = oneshot::channel::<()>();
            streaming.send(ended).unwrap();
            Body::from_stream(stream::repeat_with(move || {
                let _ = &alive;
                io::Result::Ok(vec![0; 1 << 16])
            }))
        };
        let limits = Limits { patience: Duration::from_millis(100), ..LIMITS };
        let routes = Router::new().fallback(endless);
        let server = Server::within(limits, (Ipv4Addr::LOCALHOST, 0).into(), routes).await.unwrap();
        let _unread = ask_at_once(&server);
        let ended = timeout(Duration::from_secs(60), streams.recv().await.unwrap());
        assert!(ended.await.expect("the connection was left open").is_err());
    }

    #[tokio::test]
    async fn a_head_past_its_limit_is_refused() {
        let server = server(LIMITS, Duration::ZERO).await;
        let endless = format!("GET / HTTP/1.1\r\nname: {}", "a".repeat(MAX_HEAD));
        assert!(ask(connect(&server).await, &endless[..MAX_HEAD]).await.starts_with("HTTP/1.1 431"));
    }
}
