"""The example allocator with the faults that its arguments name, any number of them at once."""

import itertools
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3] / "examples"))

import allocator
from allocator import Json

FAULTS = sys.argv[1:]
COUNT = itertools.count(1)


def spoil_instruction(inst: Json, reply: Json, is_last: bool) -> None:
    if "second-store" in FAULTS:
        del reply["after"][1:]
    if "last-store" in FAULTS and is_last:
        reply["after"] = []
    if "tied-store" in FAULTS and any("tied" in it for it in inst["results"]):
        reply["after"] = []
    if "pure-store" in FAULTS and inst.get("pure"):
        reply["after"] = []
    if "second-load" in FAULTS:
        del reply["before"][1:2]
    if "roots" in FAULTS:
        reply["roots"] = []


class Faulty(allocator.Allocation):
    def instructions(self) -> Iterator[Json]:
        return (inst for block in self.function["blocks"] for inst in block["insts"])

    def provocations(self) -> set[str]:
        """Which of the conditions hold that a fault like `crash-if-tied` can name."""
        number = next(COUNT)
        holds = {
            "always": True,
            "fifth": number == 5,
            "most": number % 4 != 0,
            "tied": any("tied" in it for inst in self.instructions() for it in inst["results"]),
            "branches": len(self.function["blocks"]) > 1,
        }
        return {name for name, does in holds.items() if does}

    def reply(self) -> Json:
        provocations = self.provocations()
        deeds = {it.split("-if-")[0] for it in FAULTS if it.split("-if-")[-1] in provocations}
        if "hang" in deeds:
            time.sleep(600)
        if "dawdle" in deeds:
            time.sleep(0.2)
        if "crash" in deeds:
            raise AssertionError
        if "break-off" in deeds:
            print(json.dumps(super().reply())[:20], end="", flush=True)
            os.abort()
        if "garbage" in deeds:
            return {"blocks": []}
        if "refuse" in deeds:
            return {"refused": "too hard"}
        if "skip" in deeds:
            return {"unsupported": "not for me"}
        reply = super().reply()
        if "forget" in deeds:
            for inst in (inst for block in reply["blocks"] for inst in block["insts"]):
                inst["after"] = []
        return reply

    def block(self, block: Json) -> Json:
        reply = super().block(block)
        for index, (inst, placed) in enumerate(zip(block["insts"], reply["insts"], strict=True)):
            spoil_instruction(inst, placed, index + 2 == len(block["insts"]))
        return reply

    def prologue(self) -> list[Json]:
        code = super().prologue()
        return [it for it in code if it["op"] != "copy" or "parameters" not in FAULTS]

    def edge(self, edge: Json) -> list[Json]:
        return [] if "edges" in FAULTS else super().edge(edge)


allocator.main(Faulty)
