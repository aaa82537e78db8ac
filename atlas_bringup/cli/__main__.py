"""`python -m atlas_bringup.cli`, which is what `torchrun` starts."""

import sys

from atlas_bringup.cli import main

if __name__ == "__main__":
    sys.exit(main())
