"""An agent that makes a tool call, then a separate call, and a model that gets it through `echo` tasks."""

from tests.support.model_server import Reply

TALKATIVE = """\
import anthropic

def solve(text):
    client, messages = anthropic.Anthropic(), [{"role": "user", "content": text}]
    asked = {"model": "claude-haiku-4-5", "max_tokens": 50}
    tools = [{"name": "split", "input_schema": {"type": "object"}}]
    use = client.messages.create(messages=messages, tools=tools, **asked).content[-1]
    result = {"type": "tool_result", "tool_use_id": use.id, "content": text.split()[1]}
    messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    client.messages.create(messages=messages, tools=tools, **asked)
    client.messages.create(messages=messages[:1], system="Check it.", **asked)
    return text.split()[1]
"""


def talk(request):
    is_first = "tools" in request.body and len(request.messages) == 1
    return Reply(tools=[("split", {"place": 1})]) if is_first else "Done."
