//! Specs and times as text.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spinwatt_loops::{DurationError, Spec, catalog, format_duration, parse_duration};

fn expanded(text: &str) -> Vec<String> {
    Spec::expand(text)
        .unwrap()
        .iter()
        .map(Spec::to_string)
        .collect()
}

#[test]
fn each_loop_has_one_spelling() {
    for (written, canonical) in [
        ("pause:2000ns+futex", "pause:2us+futex"),
        ("pause=1", "pause"),
        ("pause=1..1", "pause"),
        ("isb=8..8:010x", "isb=8:10x"),
        ("sleep=1000ns..1000us", "sleep=1us..1ms"),
        ("sleep=1ms..1000us", "sleep=1ms"),
        (
            "(pause=1:09x+(spin:1x):2x):1000us+futex",
            "(pause:9x+(spin:1x):2x):1ms+futex",
        ),
        ("(spin:1x):2x+plugin=./a(.so", "(spin:1x):2x+plugin=./a(.so"),
        ("sleep=0ms", "sleep=0"),
        ("sleep=0.05ms", "sleep=50us"),
        ("sleep=50\u{b5}s", "sleep=50us"),
        ("sleep.tick=15600us", "sleep.tick=15.6ms"),
        (
            "spin:1x+plugin=./c++/a:{b, c}.so",
            "spin:1x+plugin=./c++/a:{b, c}.so",
        ),
    ] {
        assert_eq!(expanded(written), [canonical]);
    }
    for entry in catalog() {
        assert_eq!(expanded(entry.example), [entry.example]);
    }
}

#[test]
fn braces_multiply_in_order_and_drop_repeats() {
    assert_eq!(
        expanded("pause:{1,10,100}us+futex"),
        ["pause:1us+futex", "pause:10us+futex", "pause:100us+futex"]
    );
    assert_eq!(
        expanded("{spin,isb}{,:1us,:1000ns}"),
        ["spin", "spin:1us", "isb", "isb:1us"]
    );
}

#[test]
fn an_expansion_past_256_loops_is_refused_before_it_is_made() {
    assert_eq!(expanded(&format!("spin:{}x", "{1,2}".repeat(8))).len(), 256);
    for groups in [9, 800] {
        let error = Spec::expand(&format!("spin:{}x", "{1,2}".repeat(groups))).unwrap_err();
        assert!(error.to_string().contains("more than 256 loops"));
        assert_eq!(error.span(), 45..50);
    }
}

