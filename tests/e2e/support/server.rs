//! A loopback HTTP server that can go away and come back on the same port.

use std::{net::SocketAddr, sync::Mutex, thread};

use axum::{Router, extract::DefaultBodyLimit, serve::ListenerExt};
use tokio::{net::TcpSocket, sync::oneshot};

pub struct Server {
    /// Bound but never listening, so that no other test gets the port while we are away.
    reservation: TcpSocket,
    router: Router,
    running: Mutex<Option<(oneshot::Sender<()>, thread::JoinHandle<()>)>>,
}

impl Server {
    /// `routes` is given the server's own `http://host:port`.
    pub fn start(routes: impl FnOnce(&str) -> Router) -> Self {
        let reservation = TcpSocket::new_v4().unwrap();
        reservation.bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        reservation.set_reuseport(true).unwrap();
        let router = routes(&format!("http://{}", reservation.local_addr().unwrap()));
        let server = Self {
            reservation,
            router: router.layer(DefaultBodyLimit::disable()),
            running: Mutex::default(),
        };
        server.come_back();
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.reservation.local_addr().unwrap())
    }

    /// Closes every connection, WebSockets too, and refuses new ones.
    pub fn go_away(&self) {
        if let Some((stop, thread)) = self.running.lock().unwrap().take() {
            drop(stop);
            thread.join().unwrap();
        }
    }

    pub fn come_back(&self) {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseport(true).unwrap();
        socket.bind(self.reservation.local_addr().unwrap()).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = {
            let _entered = runtime.enter();
            socket.listen(1024).unwrap().tap_io(|stream| drop(stream.set_nodelay(true)))
        };
        let (stop, stopped) = oneshot::channel();
        runtime.spawn(axum::serve(listener, self.router.clone()).into_future());
        let thread = thread::spawn(move || drop(runtime.block_on(stopped)));
        *self.running.lock().unwrap() = Some((stop, thread));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.go_away();
    }
}
