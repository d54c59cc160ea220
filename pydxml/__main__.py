"""`python -m pydxml`."""

import sys

from pydxml.cli import main

if __name__ == "__main__":
    sys.exit(main())
