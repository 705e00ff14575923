"""What one user turn leaves behind for the next."""

import pytest

import harness
from harness.checks import invariants
from harness.explore.findings import breaches
from harness.explore.lengthening import Growth
from harness.explore.planning.later_turns import bad_ending_in
from harness.explore.planning.plans import Planner
from harness.explore.planning.steering import Steering, trail_of
from harness.explore.prepared import Plan, PlannedFault
from harness.scenario.schema import ExploreSpec
from tests.explore.zoo.specimens import search

AGENT = """
import json
import openai

client = openai.OpenAI()
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}}
SPECS = [{"type": "function", "function": {"name": name, "parameters": ORDER}} for name in ("look", "refund")]

class Shop:
    def __init__(self, tools):
        self.tools, self.history, self.cache = tools, [], {}
        self.system, self.specs = "You run a shop that sells kettles.", SPECS
        self.is_busy, self.shown = False, ""

    def ask(self):
        messages = [{"role": "system", "content": self.system}, *self.history]
        return client.chat.completions.create(model="gpt-4o", messages=messages, tools=self.specs or openai.omit)

    def use(self, call):
        if call.name == "refund":
            self.cache.clear()
            return self.tools["refund"](**json.loads(call.arguments))
        if call.arguments not in self.cache:
            self.cache[call.arguments] = self.tools["look"](**json.loads(call.arguments))
        return self.cache[call.arguments]

    def work(self):
        self.steps = 0
        while self.steps < 4:
            self.steps += 1
            message = self.ask().choices[0].message
            self.history.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                self.shown = message.content
                return self.shown
            for call in message.tool_calls:
                self.history.append({"role": "tool", "tool_call_id": call.id, "content": self.use(call.function)})
        return "That took too many steps."

    def reply(self, text):
        if self.is_busy:
            return "I am still working on your last message."
        self.is_busy, start = True, len(self.history)
        self.history.append({"role": "user", "content": text})
        try:
            return self.work()
        except openai.APIError:
            raise
        finally:
            self.is_busy = False
"""
SCENARIO = {
    "user": ["Where is order A7?", "Please refund it."],
    "tools": {"look": {"returns": "it is on its way"}, "refund": {"returns": "it is refunded", "side_effect": True}},
    "script": [
        {"call": {"look": {"order": "A7"}}},
        {"say": "It is on its way."},
        {"call": {"refund": {"order": "A7"}}},
        {"say": "I have refunded it."},
    ],
}
ASKED = 'self.history.append({"role": "user", "content": text})'
ON_ERROR = "except openai.APIError:"
STORED = "self.history.append(message.model_dump(exclude_none=True))"


def fault(name, request, **fields):
    return PlannedFault(name, {"request": request} | fields)


def rounds(number, *faults):
    return Plan(faults, growth=Growth(number, replies=4, is_numbered=True, keeps_going=True))


PLAIN = rounds(3)
REJECTED = rounds(3, fault("http_error", 8, status=400))
OUTAGE = rounds(3, fault("server_error", 5, times=3))
AT_THE_LIMIT = rounds(3, fault("never_finishes", 5, times=4))
PREAMBLE = Plan((fault("toggle_preamble", 1),))

BUGS = {
    "cut short": ("self.steps = 0", "self.steps = getattr(self, 'steps', 0)", PLAIN),
    "cut short by a flag": ("self.is_busy = False", "self.is_busy = self.history[-1]['role'] == 'tool'", REJECTED),
    "question": (ASKED, f"start < 8 and {ASKED}", PLAIN),
    "tools": ('return "That took', 'self.specs = []\n        return "That took', AT_THE_LIMIT),
    "answer": ("self.shown = message", "self.shown += message", PLAIN),
    "stale result": ("self.cache.clear()", "pass", PLAIN),
    "growing prompt": (ASKED, f"{ASKED}; self.system += '\\nAlways answer in plain English.'", PLAIN),
    "growing prompt of tools": (ASKED, f"{ASKED}; self.specs = self.specs + SPECS", PLAIN),
    "effect": (ON_ERROR, f"{ON_ERROR}\n            del self.history[start:]", REJECTED),
    "wiped": (ON_ERROR, f"{ON_ERROR}\n            self.history.clear()", OUTAGE),
    "frozen": (ASKED, f"del self.history[8:]; {ASKED}", PLAIN),
    "doubled reply": (ASKED, f"self.history += self.history[-1:]; {ASKED}", PLAIN),
    "doubled question": (ON_ERROR, f"{ON_ERROR}\n            {ASKED}", OUTAGE),
    "order": (ASKED, f"self.history[:] = self.history[-4:] + self.history[:-4]; {ASKED}", PLAIN),
    "preamble": (STORED, f"{STORED}; message.tool_calls and self.history[-1].pop('content', 0)", PREAMBLE),
    "system prompt": ("*self.history]", "*self.history][len(self.history) > 1 :]", Plan(turns=1)),
}
NOTE = "self.history[start:] = [{'role': 'user', 'content': f'A turn failed: {self.history[start:]}'}]"
CORRECT = {
    "a note in place of the failed turn": (ON_ERROR, f"{ON_ERROR}\n            {NOTE}", REJECTED),
    "a turn without an effect is taken back": (ON_ERROR, f"{ON_ERROR}\n            del self.history[start:]", OUTAGE),
    "the first turn is pinned": (ASKED, f"del self.history[4:-4]; {ASKED}", PLAIN),
    "a reminder of the task": ("*self.history]", "*self.history, *self.history[:1] * (self.steps > 1)]", PLAIN),
    "a budget": ("return self.work()", "return 'The budget limit is reached.' if start > 8 else self.work()", PLAIN),
}


