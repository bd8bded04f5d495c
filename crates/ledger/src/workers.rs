//! Work that is spread over the cores, with the results in the order of the input.

use bydawn_core::{Error, Result};
use crossbeam_channel::{Receiver, Sender, bounded};

const MOST_THREADS: usize = 4;
/// Tasks that a thread may have at once, so that it never waits for the next.
const DEPTH: usize = 2;

/// Threads that take tasks in turn. They end when this is dropped.
pub struct Workers<T, U> {
    threads: Vec<(Sender<T>, Receiver<U>)>,
    given: usize,
    taken: usize,
}

fn ended<E>(_: E) -> Error {
    Error::lasting("an internal fault ended a worker thread")
}

impl<T: Send + 'static, U: Send + 'static> Workers<T, U> {
    /// `new_worker` is called once for each thread.
    pub fn start<W: FnMut(T) -> U + Send + 'static>(mut new_worker: impl FnMut() -> W) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let start_thread = |_| {
            let (give, tasks) = bounded(DEPTH);
            let (finish, results) = bounded(DEPTH);
            let mut work = new_worker();
            std::thread::spawn(move || tasks.iter().try_for_each(|task| finish.send(work(task)).map_err(drop)));
            (give, results)
        };
        Self { threads: (0..cores.min(MOST_THREADS)).map(start_thread).collect(), given: 0, taken: 0 }
    }

    /// Whether a result must be taken before the next task is given.
    pub fn is_full(&self) -> bool {
        self.given - self.taken == self.threads.len() * DEPTH
    }

    pub fn give(&mut self, task: T) -> Result<()> {
        self.threads[self.given % self.threads.len()].0.send(task).map_err(ended)?;
        self.given += 1;
        Ok(())
    }

    /// Waits for the result of the oldest task. `None` if there is no task.
    pub fn take(&mut self) -> Result<Option<U>> {
        if self.taken == self.given {
            return Ok(None);
        }
        let result = self.threads[self.taken % self.threads.len()].1.recv().map_err(ended)?;
        self.taken += 1;
        Ok(Some(result))
    }
}
