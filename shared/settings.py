"""Every scene setting, declared once. Panels, files, `--set`, validation and the reference derive from this."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from .declaration import Colour, IntRange, Numbers, Points, Range, setting, specs
from .errors import UserError, suggestion

SHARE = (0, 1)
_SCULPTED = ("shell.sculpted", True)
_TRANSECT = ("transect.enabled", True)
MAX_OYSTERS = 20_000  # Blender's object index ends at 32,767, and the user's own oysters need room too

# The hinge, five points along one side, the lip, and five back along the other side. The outline, σ1, d, roundness,
# apex and width are what `oysterforge fit` gives for the eight scanned valves of mjoshi07/Underwater-Robotics.
# fmt: off
_OUTLINE = (
    (0.019, 0.0), (-0.003, 0.124), (0.221, 0.289), (0.543, 0.379), (0.87, 0.339), (0.986, 0.144),
    (0.979, 0.0), (0.986, -0.144), (0.87, -0.339), (0.543, -0.379), (0.221, -0.289), (-0.003, -0.124),
)
# fmt: on


@dataclass(frozen=True)
class Shell:
    """The shape and surface of an oyster. Ranges are drawn for each shell."""

    length_mm: Range = setting((60.0, 120.0), "Hinge to lip, of grown oysters", (2, 400), "mm", main=True)
    mu1: float = setting(0.0, "μ1: mean shift of the control points, which skews the shell", (-300, 300), main=True)
    sigma1: float = setting(83.0, "σ1: spread of the control points, which makes layers ragged", (0, 400), main=True)
    mu2: float = setting(
        0.0, "μ2: mean shift of the knots, which moves the bulk along the shell", (-300, 300), main=True
    )
    sigma2: float = setting(15.0, "σ2: spread of the knots, which makes layers uneven", (0, 400), main=True)
    layers: IntRange = setting((9, 11), "α: number of growth layers", (3, 60), main=True)
    textures: str = setting("", "Folder of close-up shell photos; empty for procedural ones", kind="folder", main=True)
    sculpted: bool = setting(True, "Shape the layers into plates, a hinge and a lip; off gives the paper's plain stack")
    colour: Colour = setting(
        (1.0, 1.0, 1.0), "Tint of all shells; white leaves them as they are", (0.01, 1), kind="colour"
    )
    shade: Range = setting((0.5, 1.1), "Lightness of a frame's shells, over that of their textures", (0.05, 2))
    gloss: Range = setting((0.0, 0.0), "Shine of a frame's shells: 0 under water, up to 1 when wet in air", SHARE)
    crust_share: float = setting(
        0.5, "Share of frames whose shells are coated in a rough crust, not smooth silt", SHARE
    )
    ingrowth: float = setting(0.85, "r: size of each layer over the one below", (0.5, 0.99))
    layer_depth: float = setting(0.0234, "d: height of one layer over the shell's length", (0.002, 0.1))
    roundness: float = setting(1.81, "0 stacks the layers evenly, as the paper does; more gives a dome", (0, 4))
    apex: float = setting(0.4, "Where the layers converge, from hinge (0) to lip (1)", (0.1, 0.9))
    outline: Points = setting(_OUTLINE, "Control points of the two splines, in shell lengths", (-2, 2), kind="points")
    width: Range = setting((0.81, 1.17), "Stretch of the outline's width", (0.2, 2))
    slender_share: float = setting(0.5, "Share of shells that grew narrow, as crowded ones do", SHARE)
    curve: Range = setting((0.0, 0.2), "Sideways bend, in shell lengths", (0, 0.6))
    ridges: float = setting(0.5, "How far the edges of the plates lift", (0, 1))
    flutes: Range = setting((0.0, 0.035), "Height of the waves in the lip, in shell lengths", (0, 0.1))
    frill: float = setting(0.35, "How much the edges of the plates waver", SHARE)
    lumps: float = setting(0.016, "Unevenness of the whole shell, in shell lengths", (0, 0.06))
    hollow: float = setting(0.7, "Depth of a valve's inside over its outside; 0 is solid", (0, 0.8))
    lid_depth: float = setting(0.35, "Depth of the lid over that of the cupped valve", (0.05, 1))
    gape: Range = setting((6.0, 22.0), "Opening of a gaping oyster", (1, 60), "°")
    gaping_share: float = setting(0.15, "Share of two-valved oysters that are dead and gape", SHARE)
    empty_share: float = setting(0.4, "Share of shells that are one empty valve", SHARE)
    broken_share: float = setting(0.1, "Share of empty valves that are broken", SHARE)
    spat_share: float = setting(0.05, "Share of shells that are spat", SHARE)
    spat_mm: Range = setting((12.0, 40.0), "Hinge to lip, of spat", (2, 100), "mm")
    barnacles: IntRange = setting((0, 6), "Barnacles on a shell", (0, 60))
    algae: Range = setting((0.0, 0.6), "Cover of algae on a shell", SHARE)
    turf: Range = setting((0.0, 0.5), "Cover of short tufts on a shell", SHARE, needs=_SCULPTED)
    tubeworms: IntRange = setting((0, 3), "Tubeworms on a shell", (0, 30), needs=_SCULPTED)
    sponge_share: float = setting(0.08, "Share of shells with a crust of sponge", SHARE, needs=_SCULPTED)
    shapes: int = setting(28, "Different shells in a frame; further oysters are stretched copies", (1, MAX_OYSTERS))
    points: int = setting(40, "Vertices around each layer; raise it for close-ups", (12, 256))

    @property
    def mean_length(self) -> float:
        """Metres."""
        return sum(self.length_mm) / 2 / 1000

    def without_fouling(self) -> Self:
        return replace(self, barnacles=(0, 0), turf=(0, 0), tubeworms=(0, 0), sponge_share=0)


@dataclass(frozen=True)
class Reef:
    """How oysters lie on the seabed. Ranges are drawn for each frame."""

    density: Range = setting((60.0, 260.0), "Oysters and empty valves on the seabed", (0.1, 5000), "per m²", main=True)
    count: int = setting(0, "Oysters in one square patch; 0 fills the camera's view", (0, MAX_OYSTERS), main=True)
    upright_share: Range = setting((0.0, 0.6), "Share of oysters that grow cemented, in clumps", SHARE, main=True)
    silt: Range = setting((0.0, 0.8), "Cover of silt, which gives shells the seabed's colour", SHARE, main=True)
    bare_share: float = setting(0.15, "Share of frames with no oyster", SHARE, main=True)
    patchiness: Range = setting((0.0, 0.6), "0 spreads oysters evenly; 1 leaves bare ground between patches", SHARE)
    patch_m: float = setting(0.5, "Distance from one patch to the next", (0.05, 50), "m")
    clump: IntRange = setting((1, 7), "Oysters in a clump, each cemented to another", (1, 40))
    lean: Range = setting((15.0, 45.0), "Typical lean of the oysters in a clump", (0, 90), "°")
    on_rock_share: Range = setting((0.2, 0.8), "Share of clumps that grow on rock, where a frame has any", SHARE)
    burial: Range = setting((0.0, 0.25), "Share of a shell's height that may sink into the seabed", (0, 0.95))
    tilt: float = setting(25.0, "Largest random tilt of a lying shell from its resting pose", (0, 90), "°")
    cup_up_share: float = setting(0.55, "Share of lying shells whose cupped valve bulges upwards", SHARE)
    collection: str = setting("", "Collection whose meshes are scattered as the oysters", kind="collection")


@dataclass(frozen=True)
class Clutter:
    """Unlabelled look-alikes. Each frame has some of these kinds, at a density drawn from the range."""

    presence: float = setting(0.5, "Chance that a frame has each kind of clutter", SHARE, main=True)
    stones: Range = setting((0.0, 70.0), "Stones", (0, 2000), "per m²")
    cobbles: Range = setting((0.0, 0.0), "Cobbles, the size of an oyster and more", (0, 1000), "per m²")
    boulders: Range = setting((0.0, 0.0), "Boulders", (0, 200), "per m²")
    reef_balls: Range = setting((0.0, 0.0), "Concrete reef balls", (0, 20), "per m²")
    shell_hash: Range = setting((0.0, 900.0), "Small shell fragments", (0, 10000), "per m²")
    mussels: Range = setting((0.0, 50.0), "Mussels", (0, 2000), "per m²")
    urchins: Range = setting((0.0, 10.0), "Sea urchins", (0, 200), "per m²")
    starfish: Range = setting((0.0, 0.0), "Starfish", (0, 200), "per m²")
    weed: Range = setting((0.0, 25.0), "Tufts of weed", (0, 500), "per m²")
    kelp: Range = setting((0.0, 0.0), "Kelp and sea lettuce", (0, 200), "per m²")
    corals: Range = setting((0.0, 0.0), "Massive, plate and branching corals", (0, 200), "per m²")
    sponges: Range = setting((0.0, 5.0), "Sponges", (0, 200), "per m²")
    crabs: Range = setting((0.0, 3.0), "Crabs", (0, 200), "per m²")
    fish: Range = setting((0.0, 2.0), "Fish", (0, 200), "per m²")
    debris: Range = setting((0.0, 0.0), "Planks, pipes, bottles and tanks", (0, 200), "per m²")
    ropes: Range = setting((0.0, 0.5), "Lengths of rope", (0, 50), "per m²")
    tapes: Range = setting((0.0, 0.5), "Measuring tapes", (0, 50), "per m²")
    quadrats: Range = setting((0.0, 0.5), "Quadrat frames", (0, 50), "per m²")
    collection: str = setting("", "Collection whose meshes are scattered as clutter", kind="collection")
    collection_density: Range = setting((10.0, 40.0), "Copies from that collection", (0, 2000), "per m²")


LANDFORMS = {
    "level": "Level but for its bumps",
    "ridge": "A ridge, which the oysters cover",
    "wall": "A steep bank that faces the camera",
}
GROUNDS = {
    "soft": "Mud or sand",
    "hard": "Rock or gravel",
    "mud": "Mud",
    "sand": "Mottled sand",
    "gravel": "Pebbles and shell hash",
    "rock": "Encrusted rock",
    "deck": "A boat's deck or a culling table",
}


@dataclass(frozen=True)
class Seabed:
    """The ground under the reef."""

    textures: str = setting("", "Folder of seabed photos; empty for procedural ones", kind="folder", main=True)
    relief_mm: Range = setting((2.0, 22.0), "Typical height of the seabed's bumps", (0, 200), "mm", main=True)
    surface: str = setting("", "Mesh to scatter on, in place of the generated seabed", kind="object", main=True)
    ground: str = setting("soft", "What the procedural seabed is made of", choices=GROUNDS)
    landform: str = setting("level", "The shape of the generated seabed", choices=LANDFORMS)
    landform_m: Range = setting((0.15, 0.5), "Height of a ridge or wall", (0.02, 5), "m")
    sediment_mm: Range = setting((0.0, 10.0), "Depth to which sediment banks up between shells", (0, 100), "mm")
    rubble_mm: Range = setting((0.0, 9.0), "Typical height of shell-sized lumps, as of buried reef", (0, 50), "mm")
    texture_m: Range = setting((0.25, 0.8), "Width of seabed that one texture covers", (0.02, 20), "m")


WATER_TYPES = {
    "mixed": "Another kind of water in each frame, mostly coastal and estuarine",
    "ocean": "Clear blue (Jerlov I)",
    "shelf": "Blue-green (Jerlov III)",
    "coast": "Clear green (Jerlov 1C)",
    "bay": "Green (Jerlov 5C)",
    "estuary": "Yellow-green (Jerlov 9C)",
    "custom": "Frames take on the colour setting",
    "air": "No water",
}


@dataclass(frozen=True)
class Water:
    """The water and the light in it. Ranges are drawn for each frame."""

    type: str = setting("mixed", "Kind of water, which sets its colour", choices=WATER_TYPES, main=True)
    turbidity: Range = setting((0.05, 0.8), "Scattering by suspended silt, seen as haze", (0, 20), "per m", main=True)
    depth_m: Range = setting((0.5, 4.0), "Water above the reef, which colours the daylight", (0, 60), "m")
    colour: Colour = setting(
        (0.45, 0.5, 0.3),
        "Mean colour of a frame; it turns mixed water custom",
        (0.01, 1),
        kind="colour",
        needs=("water.type", "custom"),
    )
    sun: Range = setting((0.1, 0.75), "Share of the daylight that comes straight from the sun", SHARE)
    caustics: Range = setting((0.0, 0.4), "Strength of the bright net that waves cast in sunlight", SHARE)
    shadow_share: float = setting(0.15, "Share of frames that lie partly in deep shadow", SHARE)
    lamp_share: float = setting(0.25, "Share of frames lit by the vehicle's lamp", SHARE)
    particles: IntRange = setting((0, 60), "Drifting specks in view", (0, 5000))


LENS_MODELS = {"pinhole": "As cv2.calibrateCamera fits", "fisheye": "As cv2.fisheye.calibrate fits"}


@dataclass(frozen=True)
class Camera:
    """The viewpoint, lens and sensor. Ranges are drawn for each frame."""

    scale: Range = setting(
        (17.0, 85.0), "Shell length over frame width, which sets the distance", (0.5, 150), "%", main=True
    )
    altitude_m: Range = setting(
        (0.0, 0.0), "Height above the seabed; 0 leaves it to the scale", (0, 50), "m", main=True
    )
    tilt: Range = setting((0.0, 70.0), "Angle from straight down", (0, 85), "°", main=True)
    field_of_view: Range = setting((30.0, 55.0), "Horizontal field of view in water", (10, 120), "°")
    object: str = setting("", "Camera to render through; a keyframed one flies over one reef", kind="object")
    lens: str = setting("", "Calibration file, in place of the field of view and the distortion", kind="file")
    intrinsics: Numbers = setting(
        (0.0,) * 4,
        "OpenCV's, in pixels of a frame, in place of the field of view; 0 for none",
        (0, 1e5),
        parts="fx fy cx cy",
    )
    lens_model: str = setting("pinhole", "Which of OpenCV's models the coefficients are for", choices=LENS_MODELS)
    coefficients: Numbers = setting(
        (0.0,) * 8,
        "OpenCV's distortion coefficients for the intrinsics. A fisheye's are k1 to k4, in the first four places",
        (-1e4, 1e4),
        parts="k1 k2 p1 p2 k3 k4 k5 k6",
    )
    crop: float = setting(1.0, "Share of a calibrated lens's width that stabilisation keeps", (0.1, 1))
    baseline_mm: float = setting(
        0.0, "Distance to a second camera on the right, for stereo; 0 for none", (0, 2000), "mm"
    )
    distortion: Range = setting((0.0, 0.1), "Barrel distortion, of labels too", (0, 0.5))
    blur: Range = setting((0.0, 0.2), "Softness of the whole picture, over frame width", (0, 3), "%")
    defocus: Range = setting((0.0, 0.4), "Blur far from the focus, over frame width", (0, 5), "%")
    motion_blur: Range = setting((0.0, 0.3), "Length of the motion streak, over frame width", (0, 10), "%")
    white_balance: Range = setting((0.15, 0.85), "Share of the colour cast that the camera removes", SHARE)
    brightness: Range = setting((0.3, 0.58), "Mean brightness that the exposure aims for", (0.02, 0.95))
    contrast: Range = setting((0.08, 0.22), "Spread of brightness that the tone curve aims for; 0 for none", (0, 0.5))
    black_level: Range = setting((0.0, 0.9), "Share of the haze over the darkest parts that the camera removes", SHARE)
    noise: Range = setting((0.0, 0.015), "Sensor noise, over full brightness", (0, 0.2))
    quality: IntRange = setting((55, 100), "JPEG quality that the picture passes through; 100 for none", (5, 100))


AXES = {
    "opencv": "A camera with x right, y down and z ahead, in a world with z up, as in TUM files",
    "blender": "A camera with x right, y up and z back, in a world with z up",
    "ros": "A vehicle with x ahead, y left and z up, which carries the camera at its tilt",
    "ned": "A vehicle with x ahead, y right and z down, in a north-east-down world",
}


@dataclass(frozen=True)
class Transect:
    """A camera that travels over one reef. Oysters keep their ids, and the true count is written."""

    enabled: bool = setting(False, "Render one moving camera, not a new reef for each frame", main=True)
    length_m: float = setting(
        3.0, "Length of the run; at its end the camera turns back", (0.1, 200), "m", needs=_TRANSECT
    )
    step_mm: float = setting(25.0, "Mean travel between frames", (0.1, 5000), "mm", needs=_TRANSECT)
    surge: float = setting(
        0.5, "Unevenness of speed; at 1 the camera hovers, above it drifts back", (0, 4), needs=_TRANSECT
    )
    heave: float = setting(0.1, "Change of height, as a share of it", (0, 0.5), needs=_TRANSECT)
    turn: float = setting(
        0.0, "Change of heading over the run, to the left; 360 closes a loop", (-360, 360), "°", needs=_TRANSECT
    )
    rock: float = setting(0.0, "Largest roll and pitch of the vehicle", (0, 30), "°", needs=_TRANSECT)
    fps: float = setting(30.0, "Frames a second, for timestamps and drifting specks", (0.01, 1000), needs=_TRANSECT)
    trajectory: str = setting(
        "", "TUM or CSV file with a pose for each frame, in place of the generated run", kind="file", needs=_TRANSECT
    )
    axes: str = setting("opencv", "What the trajectory's poses describe", choices=AXES, needs=_TRANSECT)


@dataclass(frozen=True)
class Labels:
    """Which oysters in view count as labels. Those that show, but too little, are ignored regions."""

    min_visible: float = setting(0.15, "Least share of an oyster that must show", SHARE, main=True)
    min_area: int = setting(105, "Least visible area, in a frame scaled to 256 wide", (0, 1_000_000), "px")
    min_contrast: float = setting(
        5.0, "Least contrast across the outline; under half of it, an oyster is background", (0, 255), "grey levels"
    )
    live: bool = setting(True, "Label closed oysters")
    gaping: bool = setting(True, "Label gaping oysters")
    empty: bool = setting(True, "Label empty valves")


@dataclass(frozen=True)
class Render:
    """Picture size and quality."""

    width: int = setting(256, "Picture width", (16, 8192), "px", main=True)
    height: int = setting(256, "Picture height", (16, 8192), "px", main=True)
    samples: int = setting(3, "Light paths for each pixel", (1, 4096))
    bounces: int = setting(1, "Times that light bounces between surfaces", (0, 12))
    denoise: bool = setting(True, "Remove render noise; a Blender without the denoiser takes more samples")
    bump: float = setting(0.6, "Fine relief taken from the textures", (0, 1))
    depth: bool = setting(False, "Also write depth maps")
    normals: bool = setting(False, "Also write surface normals")
    water_free: bool = setting(False, "Also write each frame without water, blur and noise")


DEVICES = {
    "cpu": "The processor",
    "optix": "NVIDIA cards, with ray-tracing hardware",
    "cuda": "NVIDIA cards",
    "hip": "AMD cards",
    "oneapi": "Intel cards",
    "metal": "Apple chips",
}


@dataclass(frozen=True)
class Batch:
    """Which frames to render, and on what. All but the seed may change when a dataset is resumed."""

    count: int = setting(100, "Frames in the dataset", (1, 1_000_000), main=True)
    seed: int = setting(0, "The same seed and settings give the same frames", (0, 2**31 - 1), main=True)
    device: str = setting("cpu", "What renders the frames", choices=DEVICES)
    workers: int = setting(0, "Blender processes at once; 0 chooses by the cores, the GPUs and the job", (0, 256))


def _share(preset: str) -> float:
    return setting(0.0, f"Weight of the preset `{preset}`", (0, 1000))


@dataclass(frozen=True)
class Mix:
    """With any weight above 0, each frame is of one of these presets. A setting that you change holds in all."""

    reef: float = _share("reef")
    clusters: float = _share("clusters")
    silted: float = _share("silted")
    closeup: float = _share("closeup")
    ridge: float = _share("ridge")
    wall: float = _share("wall")
    riprap: float = _share("riprap")
    sparse: float = _share("sparse")
    wide: float = _share("wide")
    overgrown: float = _share("overgrown")
    intertidal: float = _share("intertidal")
    deck: float = _share("deck")
    barren: float = _share("barren")
    coral: float = _share("coral")
    kelp: float = _share("kelp")


@dataclass(frozen=True)
class Settings:
    shell: Shell = Shell()
    reef: Reef = Reef()
    clutter: Clutter = Clutter()
    seabed: Seabed = Seabed()
    water: Water = Water()
    camera: Camera = Camera()
    transect: Transect = Transect()
    mix: Mix = Mix()
    labels: Labels = Labels()
    render: Render = Render()
    batch: Batch = Batch()

    @staticmethod
    def load(source: str | Path = "reef", changes: Mapping[str, Any] | None = None) -> "Settings":
        """A scene preset by its name, or a TOML file, with `changes` such as `{"reef.density": (20, 80)}` on top."""
        from .settings_files import load_preset, load_settings, with_folders_from  # It is built on this module.

        is_file = isinstance(source, Path) or Path(source).suffix
        settings = load_settings(Path(source), Settings()) if is_file else load_preset(str(source))
        return settings.changed(with_folders_from(Path.cwd(), dict(changes or {})))

    def changed(self, changes: Mapping[str, Any], source: object = "settings") -> Self:
        """A copy with checked values for dotted names such as `shell.mu1`. Errors name the source."""
        if "water.colour" in changes and self.water.type == "mixed":
            changes = {"water.type": "custom", **changes}
        if changes.get("transect.trajectory"):
            changes = {"transect.enabled": True, **changes}
        sections: dict[str, dict[str, Any]] = {}
        for key, value in changes.items():
            if key not in SPECS:
                elsewhere = [name for name in SPECS if name.split(".")[1] == key.split(".")[-1]]
                raise UserError(f"{source}: there is no setting '{key}'. {suggestion(key, elsewhere or SPECS)}")
            section, name = key.split(".")
            try:
                sections.setdefault(section, {})[name] = SPECS[key].check(value)
            except UserError as error:
                raise UserError(f"{source}: {key} cannot be {value!r}. {error}") from None
        return replace(self, **{name: replace(getattr(self, name), **values) for name, values in sections.items()})

    def flat(self) -> dict[str, Any]:
        return dotted(asdict(self))

    def without_effect(self) -> list[str]:
        """A sentence for each changed setting that another one switches off."""
        values = self.flat()
        return [
            f"{key} has no effect unless {spec.needs[0]} is {str(spec.needs[1]).lower()}."
            for key, spec in SPECS.items()
            if spec.needs and values[key] != spec.default and values[spec.needs[0]] != spec.needs[1]
        ]


def dotted(tables: Mapping[str, Any]) -> dict[str, Any]:
    """`{"shell": {"mu1": 1}}` as `{"shell.mu1": 1}`."""
    flat = {key: value for key, value in tables.items() if not isinstance(value, Mapping)}
    for section, table in tables.items():
        if isinstance(table, Mapping):
            flat |= {f"{section}.{name}": value for name, value in table.items()}
    return flat


SECTIONS: dict[str, Any] = {entry.name: entry.type for entry in fields(Settings)}
SPECS = dotted({name: specs(section) for name, section in SECTIONS.items()})
