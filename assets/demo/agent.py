#!/usr/bin/python3
"""The demo's agent. Like a real one, it sends the conversation to its model and runs the tools that the model calls.

It speaks Anthropic's Messages API, so the gateway records its turn and its calls. The model is a mock on the host
that follows script.toml.
"""

import http.client
import json
import os
import signal
import subprocess
import sys
import time

# The prompt is for the presenter's shell. `bash -c` would not pass PS1 on to it.
os.environ.update(PYTHONDONTWRITEBYTECODE="1", PROMPT_COMMAND=r"PS1='\[\e[1;33m\]you\[\e[0m\] \w $ '")


def show(tool, argument):
    print(f"\033[2m{tool}\033[0m \033[1m{argument}\033[0m", flush=True)


def bash(command):
    show("Bash", command)
    return f"exit code {subprocess.call(['bash', '-c', command])}"


def read(file_path):
    show("Read", file_path)
    with open(file_path) as file:
        text = file.read()
    print(text, end="")
    return text


def edit(file_path, old, new):
    show("Edit", file_path)
    with open(file_path) as file:
        text = file.read()
    with open(file_path, "w") as file:
        file.write(text.replace(old, new))
    print(f"\033[31m- {old}\n\033[32m+ {new}\033[0m")
    return "done"


TOOLS = {"Bash": bash, "Read": read, "Edit": edit}


def use(call):
    result = {"type": "tool_result", "tool_use_id": call["id"]}
    try:
        return result | {"content": TOOLS[call["name"]](**call["input"])}
    except (OSError, UnicodeError) as error:  # the presenter may have changed the project
        print(error)
        return result | {"content": str(error), "is_error": True}


model = http.client.HTTPSConnection("model.demo.test")


def ask(messages):
    body = json.dumps({"model": "scripted-model", "tools": [{"name": name} for name in TOOLS], "messages": messages})
    headers = {"Authorization": "Bearer " + os.environ["MODEL_KEY"], "Content-Type": "application/json"}
    while True:
        try:
            model.request("POST", "/v1/messages", body, headers)
            return json.load(model.getresponse())["content"]
        except (OSError, ValueError, KeyError, http.client.HTTPException):  # a pause cuts the network
            model.close()
            time.sleep(1)


signal.signal(signal.SIGINT, signal.SIG_DFL)
print("\033[1;7m SCRIPTED AGENT \033[0m The agent and its model follow a script.")
print("The commands, the cage, the refusals and the record are real.")
print(f"\n\033[1;33m❯\033[0m \033[1m{sys.argv[1]}\033[0m", flush=True)
conversation = [{"role": "user", "content": sys.argv[1]}]
while True:
    remark, *calls = ask(conversation)
    print(f"\n\033[35m●\033[0m {remark['text']}")
    conversation.append({"role": "assistant", "content": [remark, *calls]})
    conversation.append({"role": "user", "content": [use(call) for call in calls]})
