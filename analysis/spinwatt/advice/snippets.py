"""A loop as Rust, for the user's own program."""

from spinwatt.model.loop_names import parts_of

_CARGO_FEATURES = {"crossbeam": "libraries", "parking_lot": "libraries", "plugin": "plugin"}


def rust_line(loop: str) -> str:
    spec = "".join(
        each if each.isprintable() and each not in '"\\' else f"\\u{{{ord(each):x}}}" for each in loop
    )
    made = f'spinwatt_loops::Loop::new(&"{spec}".parse()?)?'
    if (last := last_stage(loop)) == "plugin":
        made = f'unsafe {{ spinwatt_loops::Loop::with_plugins(&"{spec}".parse()?) }}?'
    needs = f' // feature "{_CARGO_FEATURES[last]}"' if last in _CARGO_FEATURES else ""
    return f"let (mut notifier, mut waiter) = {made}.channel();{needs}"


def rust_program(loop: str) -> str:
    return f"""fn main() -> Result<(), Box<dyn std::error::Error>> {{
    {rust_line(loop)}
    let consumer = std::thread::spawn(move || waiter.wait());
    notifier.notify();
    consumer.join().expect("the waiter panicked");
    Ok(())
}}"""


def last_stage(loop: str) -> str:
    return parts_of(loop)[-1].partition("=")[0]
