"""A talking kiosk: it answers what was said, ducks under the user's voice, and stops when interrupted.

docs/tutorial.md explains it, and starts what it needs: the service, a recogniser and `vap-edge transcribe`.
Usage: python examples/kiosk.py [SOCKET]
"""

import io
import shutil
import subprocess
import sys

import soundfile

from vap_edge import Client, Loudspeaker, VapEdgeError

TRAINS = (
    "The airport express leaves from platform four every fifteen minutes, and you can buy a ticket from "
    "the machines beside the main entrance, or from the office upstairs, which is open until midnight."
)
ANSWERS = {"airport": TRAINS, "train": TRAINS, "ticket": "A single costs nine dollars.", "stop": "All right."}


def answer(question: str) -> str:
    known = (reply for word, reply in ANSWERS.items() if word in question.lower())
    return next(known, "You can ask me about trains and tickets.")


def main(socket: str | None = None) -> None:
    if not shutil.which("espeak-ng"):
        sys.exit("espeak-ng not found: sudo apt-get install espeak-ng")
    with Client(socket) as client, Loudspeaker(socket) as loudspeaker:
        for message in client:
            if message.type == "utterance":
                reply = answer(message.text)
                print(f"user: {message.text}\nkiosk: {reply}", flush=True)
                wav = subprocess.check_output(["espeak-ng", "--stdout"], input=reply.encode())
                samples, rate = soundfile.read(io.BytesIO(wav))
                said = loudspeaker.say(samples, rate, answers=message).wait()
                if said.interrupted:
                    print(f"(stopped after {said.heard_s:.1f} s)", flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except VapEdgeError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
