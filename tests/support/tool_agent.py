"""An agent that calls a model, and its tools, with the standard library alone."""

TOOL_AGENT = """\
import json, os, urllib.request

def solve(text):
    messages = [{"role": "user", "content": text}]
    while True:
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json.dumps({"model": "small", "messages": messages}).encode(),
            {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"},
        )
        messages.append(json.load(urllib.request.urlopen(request))["choices"][0]["message"])
        if not (calls := messages[-1].get("tool_calls")):
            return messages[-1]["content"]
        messages += [{"role": "tool", "tool_call_id": call["id"], "content": "found"} for call in calls]
"""
