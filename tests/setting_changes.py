"""For every setting: another value, and the rules that it reruns in a project that uses the setting."""

NOTHING = set()
LATE = {"tune_late", "mbr_system"}
MEMORY = {"memory_system", "generate_memory"}
TABLE = {"table", "page"}
SCORES = TABLE | {"scores"}
MBR = SCORES | LATE
SEARCH = MBR | {"generate_system"}
TRAINING = SEARCH | {"train_system"}
SELECTION = TRAINING | {"selection"}
SOUND_FEATURES = TRAINING | {"features_shard"}
NETWORK_FEATURES = SOUND_FEATURES | {"weights"}
SOUND = SELECTION | {"audio_shard", "status", "features_shard"}
PICTURES = SELECTION | {"frames_shard", "status"}
MEDIA = SOUND | {"frames_shard"}

# Local clips with a split of their own.
CHANGES = {
    "experiment": ("other", SELECTION),
    "keep_frames": ("true", {"frames_shard"}),
    "device": ("cpu", NOTHING),
    "precision": ("float32", NETWORK_FEATURES),
    "systems": ("[colour, colour+mfcc]", SCORES),
    "seeds": ("[1]", TRAINING),
    "sweep": ("{search.beam: [3]}", SEARCH),
    "evaluate_on": (
        "{other: {clips: data/clips.csv, captions: data/captions.csv}}",
        MEDIA - {"selection", "train_system", "tune_late"} | {"selection_elsewhere"},
    ),
    "report.best_by": ("meteor", TABLE),
    "published": ("{source: a paper, encoders: {}, results: []}", TABLE),
    "report.splits": ("val", SCORES),
    "dataset.name": ("other", MEDIA | {"weights"}),
    "dataset.clips": ("data/reversed.csv", NOTHING),
    "dataset.captions": ("data/edited.csv", SELECTION),
    "dataset.columns": ('{"caption":"tags"} dataset.captions=data/tagged.csv', SELECTION),
    "dataset.splits": ("data/resplit.csv", SELECTION),
    "dataset.leave_out": ("[clip0]", SELECTION),
    "dataset.leave_out_silent": ("true", SELECTION),
    "dataset.tag_filter": ("true dataset.clips=data/tagged.csv", SELECTION),
    "dataset.max_video_loss": ("0.5", {"status"}),
    "dataset.max_sound_loss": ("0.5", {"status"}),
    "encoders.colour.model": ("toy_encoders:Stalling", NETWORK_FEATURES),
    "encoders.colour.weights": ("elsewhere", NETWORK_FEATURES),
    "encoders.colour.window": ("2", NETWORK_FEATURES),
    "encoders.colour.stride": ("2", NETWORK_FEATURES),
    "encoders.colour.max_vectors": ("2", NETWORK_FEATURES),
    "encoders.mfcc.frames_per_vector": ("4", SOUND_FEATURES),
    "encoders.mfcc.padded": ("true encoders.mfcc.model=whisper", NETWORK_FEATURES),
    "encoders.mfcc.depth": ("2 encoders.mfcc.model=whisper", NETWORK_FEATURES),
    "encoders.mfcc.assignment_share": ("0.1", TRAINING),
    "encoders.mfcc.augment": ("false", TRAINING),
    "encoders.mfcc.pool": ("mean", TRAINING),
    "encoders.mfcc.codebook_size": ("8", TRAINING),
    "encoders.mfcc.pca": ("4", TRAINING),
    "encoders.mfcc.scaling": ("none", TRAINING),
    "encoders.mfcc.layer": ("none", TRAINING),
    "model.decoder": ("show_and_tell", TRAINING),
    "model.fusion": ("naive", TRAINING),
    "model.options": ("{heads: 2}", NOTHING),  # only a user's own class reads them
    "model.projection": ("3", TRAINING),
    "model.cells": ("3", TRAINING),
    "model.embedding": ("3", TRAINING),
    "model.attention": ("3", TRAINING),
    "model.hidden_layer": ("false", TRAINING),
    "model.dropout": ("0.01", TRAINING),
    "model.feature_dropout": ("0.01", TRAINING),
    "model.modality_dropout": ("0.01", TRAINING),
    "training.seed": ("1", TRAINING),
    "training.optimiser": ("rmsprop", TRAINING),
    "training.learning_rate": ("1e-5", TRAINING),
    "training.weight_decay": ("0", TRAINING),
    "training.label_smoothing": ("0.01", TRAINING),
    "training.averaging": ("0", TRAINING),
    "training.batch_clips": ("3", TRAINING),
    "training.captions_per_clip": ("3", TRAINING),
    "training.max_epochs": ("3", TRAINING),
    "training.patience": ("1", TRAINING),
    "training.patience_updates": ("3", TRAINING),
    "training.select_by": ("rouge_l", TRAINING),
    "training.min_word_count": ("7", TRAINING),
    "training.max_words": ("3", TRAINING),
    "search.nbest": ("3", SEARCH),
    "search.beam": ("3", SEARCH),
    "search.max_words": ("3", SEARCH),
    "mbr.utilities": ("[bleu, cider]", MBR),
    "mbr.scale": ("0.7", MBR),
    "mbr.scales": ("[0.7]", MBR),
    "mbr.length_normalisation": ("0.7", MBR),
    "mbr.bleu_smoothing": ("0.7", MBR),
    "scoring.metrics": ("[cider, bleu1]", SCORES),
    "scoring.tokenizer": ("unicode", SCORES),
    "scoring.official": ("true", SCORES),
    "scoring.bootstrap_samples": ("10", SCORES),
    "scoring.confidence": ("0.9", SCORES),
    "scoring.seed": ("1", SCORES),
}

