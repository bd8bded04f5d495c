//! Lends connections to the threads that call the target.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

/// A connection, with all that goes with it.
pub trait Lane: Default {
    /// Whether it must wait for its thread to come back, as it must with a transaction open.
    fn is_taken(&self) -> bool;
}

pub struct Lanes<T> {
    lanes: Vec<Mutex<T>>,
    /// One place for each lane that is in service, with the thread that has it.
    users: Mutex<Vec<Option<ThreadId>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Lane> Lanes<T> {
    /// One is in service.
    pub fn new(most: usize) -> Self {
        Self { lanes: (0..most).map(|_| Mutex::default()).collect(), users: Mutex::new(vec![None]) }
    }

    pub fn in_service(&self) -> usize {
        lock(&self.users).len()
    }

    /// Closes all, and leaves one in service.
    pub fn reset(&self) {
        self.lanes.iter().for_each(|lane| *lock(lane) = T::default());
        *lock(&self.users) = vec![None];
    }

    pub fn serve_all(&self) {
        lock(&self.users).resize(self.lanes.len(), None);
    }

    /// The thread's own, or a free one. With more callers than lanes, the first is shared.
    pub fn take(&self) -> Loan<'_, T> {
        let (mut users, own) = (lock(&self.users), Some(thread::current().id()));
        let place = |user| users.iter().position(|it| *it == user);
        let number = place(own).or_else(|| place(None)).unwrap_or(0);
        users[number] = own;
        drop(users);
        Loan { lane: lock(&self.lanes[number]), users: &self.users }
    }
}

pub struct Loan<'a, T: Lane> {
    lane: MutexGuard<'a, T>,
    users: &'a Mutex<Vec<Option<ThreadId>>>,
}

impl<T: Lane> Drop for Loan<'_, T> {
    fn drop(&mut self) {
        let own = thread::current().id();
        for user in lock(self.users).iter_mut().filter(|_| !self.lane.is_taken()) {
            user.take_if(|user| *user == own);
        }
    }
}

impl<T: Lane> Deref for Loan<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.lane
    }
}

impl<T: Lane> DerefMut for Loan<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.lane
    }
}
