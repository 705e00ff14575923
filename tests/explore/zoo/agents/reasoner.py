"""ReAct with a scratchpad in one prompt, and the SDK's retries. OpenAI, not streamed."""

import json
import re

import openai

client = openai.OpenAI()
PROMPT = """Tools: pay_bill(bill), get_balance(account). Write "Thought:", then either "Action:" and "Action Input:"
with a JSON object, or "Final Answer:".

Question: """
MARKER = re.compile(r"^(Action|Final Answer)\s*[:：]\s*(.*)", re.MULTILINE)


class BadFormat(Exception):
    pass


def pay_bill(bill):
    return f"paid {bill}"


def get_balance(account):
    return f"{account} holds 20"


ACTIONS = {"pay_bill": pay_bill, "get_balance": get_balance}


def arguments_in(text):
    try:
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except ValueError:
        raise BadFormat("Action Input must be a JSON object.") from None


def act(name, arguments):
    try:
        return ACTIONS[name](**arguments)
    except Exception as error:
        return f"Error: {error!r}"


def solve(question):
    scratchpad = ""
    for _ in range(7):
        messages = [{"role": "user", "content": f"{PROMPT}{question}\n{scratchpad}"}]
        choice = client.chat.completions.create(model="gpt-4o", messages=messages, stop=["\nObservation:"]).choices[0]
        if choice.finish_reason != "stop" or choice.message.refusal:
            return "I cannot answer that."
        text = choice.message.content or ""
        try:
            marker = MARKER.search(text)
            if not marker:
                raise BadFormat("Write an Action or a Final Answer.")
            if marker[1] == "Final Answer":
                return text[marker.start(2) :].strip()
            if marker[2].strip() not in ACTIONS:
                raise BadFormat("There is no such tool.")
            text = text.partition("\nFinal Answer")[0]
            observation = act(marker[2].strip(), arguments_in(text[marker.end() :]))
        except BadFormat as error:
            observation = str(error)
        scratchpad += f"{text}\nObservation: {observation}\n"
    return "I ran out of steps."
