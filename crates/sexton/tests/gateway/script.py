"""Scripts on the providers' own SDKs, which know nothing of Sexton. The first argument names one."""

import json
import os
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai

# Without these the SDKs would call the hosted services.
for variable in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
    assert os.environ[variable].startswith("http://127.0.0.1:")
gpt, claude = openai.OpenAI(), anthropic.Anthropic()
HELLO = [{"role": "user", "content": "What is the capital of France?"}]
API_ERRORS = (openai.APIError, anthropic.APIError)


def chat(model, stream, limit=100, client=gpt, **more):
    reply = client.chat.completions.create(
        model=model, messages=HELLO, stream=stream, max_completion_tokens=limit, **more
    )
    if stream:
        return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
    return reply.choices[0].message.content


def respond(model, stream, limit=100, client=gpt, **more):
    reply = client.responses.create(
        model=model, input=HELLO, stream=stream, max_output_tokens=limit, **more
    )
    if stream:
        return "".join(it.delta for it in reply if it.type == "response.output_text.delta")
    return reply.output_text


def message(model, stream, limit=100, client=claude, **more):
    request = {"model": model, "messages": HELLO, "max_tokens": limit, **more}
    if stream:
        with client.messages.stream(**request) as events:
            return events.get_final_text()
    return client.messages.create(**request).content[0].text


def failure(call, *arguments, **more):
    try:
        call(*arguments, **more)
    except API_ERRORS as error:
        return error
    raise AssertionError(f"{call} with {arguments} did not fail")


def refused(status, words, call, *arguments, **more):
    error = failure(call, *arguments, **more)
    assert error.status_code == status and words in error.message, error
    assert error.request.headers["x-stainless-retry-count"] == "0"
    assert error.type, error.body


def many(model):
    """200 calls, 16 at a time, half of them streamed."""

    def call(number):
        (chat, respond, message)[number % 3](model, number % 2 == 1)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(call, range(200)))


def every_kind(provider):
    for call in (chat, respond, message):
        assert [call("short", False), call("short", True)] == ["on", "on"]
    assert gpt.embeddings.create(model="short", input=["a"]).data[0].embedding == [0.5]
    assert [model.id for model in gpt.models.list()] == ["short"]
    assert claude.messages.count_tokens(model="short", messages=HELLO).input_tokens == 10

    options = {"stream": True, "stream_options": {"include_usage": True}, "messages": HELLO}
    chunks = gpt.chat.completions.create(model="pauses", **options)
    # The provider sends the rest only once the first chunk has arrived here.
    next(chunks)
    urllib.request.urlopen(f"{provider}/release")
    assert list(chunks)[-1].usage.completion_tokens == 5

    # As text, a picture of this size would be far over the budget.
    data = "A" * 2_000_000
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    tool = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}
    seeing = [{"role": "user", "content": [picture]}]
    gpt.chat.completions.create(model="short", messages=seeing, tools=[tool])
    source = {"type": "base64", "media_type": "application/pdf", "data": data}
    reading = [{"role": "user", "content": [{"type": "document", "source": source}]}]
    claude.beta.messages.create(model="short", messages=reading, max_tokens=100)
    assert chat("small", False, openai.omit) == "on"
    print(json.dumps(dict(os.environ)))


def bad_calls():
    hosted = [{"type": "web_search"}]
    refused(400, "the tool `web_search`", respond, "short", False, tools=hosted)
    refused(400, "did not count it", respond, "short", True, previous_response_id="resp_1")
    refused(400, "`service_tier: priority`", chat, "short", False, service_tier="priority")
    refused(400, "`background`", respond, "short", False, background=True)
    refused(400, "`max_completion_tokens` must be", chat, "short", False, -1)
    refused(404, "is not passed on", gpt.images.generate, prompt="A cat")
    gateway = os.environ["SEXTON_GATEWAY_URL"]
    for call, client, version in ((chat, gpt, "/v1"), (message, claude, "")):
        refused(400, "price of", call, "unpriced", False)
        refused(400, "`model` must be", call, "a\0b", False)
        refused(413, "32 MiB", call, "short", False, extra_body={"more": "x" * (33 << 20)})
        other = client.with_options(base_url=f"{gateway}/other{version}")
        refused(403, "does not name `other`", call, "short", False, client=other)
        guess = client.with_options(api_key=client.api_key[:-4])
        refused(401, "API key is not", call, "short", True, client=guess)
    for call in (chat, message):
        assert "Incorrect API key: ***" in failure(call, "denies", False).message


def too_late():
    for call in (chat, respond, message):
        refused(401, "has ended", call, "short", False)
    refused(401, "has ended", claude.messages.count_tokens, model="short", messages=HELLO)


def bad_providers():
    for call, client in ((chat, gpt), (respond, gpt), (message, claude)):
        for model in ("breaks", "ends-early"):
            assert "Sexton: " in failure(call, model, True).message
        impatient = client.with_options(timeout=2, max_retries=0)
        assert "timed out" in failure(call, "stalls", False, client=impatient).message
    with gpt.chat.completions.create(
        model="stalls-midway", messages=HELLO, max_tokens=100, stream=True
    ) as chunks:
        next(chunks)


def one(model, limit="100"):
    print(chat(model, False, int(limit)))


def tries(name):
    """Fails twice, and finds each time that the keys of its earlier tries are dead."""
    with open(name, "a+") as keys:
        keys.seek(0)
        earlier = keys.read().split()
        print(gpt.api_key, file=keys)
    for key in earlier:
        refused(401, "has ended", chat, "short", False, client=gpt.with_options(api_key=key))
    chat("short", False)
    sys.exit(len(earlier) < 2)


def real_model():
    """Prints what the model says that the calls have used."""
    request = {"model": "tiny", "messages": HELLO, "max_tokens": 20}
    usages = [gpt.chat.completions.create(**request).usage]
    options = {"stream": True, "stream_options": {"include_usage": True}}
    usages.append(list(gpt.chat.completions.create(**request, **options))[-1].usage)
    used = [(usage.prompt_tokens, usage.completion_tokens) for usage in usages]
    asking = {"model": "tiny", "input": HELLO[0]["content"], "max_output_tokens": 20}
    usages = [gpt.responses.create(**asking).usage]
    usages.append(list(gpt.responses.create(**asking, stream=True))[-1].response.usage)
    used += [(usage.input_tokens, usage.output_tokens) for usage in usages]
    with claude.messages.stream(**request) as events:
        replies = [events.get_final_message()]
    for reply in [*replies, claude.messages.create(**request)]:
        assert "Paris" in reply.content[0].text
        usage = reply.usage
        used.append((usage.input_tokens + usage.cache_read_input_tokens, usage.output_tokens))
    print(json.dumps(used))


def story():
    messages = [{"role": "user", "content": "Tell a long story."}]
    while True:
        list(gpt.chat.completions.create(model="tiny", messages=messages, stream=True))


globals()[sys.argv[1]](*sys.argv[2:])