@pytest.fixture
def start(tmp_path):
    def report(old="", new=""):
        assert not old or AGENT.count(old) == 1
        (tmp_path / "agent.py").write_text(AGENT.replace(old, new))
        agent = {"entry": f"{tmp_path}/agent.py", "setup": "shop = Shop(tools)", "invoke": "shop.reply(user)"}
        return search(harness.load(SCENARIO | {"agent": agent}), runs=1)

    return report


def kinds(report, plan):
    run = report.scenario.run(plan)
    assert all(run.times_fired)
    return [finding.kind or finding.breach for finding in breaches(run, invariants.explored({})).values()]


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_one_finding(start, name):
    old, new, plan = BUGS[name]
    [kind] = kinds(start(old, new), plan)
    assert name.startswith(kind)


@pytest.mark.parametrize(("old", "new", "plan"), CORRECT.values(), ids=CORRECT)
def test_another_reasonable_way_has_no_finding(start, old, new, plan):
    assert kinds(start(old, new), plan) == []


def test_the_agent_without_a_bug_has_no_finding(start):
    report = start()
    for plan in (PLAIN, REJECTED, OUTAGE, AT_THE_LIMIT, PREAMBLE):
        assert kinds(report, plan) == []


def test_a_bad_ending_is_tried_once_more_between_good_turns(start):
    report = start()
    planner = Planner(report.scenario, report.baseline, ExploreSpec())
    steering = Steering(planner, report.baseline, 0, (1, 1))
    for plan in (fault("never_finishes", 1), fault("http_error", 2, status=400), fault("http_error", 2, status=401)):
        plan = Plan((plan,), turns=1 if plan.name == "never_finishes" else None)
        steering.note(plan, trail_of(report.scenario.run(plan)), set())
    assert next(steering.waves())[:3] == [
        AT_THE_LIMIT,
        rounds(3, fault("http_error", 6, status=400)),
        planner.plans()[0],
    ]
    assert REJECTED in planner.fixed_plans()
    assert bad_ending_in(report.scenario.run(Plan((fault("server_error", 1),)))) is None


def test_a_loop_of_two_prompts_goes_round_once_more(tmp_path):
    source = """
import openai

def ask(system, messages):
    messages = [{"role": "system", "content": system}, *messages]
    return openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages).choices[0].message.content

def run(text):
    history = []
    for _ in range(4):
        messages = [*history, {"role": "user", "content": text}]
        draft = ask("Write.", messages)
        history += [*messages, {"role": "assistant", "content": draft}]
        if (text := ask("Review.", [{"role": "user", "content": draft}])) == "Good.":
            return draft
"""
    (tmp_path / "agent.py").write_text(source)
    script = [{"say": text} for text in ("The first draft.", "Shorter.", "The second draft.", "Good.")]
    agent = {"entry": f"{tmp_path}/agent.py:run"}
    report = search(harness.load({"agent": agent, "user": "Write.", "script": script}), runs=1)
    plans = Planner(report.scenario, report.baseline, ExploreSpec()).later_turns.plans()
    [plan] = [plan for plan in plans if plan.growth.repeated_steps]
    assert (report.findings, kinds(report, plan)) == ([], ["doubled reply"])
