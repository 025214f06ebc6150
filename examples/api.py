"""The Python API, in a scratch folder: python examples/api.py"""

import tempfile

from labbook import Notebook

# The service leaves by itself once its folder is deleted.
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Notebook(folder) as notebook:
    notebook.start_session("Uploads time out")
    notebook.log_trial(
        "src/upload.py",
        "Raise the timeout from 5s to 60s",
        "failure",
        error="ReadTimeout after 60s",
        lesson="The body stream is empty on a retry",
    )
    checked = notebook.check("upload.py", "Raise the timeout to 60s")
    print(checked.verdict)
    print(checked.text)
