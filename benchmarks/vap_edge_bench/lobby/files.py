"""Which of the corpora's files the scenes are made of. Training leaves them out."""

from dataclasses import dataclass
from pathlib import Path

READINGS = 30
LONG_READINGS = 8


@dataclass(frozen=True)
class SceneFiles:
    data: Path

    def reading(self, index: int) -> list[Path]:
        """Consecutive sentences by one reader: about 10 s at least, or 30 s for the `LONG_READINGS` first."""
        files = sorted(self.data.glob("speech/librispeech/*/*.opus"))
        return files[53 * index % max(len(files) - 20, 1) :][: 9 if index < LONG_READINGS else 4]

    def words(self, word: str = "*") -> list[Path]:
        return sorted(self.data.glob(f"speech/words/{word}/[01]*.opus"))

    @property
    def sounds(self) -> list[Path]:
        """ESC-10's fifth fold."""
        return sorted(self.data.glob("noise/events/*/5-*.opus"))

    @property
    def room(self) -> Path:
        return self.data / "rooms/DomesticLivingRoom.flac"

    def all(self) -> set[Path]:
        """But for the `report` recordings, and the second halves of the music and the scenes."""
        readings = (path for index in range(READINGS) for path in self.reading(index))
        return {*readings, *self.words(), *self.sounds, self.room}
