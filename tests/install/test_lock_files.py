import re

from support.command import REPOSITORY


def test_lock_files_name_no_mirror():
    texts = [path.read_text() for path in [REPOSITORY / "Cargo.lock", *REPOSITORY.glob("requirements/*.txt")]]
    addresses = {address for text in texts for address in re.findall(r"\w+://[^\s\"]+", text)}
    assert addresses == {"https://github.com/rust-lang/crates.io-index"}
