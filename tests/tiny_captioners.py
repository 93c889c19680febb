"""Tiny image-to-text models of several families. Their seeded weights are so large that captions depend on the clip."""

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

SIZE = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = {**SIZE, "image_size": 32, "patch_size": 8}
TEXT = {**SIZE, "vocab_size": 64, "bos_token_id": 4, "eos_token_id": 5, "pad_token_id": 0}
LLAMA = {**TEXT, "model_type": "llama"}
SQUARE = {"height": 32, "width": 32}
CHAT = (
    "{% for part in messages[0].content %}"
    "{{ part.text if part.type == 'text' else '<' + part.type + '>' }} {% endfor %}word0"
)


def _tokenizer(*marks, **roles):
    """Token 1 is the image's placeholder, 4 starts a text and 5 ends it."""
    marks = ["<unk>", "<image>", *(marks or ("<video>", "<spare>")), "<|im_start|>", "<end_of_utterance>"]
    words = [*marks, *(f"word{number}" for number in range(58))]
    tokenizer = Tokenizer(models.WordLevel({word: place for place, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(marks)
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, extra_special_tokens=roles)


def _save(folder, kind, config, *parts):
    torch.manual_seed(0)
    model = kind(config)
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.normal_(float(tensor.ndim == 1), 0.3)
    for part in (model, *parts):
        part.save_pretrained(folder)
    return folder


def smolvlm(folder):
    config = hf.SmolVLMConfig(vision_config=VISION, text_config=LLAMA, image_token_id=1, pad_token_id=0)
    tokenizer = _tokenizer("<fake_token_around_image>", "<global-img>")
    return _save(folder, hf.SmolVLMForConditionalGeneration, config, tokenizer)


def llava(folder):
    """A chat model that takes several images."""
    config = hf.LlavaConfig(vision_config=VISION, text_config=LLAMA, image_token_index=1, vision_feature_layer=-1)
    images = hf.CLIPImageProcessor(size=SQUARE, crop_size=SQUARE)
    processor = hf.LlavaProcessor(images, _tokenizer(), 8, "default", CHAT, num_additional_image_tokens=1)
    return _save(folder, hf.LlavaForConditionalGeneration, config, processor)


def qwen3_vl(folder):
    """A chat model that takes video, and writes the frames' times into its prompt."""
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 16}
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    config = hf.Qwen3VLConfig(
        vision_config={**vision, "num_position_embeddings": 16, "deepstack_visual_indexes": []},
        text_config={**TEXT, "num_key_value_heads": 2, "head_dim": 8, "rope_parameters": rope},
        image_token_id=1,
        video_token_id=2,
    )
    roles = {"image_token": "<image>", "video_token": "<video>"}
    tokenizer = _tokenizer(**roles, vision_start_token="<spare>", vision_end_token="<|im_start|>")
    images, videos = hf.Qwen2VLImageProcessor(patch_size=16), hf.Qwen3VLVideoProcessor()
    processor = hf.Qwen3VLProcessor(images, tokenizer, videos, chat_template=CHAT)
    return _save(folder, hf.Qwen3VLForConditionalGeneration, config, processor)


def git_video(folder):
    """No chat template, and a fixed number of frames."""
    config = hf.GitConfig(vision_config=VISION, **TEXT, num_image_with_embedding=6)
    processor = hf.GitProcessor(hf.CLIPImageProcessor(size=SQUARE, crop_size=SQUARE), _tokenizer())
    return _save(folder, hf.GitForCausalLM, config, processor)


def blip(folder):
    """No chat template, and one image."""
    config = hf.BlipConfig(vision_config=VISION, text_config={**TEXT, "sep_token_id": 5})
    processor = hf.BlipProcessor(hf.BlipImageProcessor(size=SQUARE), _tokenizer())
    return _save(folder, hf.BlipForConditionalGeneration, config, processor)


def vit_bert(folder):
    """An encoder and a decoder, with no processor of their own."""
    config = hf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        hf.ViTConfig(**VISION), hf.BertConfig(**TEXT), decoder_start_token_id=4, pad_token_id=0
    )
    return _save(folder, hf.VisionEncoderDecoderModel, config, hf.ViTImageProcessor(size=SQUARE), _tokenizer())
