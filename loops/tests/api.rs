//! What a loop says about itself, its steps and its backoff.

use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use spinwatt_loops::{HINT, Loop, Spec, Unavailable, clock, default_set, library_versions};

fn wait_loop(text: &str) -> Loop {
    Loop::new(&text.replace("HINT", HINT).parse().unwrap()).unwrap()
}

/// One mark a snooze: `S` for a system call, `.` for none.
fn snoozes(text: &str, count: usize) -> String {
    let (mut backoff, word) = (wait_loop(text).backoff().unwrap(), AtomicU32::new(0));
    let mut pattern = || -> String {
        backoff.reset();
        (0..count)
            .map(|_| if backoff.snooze(&word, 0) { 'S' } else { '.' })
            .collect()
    };
    let first = pattern();
    assert_eq!(pattern(), first, "a reset goes back to the start");
    first
}

fn shortest(work: impl Fn()) -> Duration {
    let timed = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    (0..20).map(timed).min().unwrap()
}

#[test]
fn a_backoff_moves_through_its_budgets() {
    assert_eq!(snoozes("HINT", 3), "...");
    assert_eq!(snoozes("HINT:1000x+select0", 4), ".SSS");
    assert_eq!(snoozes("HINT:10us+select0:2x", 7), ".SS.SS.");
    assert_eq!(snoozes("spin:10000x+sleep=0:1x", 8), "...S...S");
    assert_eq!(snoozes("HINT=4096:2x+select0:1x", 6), "..S..S");
    assert_eq!(snoozes("intel-backoff", 4), ".S.S");
    assert_eq!(snoozes("select0:2x+mpich=5000", 8), "SS..S..S");
    #[cfg(feature = "libraries")]
    assert_eq!(snoozes("select0:1x+crossbeam", 10), "S.......SS");
}

#[test]
fn a_group_repeats_for_its_passes() {
    assert_eq!(snoozes("(spin:9x+select0:1x):2x+spin", 7), ".S.S...");
    assert_eq!(snoozes("select0:2x+(spin:9x+select0:1x)", 8), "SS.S.S.S");
    assert_eq!(
        snoozes("((spin:9x):2x+select0:1x):2x+select0:1x", 14),
        "..S..SS..S..SS"
    );
}

#[test]
fn a_runtimes_policy_runs_under_its_name_and_minds_a_crowd() {
    assert_eq!(snoozes("select0:1x+like=agrona", 4), "S.SS");
    let alone = wait_loop("like=openmpi");
    let crowded = alone.oversubscribed();
    assert_eq!(
        [alone.enters_kernel(), crowded.enters_kernel()],
        [false, true]
    );
    assert_eq!(crowded.spec().to_string(), "like=openmpi");
    assert!(alone.step().is_none() && !wait_loop("spin").oversubscribed().enters_kernel());
    let first_sleep = wait_loop("like=postgresql").longest_first_sleep();
    assert_eq!(first_sleep, Duration::from_millis(1));
}

#[test]
fn a_snooze_is_bounded_whatever_the_budget() {
    let start = Instant::now();
    for text in ["HINT:60s+select0", "HINT=1..4096:1000000000000x+select0"] {
        assert_eq!(snoozes(text, 2), "..");
    }
    assert!(start.elapsed() < Duration::from_secs(30));
}

#[test]
fn a_snooze_on_a_changed_word_does_nothing() {
    let mut backoff = wait_loop("select0").backoff().unwrap();
    let entered_kernel = [1, 0].map(|word| backoff.snooze(&AtomicU32::new(word), 0));
    assert_eq!(entered_kernel, [false, true]);
}

