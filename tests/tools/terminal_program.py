#!/usr/bin/env python3
"""A plain terminal program with the quirks that real ones have.

It shows `› ` when idle. Each prompt is appended to `prompts.jsonl` in the working directory, and
its last line is a `;`-separated script: `say TEXT`, `lines N`, `await FILE`, `hang FILE`, `spin FILE`,
`later FILE`, `env`, `id`, `exit CODE`. Those that name a file go on once it exists.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import select
import sys
import threading
import time
import tty
from collections.abc import Iterator
from pathlib import Path

PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"


def show(text: str) -> None:
    sys.stdout.buffer.write(text.replace("\n", "\r\n").encode())
    sys.stdout.buffer.flush()


def record(name: str, value: str) -> None:
    with open(name, "a", encoding="utf-8") as file:
        file.write(json.dumps(value) + "\n")


def keys() -> Iterator[bytes]:
    """Single bytes, and each bracketed paste as one piece."""
    held = b""
    while chunk := os.read(0, 65536):
        held += chunk
        while held:
            if held.startswith(PASTE_START):
                if PASTE_END not in held:
                    break
                paste, _, held = held.partition(PASTE_END)
                yield paste
            else:
                yield held[:1]
                held = held[1:]


def menu(typed: Iterator[bytes], title: str, options: list[str]) -> None:
    rows = [f"{'›' if n == 1 else ' '} {n}. {label}" for n, label in enumerate(options, 1)]
    show("\n".join(["\x1b[2J\x1b[H" + title, "", *rows, ""]))
    key = next(typed)
    record("choices.jsonl", options[int(key) - 1 if key.isdigit() else 0])
    show("\x1b[2J\x1b[H")


def prompts(typed: Iterator[bytes], paste_window: float, placeholder: str) -> Iterator[str]:
    draft, pasted_at = "", 0.0
    show("› ")
    for key in typed:
        if key == b"\r" and time.monotonic() - pasted_at >= paste_window:
            yield draft.rstrip("\n")
            draft = ""
            show("\n\n› ")
        elif key == b"\x15":
            draft = ""
            show("\r\x1b[K› ")
        elif key != b"\x1b":
            text = key.removeprefix(PASTE_START).decode().replace("\r", "\n")
            pasted_at = time.monotonic() if key.startswith(PASTE_START) else pasted_at
            draft += text
            show((placeholder or text).replace("\n", "\n  "))


def wait_for(name: str) -> Iterator[int]:
    tick = 0
    while not Path(name).exists():
        tick += 1
        yield tick
        time.sleep(0.02)


def report_later(name: str) -> None:
    for _ in wait_for(name):
        pass
    show("\n\n• The background task is done.\n\n› ")


def play(verb: str, argument: str, session: str) -> None:
    match verb:
        case "say":
            show("\n\n• " + argument.replace("\\n", "\n  "))
        case "lines":
            show("\n\n• Lines:" + "".join(f"\n  line {n}" for n in range(int(argument))))
        case "await" | "hang":
            show("\n\n• Waiting.\n")
            for _ in wait_for(argument):
                if verb == "await" and select.select([0], [], [], 0)[0]:
                    return
        case "spin":
            show("\n\n\n")
            for tick in wait_for(argument):
                show(f"\x1b[A\r\x1b[K✶ Frobnicating ({tick})\n› ")
            show("\r\x1b[K\x1b[A\x1b[K")
        case "later":
            threading.Thread(target=report_later, args=[argument], daemon=True).start()
        case "env":
            show("\n\n• " + "\n  ".join(f"{name}={value}" for name, value in os.environ.items()))
        case "id" | "/status":
            show(f"\n\n• Session {session}")
        case "exit":
            show("\nout of cheese\n")
            sys.exit(int(argument))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--session", default=f"own-{os.getpid()}")
    parser.add_argument("--menus", nargs="*", default=[], choices=["update", "trust", "theme"])
    parser.add_argument("--paste-window", type=float, default=0.0)
    parser.add_argument("--placeholder", default="")
    options = parser.parse_args()
    if options.session == "forgotten":
        sys.exit("No saved session found")
    tty.setraw(0)
    show("\x1b[?2004h")
    typed = keys()
    menus = {
        "update": ["Update now (runs `npm install -g`)", "Skip", "Skip until next version"],
        "trust": ["Trust and continue", "Quit"],
        "theme": ["Dark", "Light"],
    }
    for name in options.menus:
        menu(typed, name, menus[name])
    for prompt in prompts(typed, options.paste_window, options.placeholder):
        record("prompts.jsonl", prompt)
        for step in re.split(r";\s*", prompt.rpartition("\n")[2]):
            verb, _, argument = step.partition(" ")
            play(verb, argument, options.session)


if __name__ == "__main__":
    main()
