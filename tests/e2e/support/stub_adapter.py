"""An ACP adapter for tests: `stub_adapter.py DIR [FLAG...]`.

It appends every prompt to DIR/prompts.jsonl and every request to DIR/requests.jsonl, then obeys the
prompt's directives in order:

    [[say TEXT]]       send TEXT as two chunks
    [[run COMMAND]]    ask permission, then run COMMAND and say its output, or say `refused`
    [[reply TEXT]]     as `run`, with the prompt's own `message send` for TEXT
    [[wait NAME]]      create DIR/NAME.reached, and wait for DIR/NAME to exist or for a cancel
    [[hang]]           start a child, write both ids to DIR/hang.reached, and ignore everything
    [[print TEXT]]     write TEXT to the protocol's stream as it is
    [[flood]]          write a line that never ends
    [[fail TEXT]]      answer with an error
    [[exit STATUS]]    complain, and end the program

Flags: `no-load` cannot load sessions, `forgetful` has lost them, `locked` needs a login, and `broken`
exits at once.
"""

import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

Message = dict[str, Any]
DIRECTIVE = re.compile(r"\[\[(\w+) ?(.*?)\]\]", re.DOTALL)
SEND_COMMAND = re.compile(r"^.* message send .*\nyour reply\n.*\n\)\"", re.MULTILINE)
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")
]


class Refusal(Exception):
    """Its arguments are a JSON-RPC error's code and message."""


def write(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


class Adapter:
    def __init__(self, directory: Path, flags: list[str]) -> None:
        self.directory = directory
        self.flags = flags
        self.session = f"session-{os.getpid()}"
        self.inbox: queue.Queue[Message] = queue.Queue()
        self.cancelled = threading.Event()

    def log(self, name: str, entry: object) -> None:
        with (self.directory / name).open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")

    def listen(self) -> None:
        for line in sys.stdin:
            message = json.loads(line)
            if message.get("method") == "session/cancel":
                self.cancelled.set()
            else:
                self.inbox.put(message)

    def update(self, kind: str, /, **fields: object) -> None:
        write(
            method="session/update",
            params={"sessionId": self.session, "update": {"sessionUpdate": kind, **fields}},
        )

    def say(self, text: str) -> None:
        for chunk in (text[:2], text[2:]):
            self.update("agent_message_chunk", content={"type": "text", "text": chunk})

    def run(self, command: str) -> None:
        call = {"toolCallId": str(time.monotonic_ns())}
        self.update("tool_call", **call, title=command, kind="execute", rawInput={"command": command})
        asked = {"sessionId": self.session, "toolCall": call, "options": OPTIONS}
        write(id="ask", method="session/request_permission", params=asked)
        if self.inbox.get()["result"]["outcome"].get("optionId") != "allow_once":
            self.say("refused")
            return
        done = subprocess.run(
            ["sh", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        self.update("tool_call_update", **call, status="completed")
        self.say(done.stdout + done.stderr)

    def wait(self, gate: str) -> None:
        (self.directory / f"{gate}.reached").touch()
        while not (self.directory / gate).exists() and not self.cancelled.wait(0.02):
            pass

    def hang(self) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        child = subprocess.Popen(["sleep", "120"])
        (self.directory / "ids").write_text(f"{os.getpid()} {child.pid}")
        (self.directory / "ids").rename(self.directory / "hang.reached")
        child.wait()

    def obey(self, prompt: str) -> Message:
        self.log("prompts.jsonl", prompt)
        for verb, argument in DIRECTIVE.findall(prompt) or [("say", "ok")]:
            if verb == "say":
                self.say(argument)
            elif verb == "run":
                self.run(argument)
            elif verb == "reply":
                self.run(SEND_COMMAND.findall(prompt)[0].replace("your reply", argument))
            elif verb == "wait":
                self.wait(argument)
            elif verb == "hang":
                self.hang()
            elif verb == "print":
                print(argument, flush=True)
            elif verb == "flood":
                sys.stdout.write("x" * (40 << 20))
            elif verb == "fail":
                raise Refusal(-32603, argument)
            elif verb == "exit":
                print("out of cheese", file=sys.stderr, flush=True)
                os._exit(int(argument))
            if self.cancelled.is_set():
                self.cancelled.clear()
                return {"stopReason": "cancelled"}
        return {"stopReason": "end_turn"}

    def answer(self, method: str, params: Message) -> Message:
        if method == "initialize":
            abilities = {"loadSession": "no-load" not in self.flags}
            return {
                "protocolVersion": 1,
                "agentCapabilities": abilities,
                "authMethods": [{"id": "key", "name": "Key"}],
            }
        if method == "authenticate":
            self.flags.remove("locked")
            return {}
        if "locked" in self.flags:
            raise Refusal(-32000, "Authentication required")
        if method == "session/new":
            return {"sessionId": self.session}
        if method == "session/load":
            if "forgetful" in self.flags:
                raise Refusal(-32002, "Resource not found")
            self.session = params["sessionId"]
            self.say("replayed history")
            return {}
        return self.obey(params["prompt"][0]["text"])

    def serve(self) -> None:
        if "broken" in self.flags:
            sys.exit("cannot find module")
        print("a launcher's banner", flush=True)
        threading.Thread(target=self.listen, daemon=True).start()
        while True:
            request = self.inbox.get()
            self.log("requests.jsonl", request)
            try:
                write(id=request["id"], result=self.answer(request["method"], request["params"]))
            except Refusal as refusal:
                write(id=request["id"], error={"code": refusal.args[0], "message": refusal.args[1]})


if __name__ == "__main__":
    Adapter(Path(sys.argv[1]), sys.argv[2:]).serve()
