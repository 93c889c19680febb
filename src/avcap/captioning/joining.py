"""One caption from the models' n-best lists."""

from avcap.captioning.ensemble import Choose
from avcap.captioning.settings import Joining
from avcap.core.errors import UserError
from avcap.settings.scoring import MbrSettings


def make_chooser(settings: Joining, models: int) -> Choose:
    weights = settings.weights or (1.0,) * models
    if len(weights) != models:
        raise UserError(f"There are {len(weights)} weights for {models} models. Give one for each.")
    if (str(settings.utility).lower() == "cider") != (settings.idf is not None):
        raise UserError("--utility cider and --idf go together. --idf names captions, such as the training captions.")
    if models == 1 and settings.utility is None:
        return lambda lists: lists[0][0].caption

    # The metrics' compiled kernels take a second to import.
    from avcap.formats.captions import read_captions
    from avcap.search.mbr import choose, idf_of, make_utility

    idf_captions = read_captions(settings.idf).values() if settings.idf else ()
    utility = make_utility(settings.utility or "bleu", MbrSettings.model_validate({}), lambda: idf_of(idf_captions))
    return lambda lists: choose(zip(weights, lists, strict=True), utility, [settings.scale])[0]
