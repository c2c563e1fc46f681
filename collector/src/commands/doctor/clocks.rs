//! Tests that the CPUs' counters agree: a stamp passed to another CPU must never be in that CPU's future.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use spinwatt_loops::clock;

use super::check::{Check, Verdict};
use crate::host::{format_cpu_list, set_affinity};

const NAME: &str = "clocks_agree";
const EXCHANGES: u64 = 2000;
const TIME_FOR_ALL_CPUS: Duration = Duration::from_millis(500);
/// A stamp crosses sockets in well under this. A slower flight could hide an offset that matters to latency.
const LOOSEST_BOUND_NS: f64 = 1000.0;

/// The calling thread must be pinned to `lead_cpu`.
pub fn check(lead_cpu: usize, others: &[usize]) -> Result<Check> {
    let mut flights = Vec::new();
    for &cpu in others {
        let time = TIME_FOR_ALL_CPUS / others.len() as u32;
        let ticks = shortest_flights(time, clock::now, || {
            set_affinity(&[cpu]).map(|()| clock::now)
        })?;
        flights.extend(ticks.map(|ticks| {
            (
                cpu,
                ticks.map(|ticks| ticks as f64 * 1e9 / clock::ticks_per_second()),
            )
        }));
    }
    Ok(judge(lead_cpu, &flights, others, clock::resolution_ns()))
}

/// With an offset between two clocks, one flight looks longer by it and the other shorter.
fn judge(
    lead_cpu: usize,
    flights_ns: &[(usize, [f64; 2])],
    others: &[usize],
    resolution_ns: f64,
) -> Check {
    let each = || {
        flights_ns
            .iter()
            .flat_map(|&(cpu, both)| both.map(|flight_ns| (cpu, flight_ns)))
    };
    match each().min_by(|a, b| a.1.total_cmp(&b.1)) {
        _ if others.is_empty() => Verdict::Note.of(NAME, "Not tested: only one CPU is allowed."),
        Some((cpu, flight_ns)) if flight_ns < -resolution_ns => Verdict::Fail.of(
            NAME,
            format!("The counters of CPUs {lead_cpu} and {cpu} are at least {:.0} ns apart, which spoils latency.", -flight_ns),
        ),
        _ => {
            let is_bounded = |cpu| {
                let mut flights = flights_ns.iter();
                flights.any(|&(own, [there, back])| own == cpu && there.max(back) <= LOOSEST_BOUND_NS)
            };
            let unknown = Vec::from_iter(others.iter().copied().filter(|&cpu| !is_bounded(cpu)));
            if !unknown.is_empty() {
                let finding = format!(
                    "Could not tell whether the counter of CPU {} agrees with CPU {lead_cpu}'s: stamps did not pass both \
                     ways within {LOOSEST_BOUND_NS} ns. Try again on a quiet host.",
                    format_cpu_list(&unknown)
                );
                return Verdict::Note.of(NAME, finding);
            }
            let bound_ns = each().map(|(_, flight_ns)| flight_ns).fold(resolution_ns, f64::max);
            let others = format_cpu_list(others);
            Verdict::Ok.of(NAME, format!("The counter of CPU {others} agrees with CPU {lead_cpu}'s to within {bound_ns:.0} ns."))
        }
    }
}

#[derive(Default)]
struct Mailbox {
    turn: AtomicU64,
    stamp: AtomicU64,
}

/// The shortest apparent flight each way, in ticks. `arrive` moves a new thread to its CPU and gives its clock.
fn shortest_flights<Clock: Fn() -> u64>(
    time: Duration,
    own_clock: impl Fn() -> u64,
    arrive: impl FnOnce() -> Result<Clock> + Send,
) -> Result<Option<[i64; 2]>> {
    let mailbox = Mailbox::default();
    let deadline = Instant::now() + time;
    std::thread::scope(|scope| {
        let other = scope.spawn(|| Ok(exchange(&mailbox, 1, arrive()?, deadline)));
        // The new thread starts on this CPU, and needs it once to leave.
        std::thread::sleep(Duration::from_micros(200));
        let back = exchange(&mailbox, 0, own_clock, deadline);
        let there: Result<_> = other.join().expect("the exchange does not panic");
        Ok(there?.zip(back).map(<[i64; 2]>::from))
    })
}

fn exchange(mailbox: &Mailbox, side: u64, now: impl Fn() -> u64, deadline: Instant) -> Option<i64> {
    let mut shortest = None;
    for turn in (side..EXCHANGES).step_by(2) {
        let mut polls = 0_u32;
        while mailbox.turn.load(Ordering::Acquire) != turn {
            polls = polls.wrapping_add(1);
            if polls.is_multiple_of(1024) && Instant::now() > deadline {
                return shortest;
            }
        }
        let flight = now().wrapping_sub(mailbox.stamp.load(Ordering::Relaxed)) as i64;
        if turn > 0 {
            shortest = Some(flight.min(shortest.unwrap_or(flight)));
        }
        mailbox.stamp.store(now(), Ordering::Relaxed);
        mailbox.turn.store(turn + 1, Ordering::Release);
    }
    shortest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict_with_offset(offset_ticks: i64) -> Verdict {
        let skewed = move || clock::now().wrapping_add_signed(offset_ticks);
        let ticks = shortest_flights(Duration::from_secs(2), clock::now, || Ok(skewed))
            .unwrap()
            .unwrap();
        judge(0, &[(1, ticks.map(|ticks| ticks as f64))], &[1], 100.0).status
    }

    #[test]
    fn only_quick_flights_to_every_cpu_prove_agreement() {
        let quick = (1, [80.0, 240.0]);
        let agreed = judge(0, &[quick], &[1], 1.0);
        assert_eq!(agreed.status, Verdict::Ok);
        assert!(agreed.finding.ends_with("to within 240 ns."));

        // CPU 2 was busy, and CPU 3 never answered.
        let unknown = judge(0, &[quick, (2, [90.0, 19e6])], &[1, 2, 3], 1.0);
        assert_eq!(unknown.status, Verdict::Note);
        assert!(
            unknown
                .finding
                .starts_with("Could not tell whether the counter of CPU 2-3 ")
        );
    }

    #[test]
    fn an_offset_in_either_direction_fails() {
        assert_eq!(verdict_with_offset(1 << 34), Verdict::Fail);
        assert_eq!(verdict_with_offset(-1 << 34), Verdict::Fail);
    }
}
