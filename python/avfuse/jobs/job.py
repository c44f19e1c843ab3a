"""What a launcher runs: `python -m avfuse.jobs.job TASKS JOB`."""

import pickle
import sys
from pathlib import Path

from avfuse.jobs.runner import execute

if __name__ == "__main__":
    tasks, stem, jobs = pickle.loads(Path(sys.argv[1]).read_bytes())
    sys.exit(execute(tasks, stem, int(sys.argv[2]), jobs))
