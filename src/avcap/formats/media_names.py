"""Finding media files by suffix, and deriving clip ids from their names."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from avcap.core.file_names import readable

VIDEO_SUFFIXES = """.mp4 .avi .mkv .webm .mov .m4v .mpg .mpeg .ts .mts .m2ts .flv .wmv .3gp .ogv .mxf .gif .vob .m2v
    .m2t .mpe .f4v .asf .3g2 .divx .dv .rm .rmvb .qt .ogm .wtv .nut .ivf .y4m .h264 .h265 .hevc .mjpeg .mjpg .apng"""
SOUND_SUFFIXES = """.wav .flac .mp3 .ogg .oga .opus .m4a .aac .aif .aiff .wma .mka .aifc .ac3 .eac3 .dts .amr .caf .au
    .mp2 .m4b .wv .ape .weba .w64 .spx"""
IMAGE_SUFFIXES = """.jpg .jpeg .png .webp .bmp .tif .tiff .heic .heif .hif .avif .jfif .jpe .mpo .jp2 .ppm .pgm .pbm
    .tga .qoi"""
# Among files with the same stem, such as a video and its thumbnail, the one with the lowest rank is the clip.
SUFFIX_RANKS = {
    suffix: rank
    for rank, suffixes in enumerate((VIDEO_SUFFIXES, SOUND_SUFFIXES, IMAGE_SUFFIXES))
    for suffix in suffixes.split()
}
SUFFIXES_LISTED = 10


def media_stem(name: str) -> str:
    """Strip a media suffix such as `.mp4`. Any other suffix is kept."""
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and f"{dot}{suffix}".lower() in SUFFIX_RANKS else name


def name_media(paths: list[str]) -> dict[str, str]:
    """Map clip id -> path for the media among relative `paths`. The id is the stem, or the path if stems collide."""
    stems = {path: media_stem(path) for path in sorted(paths) if "/." not in f"/{path}"}
    ranks = {path: SUFFIX_RANKS[path[len(stem) :].lower()] for path, stem in stems.items() if stem != path}
    best: dict[str, int] = {}
    for path, rank in ranks.items():
        best[stems[path]] = min(rank, best.get(stems[path], rank))
    names = {path: stems[path].rpartition("/")[2] for path, rank in ranks.items() if rank == best[stems[path]]}
    name_counts, stem_counts = Counter(names.values()), Counter(stems[path] for path in names)
    ids = {
        path: name if name_counts[name] == 1 else stems[path] if stem_counts[stems[path]] == 1 else path
        for path, name in names.items()
    }
    while len(set(ids.values())) < len(ids):  # the path a.mp4 is also the stem of a.mp4.mkv
        counts = Counter(ids.values())
        ids = {path: name if counts[name] == 1 else path for path, name in ids.items()}
    return {readable(name): path for path, name in ids.items()}


def name_files(files: Iterable[Path]) -> dict[str, Path]:
    """Map clip id -> path for files named on a command line. The id is the stem, or the path if stems collide."""
    distinct = list(dict.fromkeys(Path(os.path.relpath(file)) for file in files))
    stems = Counter(file.stem for file in distinct)
    stems.update(file.as_posix() for file in distinct if file.suffix)  # a.mp4 is also the stem of a.mp4.mkv
    return {readable(file.stem if stems[file.stem] == 1 else file.as_posix()): file for file in distinct}


def find_media(folder: Path, tell: Callable[[str], None] = lambda _: None) -> dict[str, str]:
    """Map clip id -> relative path for all media under `folder`. `tell` is called with a summary of skipped files."""
    paths: list[str] = []
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [] if real in visited else sorted(name for name in folders if not name.startswith("."))
        if real not in visited:
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
            paths.extend(prefix + name for name in files)
        visited.add(real)
    visible = (path for path in paths if "/." not in f"/{path}")
    if others := Counter(Path(path).suffix.lower() or "without any" for path in visible if media_stem(path) == path):
        counts = [f"{count} {suffix}" for suffix, count in sorted(others.items(), key=lambda x: (-x[1], x[0]))]
        listed = ", ".join(counts[:SUFFIXES_LISTED]) + (", ..." if len(counts) > SUFFIXES_LISTED else "")
        files_text = "1 file" if others.total() == 1 else f"{others.total()} files"
        tell(readable(f"Passed over {files_text} in {folder} with no media suffix: {listed}."))
    return name_media(paths)
