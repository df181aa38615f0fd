//! Loopback ports that stay free until their server binds them.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;
use std::sync::Mutex;

/// Below Linux's ephemeral range, so that no outgoing connection takes a port while its server restarts.
const PORTS: Range<u16> = 12_000..26_000;
/// Bounds the open files; older ports belong to tests that have long finished, or are bound by now.
const RESERVATIONS_MAX: usize = 400;

/// Holding the UDP port of the same number warns off the labs of other processes.
static RESERVED: Mutex<VecDeque<UdpSocket>> = Mutex::new(VecDeque::new());

pub fn free_port() -> u16 {
    let first = PORTS.start + (uuid::Uuid::new_v4().as_u128() % PORTS.len() as u128) as u16;
    let (port, reservation) = (first..PORTS.end)
        .chain(PORTS.start..first)
        .find_map(|port| {
            let reservation = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
            Some((port, reservation))
        })
        .expect("no loopback port is free");
    let mut reserved = RESERVED.lock().unwrap();
    reserved.push_back(reservation);
    if reserved.len() > RESERVATIONS_MAX {
        reserved.pop_front();
    }
    port
}
