"""The UNet and the FPN."""

import segmentation_models_pytorch as smp
import timm
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional

from ...shared.errors import UserError, suggestion
from .recipes import Design

STRIDE = 32
LEAST_CONTRAST = 0.02  # Keeps the noise of a blank frame from being stretched into texture.


def _body(design: Design) -> smp.Unet | smp.FPN:
    common = {"encoder_name": f"tu-{design.encoder}", "encoder_weights": None, "classes": 1 + design.separates}
    if design.architecture == "fpn":
        return smp.FPN(**common)
    if not design.slim:
        return smp.Unet(**common)
    unet = smp.Unet(**common, decoder_channels=(128, 64, 32, 16, 16))
    del unet.decoder.blocks[-1]
    return unet


class Network(nn.Module):
    """(N, 3, H, W) in [0, 1], with sides that STRIDE divides, to logits (N, 1 or 2, H, W): mask, then distance."""

    mean: Tensor
    spread: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        # timm would also take a hub address here, and a model file must not be able to name one.
        if design.encoder.split(".")[0] not in timm.list_models() or ":" in design.encoder:
            raise UserError(f"timm has no encoder '{design.encoder}'. {suggestion(design.encoder, timm.list_models())}")
        self.design = design
        try:
            self.body = _body(design)
        except (ValueError, RuntimeError) as error:
            raise UserError(f"{design.encoder} cannot serve as an encoder ({error}). Try resnet34.") from error
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1), persistent=False)

    def load_pretrained_encoder(self) -> None:
        try:
            pretrained = timm.create_model(self.design.encoder, pretrained=True, features_only=True)
        except Exception as error:  # The hub's client, its HTTP library and timm each raise their own kinds.
            raise UserError(
                f"Could not fetch pretrained weights for {self.design.encoder} ({error}). Connect to the internet "
                "once, copy the Hugging Face cache from a machine that has them, or pass --no-pretrained."
            ) from error
        self.body.encoder.model.load_state_dict(pretrained.state_dict())

    def forward(self, images: Tensor) -> Tensor:
        if self.design.standardise:
            centred = images - images.mean((2, 3), keepdim=True)
            inputs = centred / (centred.square().mean((1, 2, 3), keepdim=True).sqrt() + LEAST_CONTRAST)
        else:
            inputs = (images - self.mean) / self.spread
        logits = self.body(inputs).float()
        if logits.shape[2:] == images.shape[2:]:
            return logits
        return functional.interpolate(logits.contiguous(), images.shape[2:], mode="bilinear")
