//! Times the contenders of a row in turn, round after round, and prints them.

use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};

/// A column gets as many rounds as fit in this time, up to this many.
const TIME: Duration = Duration::from_secs(3);
const MOST_ROUNDS: usize = 201;

/// How a row's rounds become one figure.
#[derive(Clone, Copy)]
pub enum Method {
    /// The median of 5 rounds or more.
    Median,
    /// The lower quartile of 31 rounds or more. It is for work of which about half the rounds are slow, whoever does it.
    /// The median of those falls among the fast or among the slow by chance, however many there are.
    LowerQuartile,
}

impl Method {
    fn fewest_rounds(self) -> usize {
        match self {
            Self::Median => 5,
            Self::LowerQuartile => 31,
        }
    }

    /// The figure, and half the distance between the quartiles as a share of it.
    fn summary(self, mut times: Vec<f64>) -> String {
        times.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| times[(times.len() - 1) * quarter / 4]);
        let figure = match self {
            Self::Median => median,
            Self::LowerQuartile => low,
        };
        format!("{figure:.*} ±{:.0}%", usize::from(figure < 1000.0), 50.0 * (high - low) / figure)
    }
}

/// What each thread of a contender calls once it is set up.
pub struct Timer {
    operations: u32,
    together: Barrier,
    nanoseconds: Mutex<Vec<f64>>,
}

impl Timer {
    pub fn time(&self, operation: impl FnMut()) {
        self.time_and_wait(operation, || ());
    }

    /// Also counts the wait for whatever the operations left to another thread.
    #[inline]
    pub fn time_and_wait(&self, mut operation: impl FnMut(), wait: impl Fn()) {
        (0..self.operations.div_ceil(10)).for_each(|_| operation());
        wait();
        self.together.wait();
        let start = Instant::now();
        (0..self.operations).for_each(|_| operation());
        wait();
        self.report(start.elapsed().as_nanos() as f64 / f64::from(self.operations));
        // No thread tears down while another is still being timed.
        self.together.wait();
    }

    /// For an operation that is too slow to warm up, or that must be the first of its kind.
    pub fn time_once<T>(&self, operation: impl FnOnce() -> T) {
        self.report(time_of(operation).as_nanos() as f64);
    }

    pub fn report(&self, nanoseconds: f64) {
        self.nanoseconds.lock().unwrap().push(nanoseconds);
    }
}

/// The drop of the result does not count.
pub fn time_of<T>(operation: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let _result = std::hint::black_box(operation());
    start.elapsed()
}

pub type Contender<'a> = (&'a str, &'a (dyn Fn(&Timer) + Sync));

fn once(contender: &Contender<'_>, threads: usize, operations: u32) -> f64 {
    let timer = Timer { operations, together: Barrier::new(threads), nanoseconds: Mutex::default() };
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(|| contender.1(&timer)))));
    timer.nanoseconds.into_inner().unwrap().iter().sum::<f64>() / threads as f64
}

/// Whether the command line names this row, or none.
pub fn is_wanted(work: &str) -> bool {
    std::env::args().len() == 1 || std::env::args().skip(1).any(|wanted| work.contains(&wanted))
}

/// Prints one line of a Markdown table for each contender, unless the command line names other rows.
pub fn row(work: &str, operations: u32, thread_counts: &[usize], contenders: &[Contender<'_>]) {
    row_by(Method::Median, work, operations, thread_counts, contenders);
}

/// Like [`row`], by the given method.
pub fn row_by(method: Method, work: &str, operations: u32, thread_counts: &[usize], contenders: &[Contender<'_>]) {
    if !is_wanted(work) {
        return;
    }
    let mut cells = vec![[String::new(), String::new()]; contenders.len()];
    for (column, &threads) in thread_counts.iter().enumerate() {
        let mut times = vec![Vec::new(); contenders.len()];
        let (start, mut random, mut order) =
            (Instant::now(), fastrand::Rng::with_seed(0), Vec::from_iter(0..contenders.len()));
        while times[0].len() < method.fewest_rounds() || (times[0].len() < MOST_ROUNDS && start.elapsed() < TIME) {
            // So that no contender always follows the same one.
            random.shuffle(&mut order);
            for &at in &order {
                times[at].push(once(&contenders[at], threads, operations));
            }
        }
        cells.iter_mut().zip(times).for_each(|(cells, times)| cells[column] = method.summary(times));
    }
    for (at, ((name, _), [one, eight])) in contenders.iter().zip(cells).enumerate() {
        println!("| {} | {name} | {one} | {eight} |", if at == 0 { work } else { "" });
    }
}
