"""Render a dataset without a window.

blender -b [my.blend] -P batch.py -- OUT [the options of `oysterforge render`]
"""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import traceback
from pathlib import Path

# A name of its own, since Blender may have the add-on enabled, in this version or another.
PACKAGE = "oysterforge_batch"


def main() -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads spin on the cores that Cycles needs
    spec = importlib.machinery.ModuleSpec(PACKAGE, None, is_package=True)
    spec.submodule_search_locations = [str(Path(__file__).resolve().parents[1])]
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    arguments = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    try:
        return importlib.import_module(f"{PACKAGE}.blender_addon.headless").main(arguments)
    except KeyboardInterrupt:  # While Blender was loading
        return 130
    except Exception:  # Blender would print it and exit with 0
        traceback.print_exc()
        return 1


if __name__ == "__main__":
    status = main()
    sys.stderr.flush()
    os._exit(status)  # The bpy package hangs as it shuts down, if a thread is still waiting
