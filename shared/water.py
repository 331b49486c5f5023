"""What the water does to a picture, worked out from its depth map. Colours are linear."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .noise import Waves, ramp
from .settings import Water

# Diffuse attenuation per metre at 600, 525 and 475 nm: Jerlov, Marine Optics (1976), table XXVII
ATTENUATION = {
    "ocean": (0.235, 0.043, 0.018),
    "shelf": (0.295, 0.116, 0.116),
    "coast": (0.30, 0.13, 0.17),
    "bay": (0.40, 0.31, 0.43),
    "estuary": (0.60, 0.78, 1.23),
}
_MIXED_SHARES = (0.04, 0.08, 0.18, 0.3, 0.4)
# A camera's red channel reaches well past 600 nm, where water itself absorbs more.
_EXTRA_RED = np.array([0.2, 0, 0])
_VEIL_GRADIENT = 1.2
_VEIL_PATH = 1.7  # Metres of water that colour the light of the haze
_OPEN_WATER = 100  # Metres; a ray that goes further has met nothing
LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)


@dataclass(frozen=True)
class Conditions:
    """One frame's water and light."""

    attenuation: np.ndarray  # Per metre, by channel
    turbidity: float
    daylight: np.ndarray  # Its colour at the reef, of luminance 1
    sun_share: float
    sun_angles: tuple[float, float]  # From the zenith, and around it
    lamp: bool
    veil: float  # Brightness of the haze over that of the reef
    caustics: float
    particles: int
    shadow: float  # Share of the light that is lost where something overhead hides the sun
    shadow_patches: Waves

    @property
    def sky(self) -> float:
        """Strength of the even light from all around."""
        return 0.25 if self.lamp else 1 - self.sun_share

    @property
    def extinction(self) -> np.ndarray:
        """Per metre from the camera, by channel. The lamp's light crosses the water twice."""
        return self.attenuation * (1 + self.lamp) + self.turbidity

    @classmethod
    def draw(cls, water: Water, rng: np.random.Generator) -> Self:
        mixed = rng.choice(list(ATTENUATION), p=_MIXED_SHARES)
        kind = {"mixed": mixed, "custom": "bay", "air": "bay"}.get(water.type, water.type)
        wet = water.type != "air"
        attenuation = (ATTENUATION[kind] + _EXTRA_RED) * rng.uniform(0.88, 1.12, 3) * wet
        lamp = bool(rng.random() < water.lamp_share)
        daylight = np.exp(-attenuation * rng.uniform(*water.depth_m) * (0.4 if lamp else 1))
        sun_share = rng.uniform(*water.sun)
        return cls(
            attenuation=attenuation.astype(np.float32),
            turbidity=rng.uniform(*water.turbidity) * wet,
            daylight=(daylight / (daylight @ LUMA)).astype(np.float32),
            sun_share=sun_share,
            sun_angles=(rng.uniform(0.1, 0.85), rng.uniform(0, 2 * np.pi)),  # Refraction keeps it within 49°
            lamp=lamp,
            veil=rng.uniform(0.6, 1.6),
            caustics=rng.uniform(*water.caustics) * sun_share * (wet and not lamp),
            particles=int(rng.integers(*water.particles, endpoint=True)) * wet,
            shadow=rng.uniform(0.75, 0.97) * (rng.random() < water.shadow_share),
            shadow_patches=Waves.draw(rng, 0.25, 1.2, count=5),
        )


def submerge(
    colour: np.ndarray,
    offsets: np.ndarray,
    position: np.ndarray,
    conditions: Conditions,
    rng: np.random.Generator,
    specks: np.ndarray | None = None,
) -> np.ndarray:
    """An (H, W, 3) render seen through water. `offsets` (H, W, 3) lead from the camera's position to each surface.

    `specks` is the (H, W) light of `Specks.picture`.
    """
    if conditions.shadow:
        patches = conditions.shadow_patches((offsets[..., :2] + position[:2]).clip(-_OPEN_WATER, _OPEN_WATER))
        shadowed = ramp(patches, 0.1, 0.6) * (np.abs(offsets[..., :2]).max(-1) < _OPEN_WATER)
        colour = colour * (1 - conditions.shadow * shadowed)[..., None]
    if not conditions.attenuation.any():
        return colour
    distance = np.sqrt(np.einsum("...i,...i", offsets, offsets))[..., None]
    if conditions.caustics:
        ripples = Waves.draw(rng, 0.08, 0.2, count=6)((offsets[..., :2] + position[:2]).clip(-1e3, 1e3))
        colour = colour * (1 + 3 * conditions.caustics * (np.exp(-3 * np.abs(ripples)) - 0.25))[..., None]
    transmission = np.exp(-distance * conditions.extinction)
    backscatter = 1 - np.exp(-distance * (conditions.turbidity + conditions.attenuation.mean()))
    on_seabed = distance[::4, ::4, 0] < _OPEN_WATER
    brightness = float(np.mean(colour[::4, ::4] @ LUMA, where=on_seabed | ~on_seabed.any()))
    veil = brightness * conditions.veil * np.exp(_VEIL_PATH * (conditions.attenuation.mean() - conditions.attenuation))
    # Haze is lit from above, so it brightens towards the surface.
    glow = np.exp(_VEIL_GRADIENT * np.maximum(offsets[..., 2:] / distance + 0.5, 0))
    picture = colour * transmission + veil * glow * backscatter
    if specks is not None:
        picture += brightness * specks[..., None]
    return picture * conditions.daylight
