"""Writes a MIDI file in which each of FluidR3's instruments and effects plays at random, in turn."""

import random
import sys

import mido

SLOT_MS = 5000
_SUNG = {52, 53, 54, 85}  # choirs, which are voices
_EFFECTS = {1: range(120, 128), 2: (120, *range(122, 128)), 3: range(122, 128), 4: (122, 124, 125, 126)}
_EFFECTS |= {5: (122, 124, 125, 126), 6: (125,), 7: (125,)}
INSTRUMENTS = [(0, program) for program in range(128) if program not in _SUNG]
EFFECTS = [(bank, program) for bank, programs in _EFFECTS.items() for program in programs]


def phrase(rng, preset):
    """(milliseconds, message) of a melody, some of it in chords or with sliding pitch."""
    bank, program = preset
    yield 0, mido.Message("control_change", control=0, value=bank)
    yield 0, mido.Message("program_change", program=program)
    note = rng.randint(52, 68) if program >= 120 else rng.randint(42, 80)
    pace_ms, slides, chord = rng.choice([130, 250, 500, 1000]), rng.random() < 0.4, rng.random() < 0.25
    now = 0
    while now < SLOT_MS - 800:
        end = min(now + int(pace_ms * rng.uniform(0.4, 1.6)), SLOT_MS - 500)
        note = min(max(note + rng.randint(-4, 4), 36), 90)
        for key in (note, note + rng.choice([3, 4]), note + 7)[: 3 if chord else 1]:
            yield now, mido.Message("note_on", note=key, velocity=rng.randint(70, 127))
            yield end, mido.Message("note_off", note=key)
        start, finish = (slides * rng.randint(-8000, 8000) for _ in range(2))
        for time in range(now, end, 10):
            bend = start + (finish - start) * (time - now) // (end - now)
            yield time, mido.Message("pitchwheel", pitch=bend)
        now = end + rng.choice([0, 0, pace_ms // 2, 400])
    yield SLOT_MS - 10, mido.Message("control_change", control=120)


def main(path):
    rng, events = random.Random(0), []
    for slot, preset in enumerate(3 * INSTRUMENTS + 4 * EFFECTS):
        events += [(slot * SLOT_MS + time, message) for time, message in phrase(rng, preset)]
    song, last = mido.MidiFile(ticks_per_beat=500), 0  # a tick is then a millisecond
    track = song.add_track()
    for time, message in sorted(events, key=lambda event: event[0]):
        track.append(message.copy(time=time - last))
        last = time
    song.save(path)


if __name__ == "__main__":
    main(sys.argv[1])
