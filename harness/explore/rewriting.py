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
    tool_seconds: dict[str, float] = field(default_factory=dict)
    """How long these tools take."""
    drops_other_sessions: bool = False
    judged_by: tuple[str, ...] = ()
    """The only invariants that apply, if the change may deprive the agent of something that the others assume."""

    def applied_to(self, data: Json) -> Json:
        script = [*self.first_steps, *data["script"]]
        if self.reply_seconds:
            script = [step | {"takes": self.reply_seconds} if mapping(step) else step for step in script]
        if self.tool_seconds:
            slow = {name: data["tools"][name] | {"takes": seconds} for name, seconds in self.tool_seconds.items()}
            data = data | {"tools": data["tools"] | slow}
        if self.drops_other_sessions:
            data = without(data, "sessions")
        if "" in self.sessions:
            return data | {"script": script} | self.sessions[""]
        return without(data, "user") | {"script": script, "sessions": data.get("sessions", {}) | self.sessions}
