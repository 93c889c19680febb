"""A tiny SigLIP, X-CLIP and BERT with seeded weights, saved as the hub has them."""

import torch
import transformers as hub
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from avcap.datasets.demo import demo_scenes

SIZE = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
SEEING = SIZE | {"image_size": 32, "patch_size": 8}
SENTENCES = sorted({caption for scene in demo_scenes() for caption in scene.captions()})
WORDS = ["<pad>", "<start>", "<unk>", *sorted({word for sentence in SENTENCES for word in sentence.split()}), "<end>"]
TEXT = SIZE | {"vocab_size": len(WORDS), "max_position_embeddings": 16, "bos_token_id": 1, "pad_token_id": 0}
TEXT |= {"eos_token_id": len(WORDS) - 1}


def _save(folder, model, processor, template):
    for tensor in model.parameters():
        tensor.data.add_(0.1 * torch.randn_like(tensor))  # so that no bias is zero
    tokenizer = Tokenizer(models.WordLevel({word: place for place, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = [(mark, WORDS.index(mark)) for mark in ("<start>", "<end>")]
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=marks)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return model.eval()


def save_siglip(folder):
    torch.manual_seed(0)
    model = hub.SiglipModel(hub.SiglipConfig(text_config=TEXT, vision_config=SEEING))
    return _save(folder, model, hub.SiglipImageProcessor(size={"height": 32, "width": 32}), "$A <end>")


def save_agreeing_siglip(folder):
    """With this seed, all texts point away from all pictures. Negating the text vectors makes the cosines positive."""
    model = save_siglip(folder)
    for tensor in model.text_model.head.parameters():
        tensor.data.neg_()
    model.save_pretrained(folder)
    return model


def save_xclip(folder):
    torch.manual_seed(0)
    across = {"mit_hidden_size": 16, "mit_intermediate_size": 24, "mit_num_attention_heads": 2}
    config = hub.XCLIPConfig(
        text_config=TEXT, vision_config=SEEING | across, projection_dim=16, prompt_num_attention_heads=2
    )
    return _save(folder, hub.XCLIPModel(config), hub.VideoMAEImageProcessor(), "<start> $A <end>")


def save_bert(folder):
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    size = SIZE | {"num_hidden_layers": 3, "initializer_range": 0.3, "max_position_embeddings": 64}
    hub.BertModel(hub.BertConfig(vocab_size=len(words), **size)).save_pretrained(folder)
    hub.BertTokenizer({word: at for at, word in enumerate(words)}, model_max_length=64).save_pretrained(folder)
