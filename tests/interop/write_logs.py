"""Has the real Inspect, OpenTelemetry and OpenInference packages log one run, in their environment."""

import json
import os
import sys
from pathlib import Path

os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
ARGUMENTS = {"a": 2, "b": 3}


def inspect_logs():
    import inspect_ai
    from inspect_ai import dataset, model, scorer, solver, tool

    @tool.tool
    def add():
        async def execute(a: int, b: int):
            """Add two numbers.

            Args:
                a: One.
                b: The other.
            """
            return a + b

        return execute

    for format in ("eval", "json"):
        outputs = [
            model.ModelOutput.for_tool_call("mockllm/model", "add", ARGUMENTS),
            model.ModelOutput.from_content("mockllm/model", "It is 5."),
        ]
        for output in outputs:
            output.usage = model.ModelUsage()  # or it fetches a tokenizer to count with
        steps = [solver.use_tools(add()), solver.generate()]
        task = inspect_ai.Task([dataset.Sample("2+3?", target="5")], solver=steps, scorer=scorer.includes())
        mock = model.get_model("mockllm/model", custom_outputs=outputs)
        inspect_ai.eval(task, model=mock, log_dir=f"inspect-{format}", log_format=format, display="none")


def gen_ai(provider):
    from opentelemetry.util.genai import types
    from opentelemetry.util.genai.handler import TelemetryHandler

    handler = TelemetryHandler(tracer_provider=provider)
    call = [types.ToolCallRequestPart(arguments=ARGUMENTS, name="add", id="c1")]
    messages = [
        types.InputMessage("user", [types.TextPart("2+3?")]),
        types.InputMessage("assistant", call),
        types.InputMessage("tool", [types.ToolCallResponsePart(response=5, id="c1")]),
    ]
    for asked, parts in ((messages[:1], call), (messages, [types.TextPart("It is 5.")])):
        with handler.inference("openai", request_model="small") as chat:
            chat.input_messages, chat.input_tokens = asked, 9
            chat.output_messages = [types.OutputMessage("assistant", parts, "stop")]
        if parts is call:
            with handler.tool("add", tool_call_id="c1") as tool:
                tool.arguments, tool.tool_result = ARGUMENTS, 5


def openinference(provider):
    import openai
    from openinference.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument(tracer_provider=provider)
    client, messages = (
        openai.OpenAI(base_url=sys.argv[1], api_key="dummy"),
        [{"role": "user", "content": "2+3?"}],
    )
    reply = client.chat.completions.create(model="small", messages=messages).choices[0].message
    messages += [reply, {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "5"}]
    client.chat.completions.create(model="small", messages=messages)


def spans(work):
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, kept = TracerProvider(), InMemorySpanExporter()
    with Path(f"{work.__name__}-console").open("w") as console:
        for exporter in (kept, ConsoleSpanExporter(out=console)):
            provider.add_span_processor(SimpleSpanProcessor(exporter))
        with provider.get_tracer("app").start_as_current_span("request"):
            work(provider)
    Path(f"{work.__name__}-otlp").write_text(
        json.dumps(MessageToDict(encode_spans(kept.get_finished_spans())))
    )


if __name__ == "__main__":
    inspect_logs()
    spans(gen_ai)
    spans(openinference)
