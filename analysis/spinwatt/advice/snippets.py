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


def rust_line(loop: str, shares_word: bool = False, is_oversubscribed: bool = False) -> str:
    spec = "".join(
        each if each.isprintable() and each not in '"\\' else f"\\u{{{ord(each):x}}}" for each in loop
    )
    made = f'spinwatt_loops::Loop::new(&"{spec}".parse()?)?'
    if (last := last_stage(loop)) == "plugin":
        made = f'unsafe {{ spinwatt_loops::Loop::with_plugins(&"{spec}".parse()?) }}?'
    needs = f' // feature "{_CARGO_FEATURES[last]}"' if last in _CARGO_FEATURES else ""
    if last == "like" and is_oversubscribed:
        made += ".oversubscribed()"
    if shares_word:
        return f"let word = {made}.shared_word()?;{needs}"
    return f"let (mut notifier, mut waiter) = {made}.channel();{needs}"


def rust_program(loop: str, shares_word: bool = False, is_oversubscribed: bool = False) -> str:
    return f"""fn main() -> Result<(), Box<dyn std::error::Error>> {{
    {rust_line(loop, shares_word, is_oversubscribed)}
{_MANY_WAITERS if shares_word else _ONE_WAITER}
    Ok(())
}}"""


def last_stage(loop: str) -> str:
    return parts_of(loop)[-1].partition("=")[0]
