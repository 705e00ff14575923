from tests.world.tripwire import tripwire  # noqa: F401
