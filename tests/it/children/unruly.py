"""The example allocator, made to misbehave in the way that its first argument names.

With a folder as its second argument, it and its own children each leave a file there that is named
for their process id.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3] / "examples"))

import allocator
from allocator import Json

HOW = sys.argv[1]


def leave_trace(pid: int) -> None:
    for folder in sys.argv[2:]:
        (Path(folder) / str(pid)).touch()


def misbehave(reply: Json) -> Json:
    if HOW == "hang":
        leave_trace(subprocess.Popen(["sleep", "600"]).pid)
        # This one has a session of its own, and its parent is gone.
        script = "sleep 600 >/dev/null & echo $!"
        leave_trace(int(subprocess.check_output(["sh", "-c", script], start_new_session=True)))
        time.sleep(600)
    elif HOW == "crash":
        raise RuntimeError("out of <luck> & ideas")
    elif HOW == "abort":
        os.abort()
    elif HOW == "memory":
        bytearray(1 << 30)
    elif HOW == "garbage":
        sys.stdout.buffer.write(b"\xff\x1b[2J]]> not JSON\n")
    elif HOW == "refuse":
        return {"refused": "too hard"}
    elif HOW == "unsupported":
        return {"unsupported": "not for me"}
    elif HOW == "chatter":
        print("thinking\n" * 20000, file=sys.stderr)
    elif HOW == "no-spills":
        for block in reply["blocks"]:
            for inst in block["insts"]:
                inst["after"] = []
    return reply


class Unruly(allocator.Allocation):
    def reply(self) -> Json:
        reply = super().reply()
        # Only on some functions, so that a campaign shows that it goes on afterwards.
        provoked = '"tied"' in json.dumps(self.function["blocks"])
        return misbehave(reply) if provoked else reply


leave_trace(os.getpid())
leave_trace(os.getppid())
allocator.main(Unruly)
