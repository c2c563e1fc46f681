from support.testbed import bed  # noqa: F401
