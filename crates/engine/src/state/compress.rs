//! Compresses a stream on several cores, as a series of LZ4 frames.

use std::io::{self, Write};

use crossbeam_channel::{Receiver, Sender, bounded};
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

const BLOCK: usize = 256 << 10;
const MOST_WORKERS: usize = 4;
/// Blocks that a worker may have at once, so that it never waits for the next.
const DEPTH: usize = 2;

/// A block and its frame. Both buffers go round.
#[derive(Default)]
struct Piece {
    block: Vec<u8>,
    frame: Vec<u8>,
}

fn encoder() -> FrameEncoder<Vec<u8>> {
    FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max256KB).block_checksums(true), Vec::new())
}

impl Piece {
    fn compress(mut self, encoder: &mut FrameEncoder<Vec<u8>>) -> io::Result<Self> {
        encoder.write_all(&self.block)?;
        encoder.try_finish()?;
        self.block.clear();
        self.frame.clear();
        std::mem::swap(&mut self.frame, encoder.get_mut());
        Ok(self)
    }
}

/// Ends when its sender is dropped.
fn start_worker() -> (Sender<Piece>, Receiver<io::Result<Piece>>) {
    let ((give, given), (finish, finished)) = (bounded::<Piece>(DEPTH), bounded(DEPTH));
    std::thread::spawn(move || {
        let mut encoder = encoder();
        given.iter().try_for_each(|piece| finish.send(piece.compress(&mut encoder)).map_err(drop))
    });
    (give, finished)
}

pub(super) struct Compressor<W> {
    out: W,
    filling: Piece,
    /// They take blocks in turn, and are started by the first full block.
    workers: Vec<(Sender<Piece>, Receiver<io::Result<Piece>>)>,
    given: usize,
    written: usize,
}

impl<W: Write> Compressor<W> {
    pub fn new(out: W) -> Self {
        Self { out, filling: Piece::default(), workers: Vec::new(), given: 0, written: 0 }
    }

    pub fn push(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            if self.filling.block.len() == BLOCK {
                self.give()?;
            }
            let (now, later) = bytes.split_at(bytes.len().min(BLOCK - self.filling.block.len()));
            self.filling.block.extend_from_slice(now);
            bytes = later;
        }
        Ok(())
    }

    fn give(&mut self) -> io::Result<()> {
        if self.workers.is_empty() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            self.workers.resize_with(cores.min(MOST_WORKERS), start_worker);
        }
        let all_are_busy = self.given - self.written == self.workers.len() * DEPTH;
        let spare = if all_are_busy { self.write_oldest()? } else { Piece::default() };
        let full = std::mem::replace(&mut self.filling, spare);
        self.workers[self.given % self.workers.len()]
            .0
            .send(full)
            .map_err(|_| io::Error::other("a compressor ended"))?;
        self.given += 1;
        Ok(())
    }

    fn write_oldest(&mut self) -> io::Result<Piece> {
        let piece = self.workers[self.written % self.workers.len()].1.recv().map_err(io::Error::other)??;
        self.written += 1;
        self.out.write_all(&piece.frame).map(|()| piece)
    }

    pub fn finish(mut self) -> io::Result<W> {
        let last = std::mem::take(&mut self.filling).compress(&mut encoder())?;
        while self.written < self.given {
            self.write_oldest()?;
        }
        self.out.write_all(&last.frame).map(|()| self.out)
    }
}