#[test]
fn an_error_names_the_cause_and_points_at_it() {
    for (text, fault, cause) in [
        ("", "", "expected the name of a loop"),
        ("spin:1us+", "", "expected the name of a loop"),
        ("spin:1us+futx", "futx", "did you mean `futex`?"),
        ("PAUSE", "PAUSE", "did you mean `pause`?"),
        ("yield", "yield", "did you mean `sched_yield`?"),
        ("tpause=1us", "tpause", "did you mean `tpause.c01=1us`?"),
        ("umwait", "umwait", "did you mean `umwait.c01`?"),
        ("qqq", "qqq", "`spinwatt loops` lists them"),
        ("spin,futex", ",", "goes in braces"),
        ("spin:1us + futex", " ", "no spaces"),
        ("pause+futex", "pause", "needs a budget"),
        ("pause:2+futex", "2", "a time with its unit"),
        ("pause:0us+futex", "0us", "from 1ns to 60s"),
        ("pause:0x+futex", "0", "from 1 to"),
        ("pause=0", "0", "from 1 to 4096"),
        ("pause=1..5000", "5000", "from 1 to 4096"),
        ("pause=64..1", "64..1", "must rise"),
        ("spin=3", "3", "takes no argument"),
        ("sleep", "sleep", "as in `sleep=50us`"),
        ("sleep=50", "50", "needs its unit"),
        ("sleep=-1us", "-1us", "expected a time"),
        ("sleep=2s", "2s", "to 1s"),
        ("sleep.tick=0ms", "0ms", "from 1ns"),
        ("sleep=1ms..1us", "1ms..1us", "must rise"),
        ("sleep=0us..1ms", "0us", "from 1ns"),
        ("sleep=1us..2s", "2s", "to 1s"),
        ("(spin:1x+futex", "(", "never closed"),
        ("spin:1x)+futex", ")", "closes nothing"),
        ("((((spin:1x):1x):1x):1x)", "(", "at most 3 deep"),
        ("()", "", "expected the name of a loop"),
        ("(spin:1x+futex):1ms", "futex", "in a group needs a budget"),
        ("(spin:1x)+futex", "(spin:1x)", "as in `(spin:1x):2us`"),
        ("(spin:1x)2us", "2us", "expected a budget or `+`"),
        ("(spin:1x):2", "2", "a time with its unit"),
        ("spin:1x(spin:1x)", "(", "expected `+`"),
        ("(like=go):1ms", "like=go", "cannot be in a group"),
        ("(plugin=a.so)", "(", "closed before the plugin"),
        ("like=libgmop", "libgmop", "did you mean `like=libgomp`?"),
        ("like=GOMP", "GOMP", "did you mean `like=libgomp`?"),
        ("like=postgres", "postgres", "`like=postgresql`?"),
        ("like=qqq", "qqq", "`spinwatt loops` lists them"),
        ("like", "like", "as in `like=libgomp`"),
        ("libomp", "libomp", "`like=libomp`"),
        ("like=go:1ms+futex", "1ms", "takes no budget"),
        ("futex:3x", "3x", "must be a time"),
        ("crossbeam:1us+futex", "1us", "takes no budget"),
        ("mpich=10+futex", "mpich=10", "must be the last stage"),
        ("plugin=", "", "expected the path"),
        ("plugin=a\nb", "\n", "control character"),
        ("spin:{1,2us", "{", "never closed"),
        ("spin}", "}", "closes nothing"),
        ("{spin,{a}}", "{", "cannot nest"),
        (
            &("spin:1x+".repeat(16) + "futex"),
            "futex",
            "at most 16 stages",
        ),
    ] {
        let error = Spec::expand(text).unwrap_err();
        assert_eq!(&error.text()[error.span()], fault, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
    let error = Spec::expand("pause:{1,x}us+futex").unwrap_err().to_string();
    assert!(
        error.ends_with("\n  pause:xus+futex\n        ^^^"),
        "{error}"
    );
    assert!(
        Spec::expand(&"x".repeat(1 << 20))
            .unwrap_err()
            .to_string()
            .len()
            < 200
    );
}

#[test]
fn times_are_exact() {
    assert_eq!(parse_duration("15.6ms"), Ok(Duration::from_micros(15_600)));
    assert_eq!(parse_duration("1.000000001s"), Ok(Duration::new(1, 1)));
    assert_eq!(parse_duration(".5us"), Ok(Duration::from_nanos(500)));
    for text in ["90s", "1.5min", "0.025h", "9e1 s", "9E+10ns", "90000e-3s"] {
        assert_eq!(parse_duration(text), Ok(Duration::from_secs(90)), "{text}");
    }
    assert_eq!(format_duration(Duration::from_secs(3600)), "3600s");
    assert_eq!(parse_duration("1e-99s"), Err(DurationError::TooFine));
    assert_eq!(parse_duration("1e99h"), Err(DurationError::TooLong));
    assert_eq!(parse_duration("200"), Err(DurationError::MissingUnit));
    assert_eq!(parse_duration("0.5ns"), Err(DurationError::TooFine));
    assert_eq!(parse_duration("99999999999s"), Err(DurationError::TooLong));
    for malformed in [
        "", "ms", ".s", "1.2.3s", "1e", "-1s", "+1s", "1 0s", "1m", "infs",
    ] {
        assert_eq!(
            parse_duration(malformed),
            Err(DurationError::Malformed),
            "{malformed}"
        );
    }
}

fn time() -> impl Strategy<Value = String> {
    prop_oneof![
        "[1-9][0-9]{0,8}ns",
        "[1-9][0-9]{0,4}(\\.[0-9]{1,3})?us",
        "0\\.[0-9]{0,8}[1-9]s"
    ]
}

fn valid_text() -> impl Strategy<Value = String> {
    let head = || {
        prop_oneof![
            "spin|pause|mfence|umwait\\.c0[12]|mwaitx|arm_yield|isb|sb|wfe|sched_yield|select0|sleep=0",
            "(pause|isb)=[1-9](\\.\\.[1-3][0-9]{1,3})?",
            ("sleep|sleep\\.tick|tpause\\.c0[12]|wfet", time())
                .prop_map(|(name, time)| format!("{name}={time}")),
        ]
    };
    let budgeted = || {
        prop_oneof![
            (head(), prop_oneof![time(), "[1-9][0-9]{0,11}x"])
                .prop_map(|(head, budget)| format!("{head}:{budget}")),
            time().prop_map(|time| format!("futex:{time}")),
        ]
    };
    let budgeted = move || {
        budgeted().prop_recursive(3, 3, 1, |member| {
            (member, "(\\+spin:1x)?", prop_oneof![time(), "[1-9]x"])
                .prop_map(|(member, more, budget)| format!("({member}{more}):{budget}"))
        })
    };
    let last = prop_oneof![
        "like=(go|libomp)|sleep=1us\\.\\.[1-9]ms",
        head(),
        budgeted(),
        "futex|intel-backoff|mpich=[1-9][0-9]{0,5}|crossbeam|parking_lot|std-(condvar|park)|pthread-cond",
        "plugin=\\PC{1,20}",
    ];
    (prop::collection::vec(budgeted(), 0..4), last).prop_map(|(mut stages, last)| {
        stages.push(last);
        stages.join("+")
    })
}

/// Noise, and valid specs with one edit, which reach deeper into the parser.
fn any_text() -> impl Strategy<Value = String> {
    let edit = (
        valid_text(),
        any::<prop::sample::Index>(),
        0..3_usize,
        "[-+:=.,{}()x09\u{b5} \n]{0,3}",
    );
    let edited = edit.prop_map(|(text, place, removed, inserted)| {
        let mut chars: Vec<char> = text.chars().collect();
        let start = place.index(chars.len());
        chars.splice(start..chars.len().min(start + removed), inserted.chars());
        chars.into_iter().collect()
    });
    prop_oneof![1 => "(?s).{0,100}", 4 => edited]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn printing_and_parsing_round_trips(text in valid_text()) {
        let spec: Spec = text.parse().unwrap();
        prop_assert_eq!(spec.to_string().parse(), Ok(spec.clone()));
        prop_assert_eq!(Spec::expand(&spec.to_string()), Ok(vec![spec]));
    }

    #[test]
    fn any_text_gives_loops_or_an_error_that_points_into_it(text in any_text()) {
        match Spec::expand(&text) {
            Ok(specs) => {
                prop_assert!((1..=256).contains(&specs.len()));
                for spec in specs {
                    prop_assert_eq!(spec.to_string().parse(), Ok(spec));
                }
            }
            Err(error) => {
                prop_assert!(error.text().get(error.span()).is_some());
                prop_assert!(error.text() == text || text.contains('{'), "the user's own text");
                let message = error.to_string();
                prop_assert_eq!(message.matches(char::is_control).collect::<String>(), "\n\n");
                prop_assert!(message.ends_with('^'));
            }
        }
    }

    #[test]
    fn a_time_survives_printing(nanoseconds in any::<u64>(), shift in 0..64) {
        let time = Duration::from_nanos(nanoseconds >> shift);
        prop_assert_eq!(parse_duration(&format_duration(time)), Ok(time));
    }
}