#[test]
fn a_loop_knows_what_it_can_do() {
    let micros = Duration::from_micros;
    for (text, has_step, has_backoff, enters_kernel, longest_sleep) in [
        ("spin", true, true, false, micros(0)),
        ("HINT=8", true, true, false, micros(0)),
        ("HINT=1..64", false, true, false, micros(0)),
        ("sched_yield", true, true, true, micros(0)),
        ("sleep.tick=15.6ms", true, true, true, micros(15_600)),
        ("sleep=5us:1x+sleep=1ms", false, true, true, micros(1000)),
        ("sleep=1us..1ms", false, true, true, micros(1000)),
        ("(spin:1x+HINT:1x)", false, true, false, micros(0)),
        (
            "(spin:1x+sleep=5us:1x):1ms+futex",
            false,
            false,
            true,
            micros(5),
        ),
        ("intel-backoff", false, true, true, micros(0)),
        ("futex", false, false, true, micros(0)),
        ("HINT:2us+futex", false, false, true, micros(0)),
        ("spin:2us+std-park", false, false, true, micros(0)),
    ] {
        let it = wait_loop(text);
        let said = (
            it.step().is_some(),
            it.backoff().is_some(),
            it.enters_kernel(),
            it.longest_sleep(),
        );
        assert_eq!(
            said,
            (has_step, has_backoff, enters_kernel, longest_sleep),
            "{text}"
        );
        assert!(!it.does_not_wait());
    }
}

#[test]
fn a_step_repeats_as_often_as_it_says() {
    let [hint, burst, sleep] =
        ["HINT", "HINT=32", "sleep=10ms"].map(|text| wait_loop(text).step().unwrap());
    assert_eq!(
        [
            hint.repeat(0),
            hint.repeat(3),
            burst.repeat(3),
            sleep.repeat(3)
        ],
        [0, 192, 192, 3]
    );
    assert_eq!(
        [hint.requested(), sleep.requested()],
        [None, Some(Duration::from_millis(10))]
    );
    assert_eq!(shortest(|| _ = sleep.repeat(2)).as_millis() / 10, 2);

    let single = shortest(|| _ = hint.repeat(50));
    assert!(shortest(|| _ = burst.repeat(50)) > single * 8);
    assert!(shortest(|| hint.repeat_empty(50)) < single);
    hint.repeat_empty(0);
}

#[test]
fn the_other_architectures_instructions_are_refused() {
    let (foreign, needed) = match HINT {
        "pause" => (
            "{arm_yield,isb,isb=8,sb,wfe,wfet=1us,spin:1us+isb}",
            "Arm64",
        ),
        _ => (
            "{pause,pause=8,mfence,tpause.c01=1us,umwait.c02,mwaitx}",
            "x86-64",
        ),
    };
    for spec in Spec::expand(foreign).unwrap() {
        assert_eq!(
            Loop::new(&spec).unwrap_err(),
            Unavailable::Architecture(needed)
        );
    }
}

#[test]
fn the_default_set_holds_this_architectures_instructions() {
    let own = match HINT {
        "pause" => "mfence tpause.c01=1us tpause.c02=1us umwait.c01 umwait.c02 mwaitx",
        _ => "arm_yield sb wfe wfet=10us",
    };
    let names: Vec<_> = default_set().iter().map(Spec::to_string).collect();
    assert_eq!(
        names.join(" "),
        format!(
            "spin {HINT} sched_yield sleep=50us sleep=1ms futex {HINT}:2us+futex {HINT}:20us+futex {own}"
        )
    );
}

#[test]
fn the_versions_reported_are_those_pinned() {
    let versions = library_versions();
    assert!(versions["rust-std"].starts_with("1."));
    for name in ["crossbeam-utils", "parking_lot", "parking_lot_core"] {
        let pin = versions
            .get(name)
            .map(|version| format!("{name} = {{ version = \"={version}\""));
        let is_pinned = pin.is_some_and(|pin| include_str!("../Cargo.toml").contains(&pin));
        assert_eq!(is_pinned, cfg!(feature = "libraries"), "{name}");
    }
}

#[test]
fn the_clock_agrees_with_the_kernels() {
    let outer_start = Instant::now();
    let start_ticks = clock::now();
    let inner_start = Instant::now();
    std::thread::sleep(Duration::from_millis(50));
    let inner = inner_start.elapsed();
    let ticks = clock::now() - start_ticks;
    let outer = outer_start.elapsed();

    let seconds = ticks as f64 / clock::ticks_per_second();
    assert!(seconds > inner.as_secs_f64() * 0.998 && seconds < outer.as_secs_f64() * 1.002);
    let tick_ns = 1e9 / clock::ticks_per_second();
    assert!((tick_ns * 0.99..10_000.0).contains(&clock::resolution_ns()));
}
