import sys

from reperf.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
