//! Connects to the address in the file `address`, which a test listens on.

fn main() -> std::io::Result<()> {
    let address: std::net::SocketAddr = std::fs::read_to_string("address")?.parse().map_err(std::io::Error::other)?;
    std::net::TcpStream::connect(address).map(drop)
}
