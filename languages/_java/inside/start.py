"""`start.py MODULE SETTINGS [ARGUMENT]`: run a module of this folder, as part of its package."""

import importlib
import os
import sys

if __name__ == "__main__":
    sys.path[0], package = os.path.split(sys.path[0])
    importlib.import_module(f"{package}.{sys.argv[1]}").main(*sys.argv[2:])
