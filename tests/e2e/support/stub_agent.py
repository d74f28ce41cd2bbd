"""A plain terminal agent for tests: `stub_agent.py DIR`. It shows its prompt only while idle.

It appends every prompt to DIR/prompts.jsonl, then obeys the prompt's directives in order:

    [[say TEXT]]       print TEXT, with `\\n` as a line break
    [[cat NAME]]       print the file DIR/NAME
    [[wait NAME]]      create DIR/NAME.reached, and wait for DIR/NAME to exist or for an interrupt
    [[send FLAGS]]     run the prompt's own `message send` with FLAGS, in DIR; log it to DIR/sends.jsonl
    [[sh COMMAND]]     run a shell command in DIR and print its output
    [[hang]]           create DIR/hang.reached, and ignore everything from then on
    [[exit STATUS]]    end the program

A prompt with no directive is answered with `ok`.
"""

import json
import os
import re
import select
import shlex
import signal
import subprocess
import sys
import tty
from pathlib import Path

READY = "stub> "
PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
INTERRUPTS = (b"\x1b", b"\x03")
DIRECTIVE = re.compile(r"\[\[(\w+) ?(.*?)\]\]", re.DOTALL)
ADDRESS_FLAG = re.compile(r"(--(?:channel|bot|target|thread-id|topic-id))[ =]'?([\w:.@-]+)")


def show(text: str) -> None:
    sys.stdout.buffer.write(text.replace("\n", "\r\n").encode())
    sys.stdout.buffer.flush()


class Agent:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.unread = b""
        self.draft = b""
        self.prompts: list[str] = []
        self.address: dict[str, str] = {}

    def log(self, name: str, entry: object) -> None:
        with (self.directory / name).open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")

    def listen(self, timeout: float | None) -> bool:
        """Takes in what was typed. True if that held an interrupt."""
        if not select.select([0], [], [], timeout)[0]:
            return False
        typed = os.read(0, 1 << 16)
        if not typed:
            sys.exit(0)
        self.unread += typed
        interrupted = False
        while self.unread:
            if self.unread.startswith(PASTE_START):
                pasted, ended, rest = self.unread[len(PASTE_START) :].partition(PASTE_END)
                if not ended:
                    break
                self.unread = rest
                self.draft += pasted.replace(b"\r", b"\n")
                show(pasted.replace(b"\r", b"\n").decode())
                continue
            key, self.unread = self.unread[:1], self.unread[1:]
            if key in INTERRUPTS:
                interrupted, self.draft = True, b""
            elif key == b"\r":
                self.submit()
            else:
                self.draft += key
                os.write(1, key)
        return interrupted

    def submit(self) -> None:
        prompt, self.draft = self.draft.decode(), b""
        if prompt:
            show("\n")
            self.log("prompts.jsonl", prompt)
            self.prompts.append(prompt)

    def wait(self, gate: str) -> bool:
        (self.directory / f"{gate}.reached").touch()
        while not (self.directory / gate).exists():
            if self.listen(0.02):
                return False
        return True

    def run(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, cwd=self.directory, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )

    def send(self, flags: str) -> None:
        own = shlex.split(flags)
        address = [word for flag, value in self.address.items() if flag not in own for word in (flag, value)]
        done = self.run(["clisbot", "message", "send", *address, *own])
        self.log("sends.jsonl", {"status": done.returncode, "output": done.stdout + done.stderr})

    def hang(self) -> None:
        (self.directory / "hang.reached").touch()
        while os.read(0, 1 << 16):
            pass
        sys.exit(0)

    def obey(self, prompt: str) -> None:
        _, has_command, command = prompt.partition("message send")
        if has_command:
            self.address = dict(reversed(ADDRESS_FLAG.findall(command.partition("[[")[0])))
        for verb, argument in DIRECTIVE.findall(prompt) or [("say", "ok")]:
            if verb == "say":
                show(argument.replace("\\n", "\n") + "\n")
            elif verb == "cat":
                show((self.directory / argument).read_text(encoding="utf-8") + "\n")
            elif verb == "wait" and not self.wait(argument):
                return
            elif verb == "send":
                self.send(argument)
            elif verb == "sh":
                show(self.run(["sh", "-c", argument]).stdout)
            elif verb == "hang":
                self.hang()
            elif verb == "exit":
                sys.exit(int(argument))

    def serve(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        tty.setraw(0)
        show("\x1b[?2004h")
        while True:
            show(READY)
            while not self.prompts:
                self.listen(None)
            while self.prompts:
                self.obey(self.prompts.pop(0))


if __name__ == "__main__":
    Agent(Path(sys.argv[1])).serve()
