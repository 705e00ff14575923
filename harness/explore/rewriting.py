"""How a plan changes what the users say, written out as the scenario's own keys."""

from dataclasses import dataclass, field

from harness.base.json_data import Json, mapping, without


@dataclass(frozen=True)
class Rewrite:
    description: str
    """A line for a finding's report."""
    sessions: dict[str, Json]
    """The keys of each session that changes or is new. The scenario's own `user` is the session with no name."""
    first_steps: list[Json] = field(default_factory=list)
    """They come before the script."""
    reply_seconds: float = 0
    """How long each reply takes, so that turns overlap in a known way."""

    def applied_to(self, data: Json) -> Json:
        script = [*self.first_steps, *data["script"]]
        if self.reply_seconds:
            script = [step | {"takes": self.reply_seconds} if mapping(step) else step for step in script]
        if "" in self.sessions:
            return data | {"script": script} | self.sessions[""]
        return without(data, "user") | {"script": script, "sessions": data.get("sessions", {}) | self.sessions}
