//! Takes oversized messages out of the broker's stream before the client sees them. The client
//! would end the connection, and a retained one would end every later connection too.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use super::problems::Problems;

/// Room for a Zigbee2MQTT list of more than a thousand devices.
pub const MAX_PACKET: usize = 8 << 20;
const PUBLISH: u8 = 3;

pub struct Sieve {
    problems: Problems,
    /// What is still to come of the present packet.
    left: usize,
    dropping: bool,
}

impl Sieve {
    pub fn new(problems: Problems) -> Self {
        Self { problems, left: 0, dropping: false }
    }
}

impl Decoder for Sieve {
    type Item = Bytes;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Bytes>> {
        let mut kept = 0;
        while let Some(rest) = input.get(kept..).filter(|rest| !rest.is_empty()) {
            if self.left == 0 {
                let Some((head, body)) = lengths(rest)? else { break };
                self.dropping = head + body > MAX_PACKET && rest.first().is_some_and(is_publish);
                if self.dropping {
                    let Some(topic) = rest.get(head..).and_then(topic) else { break };
                    self.problems.too_large(&String::from_utf8_lossy(topic), body, MAX_PACKET);
                }
                self.left = head + body;
            }
            let part = self.left.min(rest.len());
            match self.dropping {
                true if kept > 0 => break,
                true => input.advance(part),
                false => kept += part,
            }
            self.left -= part;
        }
        Ok((kept > 0).then(|| input.split_to(kept).freeze()))
    }
}

fn is_publish(first: &u8) -> bool {
    first >> 4 == PUBLISH
}

/// The sizes of a packet's fixed header and of its body, once the header is all there.
fn lengths(packet: &[u8]) -> io::Result<Option<(usize, usize)>> {
    let mut body = 0;
    for place in 0..4 {
        let Some(byte) = packet.get(1 + place) else { return Ok(None) };
        body |= usize::from(byte & 0x7f) << (7 * place);
        if byte & 0x80 == 0 {
            return Ok(Some((2 + place, body)));
        }
    }
    Err(io::Error::other("its answer is not MQTT"))
}

fn topic(body: &[u8]) -> Option<&[u8]> {
    let (length, rest) = body.split_first_chunk()?;
    rest.get(..usize::from(u16::from_be_bytes(*length)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oversized_packet_is_dropped_wherever_the_stream_is_cut() {
        let small = [0x30, 4, 0, 1, b'a', b'x'];
        let mut large = vec![0x31, 0x80, 0x80, 0x80, 0x04, 0, 3, b'b', b'i', b'g'];
        large.resize(5 + MAX_PACKET, 0x30);
        let stream = [&small, &large[..], &small].concat();
        for cut in (0..20).chain(stream.len() - 10..stream.len()) {
            let problems = Problems::default();
            let (mut sieve, mut input) = (Sieve::new(problems.clone()), BytesMut::new());
            let mut output = Vec::new();
            for part in [&stream[..cut], &stream[cut..]] {
                input.extend_from_slice(part);
                while let Some(kept) = sieve.decode(&mut input).unwrap() {
                    output.extend(kept);
                }
            }
            assert_eq!(output, [small, small].concat(), "cut at {cut}");
            assert!(problems.list()[0].contains("\"big\""));
        }
    }
}
