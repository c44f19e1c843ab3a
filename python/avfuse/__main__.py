"""`python -m avfuse`."""

import sys

from avfuse.cli import main

sys.exit(main())
