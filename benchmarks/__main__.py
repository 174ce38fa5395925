import signal

from benchmarks.cli import app

# Being terminated then cleans up as Ctrl-C does: no child lives on, and no data stays on disk.
signal.signal(signal.SIGTERM, signal.default_int_handler)
app(prog_name="python -m benchmarks")
