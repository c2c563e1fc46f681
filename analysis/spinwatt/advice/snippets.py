"""A loop as Rust, for the user's own program."""

from spinwatt.model.loop_names import parts_of

_CARGO_FEATURES = {"crossbeam": "libraries", "parking_lot": "libraries", "plugin": "plugin"}
_ONE_WAITER = """    let consumer = std::thread::spawn(move || waiter.wait());
    notifier.notify();
    consumer.join().expect("the waiter panicked");"""
_MANY_WAITERS = """    let seen = word.count();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| word.wait(seen));
        }
        word.wake_all(); // For a task in a queue, wake_one.
    });"""
_CONTENDERS = """    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| count.with(|value| *value += 1));
        }
    });"""


def rust_line(loop: str, shares_word: bool = False, is_oversubscribed: bool = False) -> str:
    made, needs = _made(loop, is_oversubscribed)
    if shares_word:
        return f"let word = {made}.shared_word()?;{needs}"
    return f"let (mut notifier, mut waiter) = {made}.channel();{needs}"


def rust_program(loop: str, shares_word: bool = False, is_oversubscribed: bool = False) -> str:
    return _main(
        rust_line(loop, shares_word, is_oversubscribed), _MANY_WAITERS if shares_word else _ONE_WAITER
    )


def rust_lock_line(loop: str, is_oversubscribed: bool = False) -> str:
    made, needs = _made(loop, is_oversubscribed)
    return f"let count = {made}.lock(0)?;{needs}"


def rust_lock_program(loop: str, is_oversubscribed: bool = False) -> str:
    return _main(rust_lock_line(loop, is_oversubscribed), _CONTENDERS)


def _made(loop: str, is_oversubscribed: bool) -> tuple[str, str]:
    """The expression that makes the loop, and a comment on the Cargo feature that it needs."""
    spec = "".join(
        each if each.isprintable() and each not in '"\\' else f"\\u{{{ord(each):x}}}" for each in loop
    )
    made = f'spinwatt_loops::Loop::new(&"{spec}".parse()?)?'
    if (last := last_stage(loop)) == "plugin":
        made = f'unsafe {{ spinwatt_loops::Loop::with_plugins(&"{spec}".parse()?) }}?'
    if last == "like" and is_oversubscribed:
        made += ".oversubscribed()"
    return made, f' // feature "{_CARGO_FEATURES[last]}"' if last in _CARGO_FEATURES else ""


def _main(first_line: str, rest: str) -> str:
    return f"""fn main() -> Result<(), Box<dyn std::error::Error>> {{
    {first_line}
{rest}
    Ok(())
}}"""


def last_stage(loop: str) -> str:
    return parts_of(loop)[-1].partition("=")[0]
