"""Features the usual way, in float32, a clip at a time. Each function loads its model and returns the work to time.

Leave these untuned. The networks take `windows`, each a list of PIL images.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

FFMPEG = ("ffmpeg", "-nostdin", "-v", "error", "-i")
C3D_LAYERS = {"1a": 64, "2a": 128, "3a": 256, "3b": 256, "4a": 512, "4b": 512, "5a": 512, "5b": 512}


def vgg16(weights, device):
    import timm
    import torch
    from torchvision import transforms

    model = timm.create_model(f"local-dir:{weights}", pretrained=True, num_classes=0).eval().to(device)
    normalise = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    prepare = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), normalise])
    return lambda windows: model(torch.stack([prepare(image) for (image,) in windows]).to(device))


def ffmpeg_jpegs(clip):
    """ffmpeg writes JPEGs at 24 a second, and every 16th is read back."""
    from PIL import Image

    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*FFMPEG, clip, "-vf", "fps=24,scale=224:224", "-q:v", "2", f"{folder}/%06d.jpg"], check=True)
        return [[Image.open(path).copy()] for path in sorted(Path(folder).iterdir())[::16]]


def siglip2(weights, device):
    from transformers import AutoImageProcessor, SiglipVisionModel

    processor, model = (
        AutoImageProcessor.from_pretrained(weights),
        SiglipVisionModel.from_pretrained(weights).to(device),
    )
    return lambda windows: model(**processor([image for (image,) in windows], return_tensors="pt").to(device))[1]


def xclip(weights, device):
    from transformers import AutoImageProcessor, XCLIPModel

    processor, model = AutoImageProcessor.from_pretrained(weights), XCLIPModel.from_pretrained(weights).to(device)
    return lambda windows: model.get_video_features(**processor(windows, return_tensors="pt").to(device)).pooler_output


def c3d_model():
    from torch import nn

    model, channels = nn.Sequential(), 3
    for name, width in C3D_LAYERS.items():
        model.add_module(f"conv{name}", nn.Conv3d(channels, width, 3, padding=1))
        model.add_module(f"relu{name}", nn.ReLU())
        if name not in ("3a", "4a", "5a"):
            model.add_module(f"pool{name}", nn.MaxPool3d((1, 2, 2) if name == "1a" else 2, ceil_mode=True))
        channels = width
    for name, layer in {"flatten": nn.Flatten(), "fc6": nn.Linear(8192, 4096), "relu6": nn.ReLU()}.items():
        model.add_module(name, layer)
    return model.eval()


def c3d(weights, device):
    import torch
    from torchvision.transforms.v2.functional import pil_to_tensor, resize

    model = c3d_model()
    model.load_state_dict(torch.load(weights))
    model.to(device)
    mean = torch.tensor([90.25, 97.66, 101.41])[:, None, None]

    def volume(images):
        frames = resize(torch.stack([pil_to_tensor(image) for image in images]), [128, 171], antialias=False)
        return (frames[..., 8:120, 29:141].flip(1) - mean).transpose(0, 1)

    return lambda windows: model(torch.stack([volume(images) for images in windows]).to(device))


def mfcc():
    """ffmpeg writes a WAV file, and python_speech_features reads it."""
    import python_speech_features
    from scipy.io import wavfile

    def features(clip):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([*FFMPEG, clip, "-vn", "-ac", "1", "-ar", "16000", f"{folder}/sound.wav"], check=True)
            rate, samples = wavfile.read(f"{folder}/sound.wav")
        frames = python_speech_features.mfcc(samples, rate, 0.05, 0.025, nfft=1024)
        return np.pad(frames, ((0, -len(frames) % 20), (0, 0)), "edge").reshape(-1, 260)

    return features
