//! Turns a finished window into the rows of the run folder.

use itertools::Itertools;

use super::crew::{Member, Role};
use super::{Window, clocks_agree, nanoseconds};
use crate::counters::Count;
use crate::experiment::Outcome;
use crate::store::{BucketRow, ConditionRow, CounterRow, EnergyRow, Record, WindowRow};

pub fn record(window: &Window, window_id: u64, outcome: Outcome) -> Record {
    let (block, rig) = (window.block, &window.rig);
    let packages = window
        .real_readings()
        .iter()
        .filter(|reading| reading.domain == "package");
    let package_watts: Vec<_> = packages
        .filter_map(|reading| Some((reading.socket?, reading.watts()?)))
        .collect();
    let report = window.conditions.report(&package_watts);
    let own_flags = [
        (!window.load_lasted, "load_stopped_early"),
        (
            window.wait.is_some_and(|wait| wait.does_not_wait()),
            "does_not_wait",
        ),
        (
            outcome.wakeups.is_some() && !clocks_agree(&rig.root),
            "unsynchronised_clock",
        ),
        (!rig.has_counters, crate::counters::OFF_FLAG),
        (rig.is_simulated(), "simulated"),
    ];
    let own_flags = own_flags
        .iter()
        .filter_map(|(applies, flag)| applies.then_some(flag));
    let flags = block
        .flags
        .iter()
        .chain(&outcome.flags)
        .chain(own_flags)
        .chain(&report.flags)
        .unique()
        .join(";");
    let cpus = rig.cpus_in_use(block);
    let in_use = || cpus.iter().filter_map(|&id| rig.host.topology.cpu(id));
    let core_types = in_use().map(|cpu| cpu.core_type.clone()).all_equal_value();
    let row = WindowRow {
        window_id,
        round: window.round,
        block: window.block_id,
        experiment: block.experiment.name(),
        kind: window
            .wait
            .map_or(block.experiment.baseline_kind(), |_| "cell"),
        r#loop: window.wait.map(|wait| wait.spec().to_string()),
        rate_hz: block.keys.rate.map(|rate| rate.0),
        waiters: block.keys.waiters,
        threads: block.keys.threads,
        task_ns: block.keys.task.map(|task| task.as_nanos() as u64),
        timer: block.keys.timer,
        pinned: block.keys.pinned,
        waker: block.keys.waker,
        arrival: block.keys.arrival,
        placement: block.keys.placement,
        timer_slack_ns: block
            .tuning
            .timer_slack
            .map(|slack| slack.as_nanos() as u64),
        idle_latency_us: block
            .tuning
            .idle_latency
            .map(|limit| limit.as_micros() as u64),
        governor: block.tuning.governor.clone(),
        policy: block.tuning.policy,
        core_type: core_types.unwrap_or(Some("mixed".to_owned())),
        lead_cpu: rig.lead_cpu,
        cpus: block.cpus.iter().sorted().join(";"),
        sockets: in_use().map(|cpu| cpu.socket).sorted().dedup().join(";"),
        started_s: rig.seconds_into_run(window.opened_ticks),
        duration_s: nanoseconds(window.closed_ticks - window.opened_ticks).round() / 1e9,
        signals: outcome.signals,
        wakeups: outcome.wakeups,
        coalesced: outcome.coalesced,
        waker_busy_ns: outcome.waker_busy_ns,
        calls: outcome.calls,
        step_ns: outcome.step_ns,
        requested_ns: outcome.requested_ns,
        chain_ghz: outcome.chain_ghz,
        tasks: outcome.tasks,
        flags,
        waker_cpus: block.waker_cpus.iter().join(";"),
        awake_cpus: block.awake_cpus.iter().sorted().join(";"),
    };
    let condition = |(quantity, value)| ConditionRow {
        window_id,
        quantity,
        value,
    };
    Record {
        window: row,
        energy: energy_rows(window, window_id),
        counters: counter_rows(&window.crew.members, window_id),
        latency: bucket_rows(&outcome, window_id),
        conditions: report.values.into_iter().map(condition).collect(),
    }
}

fn energy_rows(window: &Window, window_id: u64) -> Vec<EnergyRow> {
    let rows = window.readings.iter().map(|reading| EnergyRow {
        window_id,
        meter: window.rig.meter.name(),
        socket: reading.socket,
        domain: reading.domain,
        joules: reading.joules,
        duration_s: reading.duration_s,
        flags: reading.flags.join(";"),
    });
    rows.collect()
}

fn counter_rows(members: &[Member], window_id: u64) -> Vec<CounterRow> {
    let mut rows = Vec::new();
    for role in [
        Role::Lead,
        Role::Waiter,
        Role::Worker,
        Role::Waker,
        Role::Keeper,
    ] {
        let threads = members.iter().filter(|member| member.role == role);
        let counts: Vec<Count> = threads
            .flat_map(|member| member.counters.counts())
            .collect();
        for event in counts.iter().map(|count| count.event).unique() {
            let of_event = || counts.iter().filter(|count| count.event == event);
            // A sum of options is empty if any thread's is: part of a sum would look like all of it.
            rows.push(CounterRow {
                window_id,
                role,
                event,
                threads: of_event().count(),
                value: of_event().map(|count| count.value).sum(),
                time_enabled_ns: of_event().map(|count| count.time_enabled_ns).sum(),
                time_running_ns: of_event().map(|count| count.time_running_ns).sum(),
                flags: of_event().flat_map(|count| &count.flags).unique().join(";"),
            });
        }
    }
    rows
}

fn bucket_rows(outcome: &Outcome, window_id: u64) -> Vec<BucketRow> {
    let mut rows = Vec::new();
    for (series, times) in &outcome.series {
        rows.extend(times.buckets().map(|(range_ns, count)| BucketRow {
            window_id,
            series,
            low_ns: range_ns.start,
            high_ns: range_ns.end,
            count,
        }));
    }
    rows
}
