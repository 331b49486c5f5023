"""Build the extension zip that Blender installs. It needs only Python: python blender_addon/build_zip.py [ZIP]"""

import argparse
import io
import runpy
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VERSION = runpy.run_path(str(ROOT / "shared" / "version.py"))["VERSION"]
_CONTENTS = ("LICENSE", "assets/*.py", "assets/presets/*.toml", "shared/**/*.py", "blender_addon/**/*.py")
_ENTRY = 'from .blender_addon import register, unregister\n\n__all__ = ["register", "unregister"]\n'


def extension_zip() -> bytes:
    """The packages as they are, under a root that makes them one extension. Equal sources give equal bytes."""
    paths = {path for pattern in _CONTENTS for path in ROOT.glob(pattern)} - {Path(__file__).resolve()}
    files = {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in paths}
    manifest = (ROOT / "blender_addon" / "blender_manifest.toml").read_bytes()
    files["blender_manifest.toml"] = f'version = "{VERSION}"\n'.encode() + manifest
    files["__init__.py"] = _ENTRY.encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the extension zip that Blender installs.")
    default = Path("dist") / f"oysterforge-{VERSION}.zip"
    parser.add_argument("out", type=Path, nargs="?", default=default, metavar="ZIP", help=f"(default: {default})")
    out: Path = parser.parse_args().out
    if out.suffix != ".zip":
        parser.error(f"{out} does not end in .zip. Give a file name such as {default}.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent) as scratch:  # Whole or absent, without the package's help
            (partial := Path(scratch, out.name)).write_bytes(extension_zip())
            partial.replace(out)
    except OSError as error:
        parser.exit(1, f"error: {error}. Choose a folder that you can write to.\n")
    print(f"Built {out}. Drag it into Blender's window to install it.")


if __name__ == "__main__":
    main()
