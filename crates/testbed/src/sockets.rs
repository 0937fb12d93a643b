//! Checks that a process keeps to loopback.

use std::collections::HashSet;
use std::fs;
use std::net::IpAddr;

/// Panics if the process has a socket that listens beyond loopback or is connected beyond it.
pub(crate) fn assert_on_loopback(process_id: u32) {
    let inodes = socket_inodes(process_id);
    assert!(!inodes.is_empty(), "cannot see the sockets of process {process_id}");
    for table in ["tcp", "tcp6", "udp", "udp6"] {
        // A system without IPv6 lacks its tables.
        let rows = fs::read_to_string(format!("/proc/{process_id}/net/{table}")).unwrap_or_default();
        for row in rows.lines().skip(1) {
            let columns: Vec<_> = row.split_whitespace().collect();
            if inodes.contains(columns[9]) {
                let (local, remote) = (host(columns[1]), host(columns[2]));
                let confined = local.is_loopback() && (remote.is_loopback() || remote.is_unspecified());
                assert!(confined, "process {process_id} has a {table} socket from {local} to {remote}");
            }
        }
    }
}

fn socket_inodes(process_id: u32) -> HashSet<String> {
    let descriptors = fs::read_dir(format!("/proc/{process_id}/fd")).unwrap();
    let targets = descriptors.filter_map(|descriptor| fs::read_link(descriptor.ok()?.path()).ok());
    targets.filter_map(|target| Some(target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.into())).collect()
}

/// The kernel writes `HOST:PORT` in hexadecimal, the host as 32-bit words in the machine's byte order.
fn host(address: &str) -> IpAddr {
    let (host, _) = address.split_once(':').unwrap();
    let word = |start| u32::from_str_radix(&host[start..start + 8], 16).unwrap().to_ne_bytes();
    let bytes: Vec<u8> = (0..host.len()).step_by(8).flat_map(word).collect();
    match <[u8; 4]>::try_from(bytes) {
        Ok(v4) => v4.into(),
        Err(v6) => IpAddr::from(<[u8; 16]>::try_from(v6).unwrap()).to_canonical(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn tells_loopback_from_every_interface() {
        assert!(host("0100007F:1F90").is_loopback());
        assert!(host("0000000000000000FFFF00000100007F:1F90").is_loopback());
        assert!(!host("00000000:1F90").is_loopback());
        assert!(!host("00000000000000000000000000000000:1F90").is_loopback());
    }
}
