"""Scoring with pycocoevalcap itself, for papers that must say they used it."""

import os
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any
from unicodedata import normalize

from avcap.core.errors import UserError
from avcap.metrics.language import ENGLISH, Tokenizer
from avcap.metrics.meteor.resources import installed_file

# Force an English locale: under a German one METEOR prints decimal commas, and under a Turkish one I lowers wrongly.
_LOCALE = [f"-Duser.{name}{use}={x}" for name, x in (("language", "en"), ("country", "US")) for use in ("", ".format")]
_JAVA = ["java", *_LOCALE, "-Dfile.encoding=UTF-8"]


class OfficialScorer:
    """Gives those of `metrics` that pycocoevalcap has. METEOR's Java process lives as long as this object."""

    def __init__(self, references: Mapping[str, Sequence[str]], metrics: Sequence[str], tokenizer: Tokenizer) -> None:
        if not shutil.which("java"):
            raise UserError(
                "Official scoring runs pycocoevalcap, which needs Java, and there is no java on PATH. Install it "
                "(conda install -c conda-forge openjdk), or use avcap's own metrics, which give the same scores."
            )
        self._metrics, self._tokenizer = metrics, tokenizer
        self._references = self._tokenize(references)
        self._meteor: Any = _start_meteor() if "meteor" in metrics else None

    def corpus(self, captions: Mapping[str, str]) -> dict[str, float]:
        from pycocoevalcap.bleu.bleu import Bleu
        from pycocoevalcap.cider.cider import Cider
        from pycocoevalcap.rouge.rouge import Rouge

        references = self._references
        results = self._tokenize({clip: [captions[clip]] for clip in references})
        bleus, _ = Bleu(4).compute_score(references, results, verbose=0)
        scores = {f"bleu{order}": score for order, score in enumerate(bleus, start=1)}
        for name, scorer in (("rouge_l", Rouge()), ("cider", Cider()), ("meteor", self._meteor)):
            if name in self._metrics:
                try:
                    scores[name], _ = scorer.compute_score(references, results)
                except (ValueError, OSError) as error:
                    if scorer is self._meteor:
                        scorer.lock.release()  # it fails with the lock held, and its destructor would then hang
                    raise UserError(f"pycocoevalcap failed to compute {name}: {error}") from error
        return {name: float(score) for name, score in scores.items() if name in self._metrics}

    def _tokenize(self, clips: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """pycocoevalcap's own tokeniser is for English. For other languages, its scorers get our tokens."""
        texts = [normalize("NFC", caption) for captions in clips.values() for caption in captions]
        lines = iter(
            java_tokenize(texts) if self._tokenizer is ENGLISH else map(" ".join, map(self._tokenizer.split, texts))
        )
        return {clip: list(islice(lines, len(captions))) for clip, captions in clips.items()}


def _java_environment() -> dict[str, str]:
    """_JAVA_OPTIONS overrides the command line, so if the user has set it, our options are appended to it too."""
    options = os.environ.get("_JAVA_OPTIONS")
    return dict(os.environ) | ({"_JAVA_OPTIONS": " ".join([options, *_JAVA[1:]])} if options else {})


def _start_meteor() -> Any:
    """pycocoevalcap's wrapper of the jar, built without its constructor, which takes no Java options."""
    from pycocoevalcap.meteor.meteor import METEOR_JAR, Meteor

    jar, pipe = installed_file(f"meteor/{METEOR_JAR}"), subprocess.PIPE
    command = [*_JAVA, "-Xmx2G", "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"]
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=jar.parent, env=_java_environment())
    meteor = Meteor.__new__(Meteor)
    meteor.meteor_p, meteor.lock = process, threading.Lock()
    return meteor


def java_tokenize(captions: Sequence[str]) -> list[str]:
    """Tokenise as pycocoevalcap's PTBTokenizer class does, with the same jar, options and list of punctuation.

    We avoid that class because it writes into site-packages, and a carriage return makes it mix up the clips.
    """
    from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

    jar = installed_file(f"tokenizer/{STANFORD_CORENLP_3_4_1_JAR}")
    command = [*_JAVA, "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    text = "".join(" ".join(caption.splitlines()) + "\n" for caption in captions)
    run = subprocess.run(
        command,
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=_java_environment(),
        check=False,
    )
    lines = run.stdout.split("\n")[:-1]
    if run.returncode or len(lines) != len(captions):
        raise UserError(f"pycocoevalcap's tokeniser failed: {run.stderr.strip()[-500:]}")
    return [" ".join(word for word in line.rstrip().split(" ") if word not in PUNCTUATIONS) for line in lines]
