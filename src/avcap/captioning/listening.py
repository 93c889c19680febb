"""Listening to a file for its speech and its sounds. Each result goes into the journal, and is never computed twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, takewhile

from avcap.captioning.status import tell
from avcap.core.clips import Source, Unavailable
from avcap.core.keys import digest
from avcap.formats.journal import Journal
from avcap.hearing.settings import HearingSettings
from avcap.hearing.sounds import SoundEvent, SoundTagger
from avcap.hearing.speech import Passage, Transcriber, speech_key
from avcap.hearing.transcript import Word
from avcap.hearing.weights import NotDownloaded, classifier_folder, weights_key, whisper_folder
from avcap.media.audio import read_audio
from avcap.media.samples import Samples
from avcap.settings.hardware import Hardware

VERSION = 1  # raise it when the same settings give other labels
OPTIONS = {"speech": "--speech-model FOLDER or --no-speech", "sounds": "--sounds FOLDER or --sounds none"}


@dataclass
class Heard:
    words: list[Word] = field(default_factory=list)
    sounds: list[list[SoundEvent]] = field(default_factory=list)  # for each part of the file; empty if not tagged
    is_transcribed: bool = False
    is_silent: bool = False
    loss: Unavailable | None = None  # why the audio track could not be read


class Listener:
    """A model that the user named must be there. If a default one cannot be downloaded, the run goes on without it."""

    def __init__(self, settings: HearingSettings, hardware: Hardware) -> None:
        self._fetchers: dict[str, Callable[[], object]] = {}  # of the tasks that are wanted, and still possible
        self._keys: dict[str, str] = {}
        if not settings.no_speech:
            self._fetchers["speech"] = lambda: whisper_folder(settings.speech_model)
            self._keys["speech"] = speech_key(settings.language, settings.speech_model)
        if settings.sounds.lower() != "none":
            self._fetchers["sounds"] = lambda: classifier_folder(settings.sounds)
            self._keys["sounds"] = digest([weights_key(settings.sounds), VERSION])
        for task, setting in (("speech", "speech_model"), ("sounds", "sounds")):
            if task in self._fetchers and setting in settings.model_fields_set:
                self._fetchers[task]()
        runtime = hardware.start()
        self._transcriber = Transcriber(runtime, settings.language, settings.speech_model)
        self._tagger = SoundTagger(runtime, settings.sounds)
        self._precision, self.key = hardware.precision, digest(self._keys)

    def recall(self, journal: Journal, content: str, starts: Sequence[float]) -> Heard | None:
        """What an earlier run heard, or None if there is still some listening to do. Parts begin at `starts`."""
        if not self._keys:
            return Heard()
        track = journal.get(self._track_entry(content, starts))
        if track is None:
            return None
        heard = self._collect(journal, content, starts, track)
        if track == "sound":
            for task, is_done in (("speech", heard.is_transcribed), ("sounds", bool(heard.sounds))):
                if task in self._fetchers and not is_done:  # its model could not be downloaded last time
                    with self._doing_without(task):
                        self._fetchers[task]()
                        return None
        return heard

    def listen(
        self, journal: Journal, content: str, starts: Sequence[float], source: Source, reached: Callable[[float], None]
    ) -> Heard:
        """`reached` is called with the seconds heard so far."""
        try:
            samples = read_audio(source)
            track = "silent" if samples.is_silent else "sound"
        except Unavailable as cause:
            if cause.status == "lost":
                return Heard(loss=cause)
            track = "absent"
        if track == "sound" and "speech" in self._fetchers:
            with self._doing_without("speech"):
                self._transcribe(journal, self._entry("speech", content), samples, reached)
        if track == "sound" and "sounds" in self._fetchers:
            with self._doing_without("sounds"):
                for entry, (start, end) in self._sound_entries(content, starts).items():
                    if journal.get(entry) is None:
                        reached(start)
                        journal.update({entry: self._tagger.events(samples, start, end)})
        journal.update({self._track_entry(content, starts): track})
        return self._collect(journal, content, starts, track)

    def _transcribe(self, journal: Journal, entry: str, samples: Samples, reached: Callable[[float], None]) -> None:
        if not journal.get(entry):
            done = _passages(journal, entry)
            for number, passage in enumerate(self._transcriber.passages(samples, done), start=len(done)):
                journal.update({f"{entry} {number}": passage})
                if passage.words:
                    reached(passage.words[-1].end)
            journal.update({entry: True})

    def _collect(self, journal: Journal, content: str, starts: Sequence[float], track: str) -> Heard:
        heard = Heard(is_silent=track == "silent")
        if "speech" in self._keys and journal.get(entry := self._entry("speech", content)):
            heard.words = [word for passage in _passages(journal, entry) for word in passage.words]
            heard.is_transcribed = True
        if "sounds" in self._keys and None not in (parts := [*map(journal.get, self._sound_entries(content, starts))]):
            heard.sounds = [[SoundEvent(*event) for event in part] for part in parts]
        return heard

    @contextmanager
    def _doing_without(self, task: str) -> Iterator[None]:
        try:
            yield
        except NotDownloaded as error:
            del self._fetchers[task]
            tell(f"Cannot download {error.model}, so `{task}` stays empty. Run again later, or add {OPTIONS[task]}.")

    def _entry(self, task: str, content: str) -> str:
        return digest([self._keys[task], self._precision, content], length=24)

    def _track_entry(self, content: str, starts: Sequence[float]) -> str:
        """It is written last, and says whether the audio track is absent, is silent or has sound."""
        return digest([self.key, self._precision, content, starts], length=24)

    def _sound_entries(self, content: str, starts: Sequence[float]) -> dict[str, tuple[float, float | None]]:
        """Each part is tagged alone, so that a scene never gets its neighbour's sounds."""
        entry = self._entry("sounds", content)
        return {f"{entry} {start} {end}": (start, end) for start, end in zip(starts, [*starts[1:], None], strict=True)}


def _passages(journal: Journal, entry: str) -> list[Passage]:
    stored = takewhile(bool, (journal.get(f"{entry} {number}") for number in count()))
    return [Passage([Word(*word) for word in words], language) for words, language in stored]
