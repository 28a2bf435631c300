//! Messages whose every word depends on the sender, the position and the iteration.

use commlayer::simd::{Cpu, dispatch};

use crate::error::{Error, Result};

/// Up to this many words, choosing vector instructions costs more than they save.
const FEW_WORDS: usize = 8;

/// The contents of one message: its words count up from this one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Payload(u64);

impl Payload {
    /// `message` tells apart those that one rank sends in one turn.
    #[inline]
    pub fn new(sender: usize, message: usize, turn: u64) -> Self {
        let mixed = (sender as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            ^ (message as u64).wrapping_mul(0xc2b2_ae3d_27d4_eb4f);
        Self(mixed.wrapping_add(turn.wrapping_mul(0x1656_67b1_9e37_79f9)))
    }

    /// Fills a message.
    #[inline]
    pub fn write(self, simd: Cpu, message: &mut [u8]) {
        // The time of the shortest swap would otherwise show the set-up of the loops.
        match message.try_into() {
            Ok::<&mut [u8; 8], _>(word) => *word = self.0.to_le_bytes(),
            Err(_) => self.write_any(simd, message),
        }
    }

    #[inline(never)]
    fn write_any(self, simd: Cpu, message: &mut [u8]) {
        let (words, tail) = message.as_chunks_mut::<8>();
        let last = self.0.wrapping_add(words.len() as u64).to_le_bytes();
        tail.iter_mut().zip(last).for_each(|(byte, value)| *byte = value);
        ramp(simd, words, self.0, 1);
    }

    /// What [`fold`] gives for `bytes` of this payload.
    pub fn folded(self, bytes: usize) -> u64 {
        let words = (bytes / 8) as u64;
        let tail = self.0.wrapping_add(words) & ((1 << (8 * (bytes % 8))) - 1);
        let steps = words * words.saturating_sub(1) / 2;
        self.0.wrapping_mul(words).wrapping_add(steps).wrapping_add(tail)
    }

    /// Checks every byte of a message from `sender`.
    pub fn check(self, message: &[u8], sender: usize) -> Result<()> {
        let differs = |(at, word): (usize, &[u8])| {
            *word != self.0.wrapping_add(at as u64).to_le_bytes()[..word.len()]
        };
        match message.chunks(8).enumerate().position(differs) {
            None => Ok(()),
            Some(at) => Err(Error::failed(format!(
                "wrong data: word {at} of a message of {} bytes from rank {sender}",
                message.len()
            ))),
        }
    }
}

/// Writes `first`, `first + step`, and so on.
#[inline]
pub fn ramp(simd: Cpu, words: &mut [[u8; 8]], first: u64, step: u64) {
    #[inline(always)]
    fn fill(words: &mut [[u8; 8]], mut value: u64, step: u64) {
        for word in words {
            *word = value.to_le_bytes();
            value = value.wrapping_add(step);
        }
    }
    if words.len() <= FEW_WORDS {
        return fill(words, first, step);
    }
    dispatch!(simd, _ => fill(words, first, step));
}

/// Reads every byte of a message, and gives the sum of its words.
#[inline]
pub fn fold(simd: Cpu, message: &[u8]) -> u64 {
    message.try_into().map_or_else(|_| fold_any(simd, message), u64::from_le_bytes)
}

#[inline(never)]
fn fold_any(simd: Cpu, message: &[u8]) -> u64 {
    #[inline(always)]
    fn sum(words: &[[u8; 8]]) -> u64 {
        words.iter().fold(0, |sum, word| sum.wrapping_add(u64::from_le_bytes(*word)))
    }
    let (words, tail) = message.as_chunks::<8>();
    let tail = tail.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    if words.len() <= FEW_WORDS {
        return sum(words).wrapping_add(tail);
    }
    let sum = dispatch!(simd, _ => sum(words));
    sum.wrapping_add(tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_wrong_byte_sender_or_turn_is_seen() {
        for bytes in [1, 7, 8, 13, 64, 1001] {
            let (payload, mut message) = (Payload::new(3, 1, 9), vec![0; bytes]);
            payload.write(Cpu::detect(), &mut message);
            assert_eq!(payload.check(&message, 3), Ok(()));
            assert_eq!(fold(Cpu::detect(), &message), payload.folded(bytes));
            for other in [Payload::new(2, 1, 9), Payload::new(3, 0, 9), Payload::new(3, 1, 8)] {
                assert!(other.check(&message, 3).is_err());
                assert_ne!(other.folded(bytes), payload.folded(bytes));
            }
            message[bytes - 1] ^= 1;
            assert!(payload.check(&message, 3).is_err());
            assert_ne!(fold(Cpu::detect(), &message), payload.folded(bytes));
        }
    }
}