# Clips from an archive, with sound from a site, an id map, a seeded split and pre-training.
WITH_DOWNLOADS = {
    "pretraining": ("{first: {captions: edited.txt}}", SELECTION),
    "training.fine_tuning_rate": ("1e-5", TRAINING),
    "dataset.layout": ("plain", SOUND),
    "dataset.id_map": ("swapped.txt", SELECTION),
    "dataset.media": ("other.tar", PICTURES | {"archive"}),
    "dataset.media_sha256": ("a" * 64, PICTURES | {"archive"}),
    "dataset.sound": ("video", SOUND),
    "dataset.youtube_url": ("http://127.0.0.1:1/{id}", SOUND | {"download_shard"}),
    "dataset.val_share": ("0.5", SELECTION),
    "dataset.test_share": ("0.5", SELECTION),
    "dataset.split_seed": ("1", SELECTION),
    "dataset.keep_videos_together": ("false", SELECTION),
    "download.cookies": ("cookies.txt", SOUND | {"download_shard"}),
    "download.attempt": ("2", SOUND | {"download_shard"}),
    "download.videos_per_minute": ("1", NOTHING),
    "download.retries": ("1", NOTHING),
    "download.backoff_seconds": ("1", NOTHING),
    "download.timeout_seconds": ("1", NOTHING),
    "download.max_height": ("240", NOTHING),
}

# The preset `modern`, with further texts.
TEXT_READERS = TRAINING | MEMORY | {"tower_weights", "embed_texts"}
WITH_TEXTS = {
    "texts.captions": ("[more.txt, data/captions.csv]", TEXT_READERS | {"gather_texts"}),
    "texts.exact": ("101", TEXT_READERS),
    "texts.guide": ("../towers/../towers/xclip", TEXT_READERS),
    "memory.nbest": ("3", MBR | MEMORY),
    "memory.sharpness": ("3", MBR | MEMORY),
}

# Imported features.
WITHOUT_VIDEOS = {"dataset.videos": ("true dataset.media=videos", MEDIA - LATE)}


def assignments(key, changes):
    """A value may bring further settings, after a space."""
    value, _ = changes[key]
    return f"{key}={value}".split(" ") if "=" in value else [f"{key}={value}"]
