//! The little HTTP that proxies need: reading a message's head, and passing on one request.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;

pub const MAX_HEAD: usize = 64 * 1024;
pub const MAX_HEADERS: usize = 128;

pub struct Request {
    pub method: String,
    /// A path, a URL, or for `CONNECT` a host and a port.
    pub target: String,
    version: u8,
    /// Each name is in lower case.
    headers: Vec<(String, Vec<u8>)>,
}

impl Request {
    pub fn read(stream: &TcpStream) -> io::Result<Self> {
        let head = read_head(stream)?;
        let mut headers = vec![httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(|_| ErrorKind::InvalidData)?;
        let owned = |it: &httparse::Header<'_>| (it.name.to_ascii_lowercase(), it.value.to_vec());
        Ok(Self {
            method: parsed.method.unwrap_or_default().into(),
            target: parsed.path.unwrap_or_default().into(),
            version: parsed.version.unwrap_or_default(),
            headers: parsed.headers.iter().map(owned).collect(),
        })
    }

    /// The target's path and query. It always starts with a slash.
    pub fn path(&self) -> &str {
        let rest = self.target.strip_prefix("http://").unwrap_or(&self.target);
        rest.find('/').map_or("/", |start| &rest[start..])
    }

    /// Sends this request and its body, and asks the server to close after its response. Nothing
    /// that follows the body is sent, since a proxy would take it for a request of its own.
    /// `extra` is whole header lines.
    pub fn forward(
        &self,
        client: &TcpStream,
        mut server: &TcpStream,
        target: &str,
        extra: &str,
    ) -> io::Result<()> {
        let mut head = format!("{} {target} HTTP/1.{}\r\n", self.method, self.version).into_bytes();
        let replaced = "connection proxy-connection proxy-authorization content-length \
                        transfer-encoding host";
        for (name, value) in &self.headers {
            if !replaced.split(' ').any(|other| other == name) {
                head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
            }
        }
        let is_chunked = self.header("transfer-encoding").is_some();
        let length = self.header("content-length").map(|it| it.trim().parse::<u64>());
        let length = length.transpose().map_err(io::Error::other)?;
        if is_chunked {
            head.extend(b"transfer-encoding: chunked\r\n");
        } else if let Some(length) = length {
            write!(head, "content-length: {length}\r\n")?;
        }
        write!(head, "{extra}connection: close\r\n\r\n")?;
        server.write_all(&head)?;
        if is_chunked {
            return copy_chunks(BufReader::new(client), server);
        }
        copy_exactly(client, server, length.unwrap_or(0))
    }

    fn header(&self, name: &str) -> Option<String> {
        let (_, value) = self.headers.iter().find(|(other, _)| other == name)?;
        Some(String::from_utf8_lossy(value).into_owned())
    }
}

/// Copies a proxy's response. Of an error it copies only the status, because a proxy's error page
/// may quote the request, with the login that was added to it. `withheld` is told that status first.
pub fn copy_without_error_page(
    mut proxy: &TcpStream,
    mut client: &TcpStream,
    withheld: impl FnOnce(u16),
) -> io::Result<()> {
    loop {
        let (status, head) = read_response(proxy)?;
        if status >= 400 {
            withheld(status);
            let head =
                format!("HTTP/1.1 {status} \r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
            return client.write_all(head.as_bytes());
        }
        client.write_all(&head)?;
        if status >= 200 {
            return io::copy(&mut proxy, &mut client).map(drop);
        }
    }
}

/// Reads a response's status and head.
pub fn read_response(stream: &TcpStream) -> io::Result<(u16, Vec<u8>)> {
    let head = read_head(stream)?;
    let mut headers = vec![httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Response::new(&mut headers);
    parsed.parse(&head).map_err(|_| ErrorKind::InvalidData)?;
    let status = parsed.code.ok_or(ErrorKind::InvalidData)?;
    Ok((status, head))
}

/// Reads one byte at a time, so that what follows the head stays in the socket.
fn read_head(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if head.len() == MAX_HEAD {
            return Err(ErrorKind::InvalidData.into());
        }
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}

/// Writes each chunk's framing afresh, so that the server cannot read it differently.
fn copy_chunks(mut from: impl BufRead, mut to: &TcpStream) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        from.by_ref().take(1024).read_until(b'\n', &mut line)?;
        let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
            return Err(ErrorKind::InvalidData.into());
        };
        to.write_all(format!("{size:x}\r\n").as_bytes())?;
        copy_exactly(&mut from, to, size)?;
        to.write_all(b"\r\n")?;
        from.read_exact(&mut [0; 2])?;
        if size == 0 {
            return Ok(());
        }
    }
}

fn copy_exactly(from: impl Read, mut to: &TcpStream, length: u64) -> io::Result<()> {
    if io::copy(&mut from.take(length), &mut to)? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}
